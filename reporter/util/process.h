// This process itself.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace gpu_report {

// The first call of main. It returns the words after the program's name, in UTF-8.
std::vector<std::string> begin_process(int argc, char** argv);

std::string program_path();

// On Windows, by a double click. Its window then closes as it ends.
bool was_started_from_desktop();

// Runs no destructor, and so waits for no thread that hangs.
[[noreturn]] void exit_now(int code);

std::optional<int64_t> resident_bytes();

// Linux can leave a new thread waiting for milliseconds behind the one that made it, while a processor is
// idle.
void start_on_another_processor(std::thread& thread);

// Keeps the heap small over a long life, and lets a write to a closed socket fail in place of killing.
void prepare_to_serve();

// From now on, the first request to stop only sets the flag that this returns. A second one ends the process.
const std::atomic<bool>& catch_first_interrupt();

}  // namespace gpu_report
