// Starting and reaping one process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/util/posix/launcher.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {

// As exec takes them, with a null at the end.
std::vector<char*> pointers_to(const std::vector<std::string>& strings);

// Starts it with these three as its standard files. Returns its pid, or minus the error number.
pid_t spawn(const Command& command, const StandardFiles& standard_files);

// The exit status of a child that has ended, as in CommandResult. Never waits.
std::optional<int> reap(pid_t pid);

// With standard output going to `output`, or else nowhere. False if it could not be started.
bool run_to_end(const Command& command, int output = -1);

// A file in memory, so that giving a command its input can never block.
Fd input_file(const std::string& input);

}  // namespace gpu_report
