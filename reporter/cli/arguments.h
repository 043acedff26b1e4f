#pragma once

#include <string>
#include <vector>

#include "reporter/cli/commands.h"

namespace gpu_report {

struct Arguments {
    const Verb* verb = nullptr;  // null for a question
    Options options;
    std::vector<std::string> operands;
    std::string text_to_show;  // help or the version, if that was asked for
};

// Throws InputError for a word that is unknown, or is not for that verb.
Arguments parse_arguments(std::vector<std::string> words, const std::vector<Verb>& verbs);

// Even if the words cannot be parsed.
bool asks_for_json(const std::vector<std::string>& words);

}  // namespace gpu_report
