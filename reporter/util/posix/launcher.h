// A new process closes the files that it inherits, and on a mount that hangs a close can hang. So one thread
// with a file open there would stop every command. The launcher is a thread that shares none of our files.
// Where the kernel refuses, as in some containers, there is none.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>

namespace gpu_report {

using StandardFiles = std::array<int, 3>;

// Runs `start` with the launcher's copies of the files, or with no launcher on this thread. Both return a
// pid, or minus an error number. `start` may use no other file of ours.
pid_t launch(const StandardFiles& files, const std::function<pid_t(const StandardFiles&)>& start);

}  // namespace gpu_report
