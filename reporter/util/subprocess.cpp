#include "reporter/util/subprocess.h"

#include "spank/base/text.h"

namespace gpu_report {

Message CommandResult::failure() const {
    if (!why_not_started.empty()) {
        return why_not_started;
    }
    if (outcome == Outcome::timed_out) {
        return "no_answer_in_time"_msg;
    }
    if (outcome == Outcome::too_much_output) {
        return "output_past_limit"_msg;
    }
    if (outcome == Outcome::exited && status == k_no_status) {
        return "exit_status_lost"_msg;
    }
    const std::string_view text = trim(trim(errors).empty() ? output : errors);
    const std::string_view last_line = text.substr(text.rfind('\n') + 1).substr(0, 300);
    return last_line.empty() ? "exit_status"_msg(status) : verbatim(last_line);
}

CommandResult run_command(const Command& command, std::chrono::milliseconds limit) {
    return std::move(run_commands({command}, limit).front());
}

}  // namespace gpu_report
