// The last error in the end of a job's output.
#pragma once

#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/model/cause.h"

namespace gpu_report {

struct LogError {
    std::string_view kind;  // docs/jobs.md lists them; empty if no error was recognised
    Cause cause = Cause::unknown;
    Message meaning = {};
    std::vector<std::string> lines = {};  // printable
};

// Where none is recognised, the lines are the last few.
LogError last_error_in(std::string_view text);

// Printable, without colours, and with a progress bar in its last state.
std::vector<std::string> last_lines_of(std::string_view text, size_t count);

}  // namespace gpu_report
