#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/message.h"
#include "spank/base/file.h"

namespace gpu_report {

constexpr size_t k_max_command_output = size_t{1} << 30U;
constexpr size_t k_max_errors = 65536;  // of its standard error, the rest of which is dropped

struct Command {
    std::vector<std::string> arguments;
    std::optional<std::vector<std::string>> environment;  // NAME=value; ours if absent
    std::string input;
    // If set, gets standard output piece by piece, and CommandResult::output stays empty.
    std::function<void(std::string_view)> on_output;
    // If set, the command is ended, with status 1, as soon as this appears on its standard error.
    std::string fatal_error = {};
    size_t max_output = k_max_command_output;
    // Then it has no terminal, gets none of our signals, and can end its own process group.
    bool in_own_session = false;
};

// Of a command that did not start, was stopped by us, or whose end could not be learned.
constexpr int k_no_status = -1;

struct CommandResult {
    enum class Outcome { exited, not_started, timed_out, too_much_output };

    Outcome outcome = Outcome::exited;
    int status = 0;  // 128 plus the number of a fatal signal
    std::string output;
    std::string errors;
    Message why_not_started = {};

    bool ok() const { return outcome == Outcome::exited && status == 0; }
    // Why it is not ok, in one line.
    Message failure() const;
};

// A parent can leave SIGCHLD ignored, and then the kernel discards every exit status.
void keep_exit_statuses();

bool is_on_path(std::string_view program);

// For a long-running command, before it has threads or opens the state directory: see posix/launcher.h.
void start_launcher();

// Runs the commands side by side, with no shell. One that outlasts the limit is killed.
std::vector<CommandResult> run_commands(const std::vector<Command>& commands, std::chrono::milliseconds limit,
                                        size_t at_once = 64);

CommandResult run_command(const Command& command, std::chrono::milliseconds limit);

// Returns the new limit.
size_t raise_open_file_limit();

std::vector<std::string> current_environment();

// Empty if it is not set.
std::string environment_variable(const char* name);

}  // namespace gpu_report
