// The inside of a Message, for this library alone.
#pragma once

#include <string>
#include <vector>

#include "reporter/messages/message.h"

namespace gpu_report {

// The ids that no catalogue has.
constexpr std::string_view k_verbatim = "text";
constexpr std::string_view k_clauses = "clauses";  // its arguments are parts, with a joint between each two

struct Message::Node {
    std::string id;
    std::vector<Message> arguments;
    std::string english;
};

struct MessageParts {
    static Message make(std::string_view id, std::vector<Message> arguments);
    // `meaning` gives it a code, where another gpu-report has worded it.
    static Message make_verbatim(std::string text, const Message& meaning = {});

    static std::string_view id_of(const Message& message) {
        return message.empty() ? k_verbatim : message.m_node->id;
    }
    // Not for an empty one.
    static const std::vector<Message>& arguments_of(const Message& message) {
        return message.m_node->arguments;
    }
};

bool is_in_catalogue(std::string_view id);

std::string words_for(std::string_view id, const std::vector<Message>& arguments, const Wording& wording);

// Its text if it is verbatim, and else an object with `code` and `arguments`.
Json tree_of(const Message& message);

}  // namespace gpu_report
