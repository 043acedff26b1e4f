#include "reporter/util/subprocess.h"

#include "spank/base/text.h"

namespace gpu_report {

std::string CommandResult::failure() const {
    if (outcome == Outcome::timed_out) {
        return "no answer in time";
    }
    if (outcome == Outcome::too_much_output) {
        return "its output is past the limit";
    }
    if (outcome == Outcome::exited && status == k_no_status) {
        return "its exit status was lost";
    }
    const std::string_view text = trim(trim(errors).empty() ? output : errors);
    const std::string_view last_line = text.substr(text.rfind('\n') + 1).substr(0, 300);
    return last_line.empty() ? "exit status " + std::to_string(status) : std::string(last_line);
}

CommandResult run_command(const Command& command, std::chrono::milliseconds limit) {
    return std::move(run_commands({command}, limit).front());
}

}  // namespace gpu_report
