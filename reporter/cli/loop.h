// Asking again and again.
#pragma once

#include <functional>

#include "reporter/cli/commands.h"

namespace gpu_report {

// The user can choose among the jobs of a page, each of which begins a line with its id. `opened` is the one
// that they have chosen, if any.
using MakePage = std::function<Answer(const Style&, const std::string& opened)>;

// Keeps a page on the terminal, and has it made anew at each interval, until the user quits. In a pipe, one
// answer follows another.
[[noreturn]] void keep_asking(const MakePage& make_page, double seconds, const Invocation& call);

struct Pauses {
    double first = 0;
    double longest = 0;
};

// `ask_again` replaces the answer. A source that fails is waited for too.
void ask_while_worth_waiting(const Answer& answer, Pauses pauses, const std::function<void()>& ask_again);

}  // namespace gpu_report
