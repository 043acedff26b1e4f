#include "reporter/util/process.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include "reporter/util/subprocess.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {

void exit_now(int code) {
    _exit(code);
}

std::optional<int64_t> resident_bytes() {
    const std::string text = read_file("/proc/self/statm").value_or("");
    const auto words = split_words(text);
    const auto pages = words.size() > 1 ? parse_number<int64_t>(words[1]) : std::nullopt;
    return pages ? std::optional(*pages * sysconf(_SC_PAGESIZE)) : std::nullopt;
}

namespace {

void keep_freed_memory(int largest_piece) {
    mallopt(M_MMAP_THRESHOLD, largest_piece);
    mallopt(M_TRIM_THRESHOLD, 2 * largest_piece);
}

}  // namespace

std::vector<std::string> begin_process(int argc, char** argv) {
    keep_exit_statuses();
    // Freed memory is kept, since new pages from the kernel cost a query more than its arithmetic does.
    keep_freed_memory(16 << 20);
    return {argv + std::min(argc, 1), argv + argc};
}

bool was_started_from_desktop() {
    return false;
}

void start_on_another_processor(std::thread& thread) {
    cpu_set_t all;
    if (const int own = sched_getcpu(); own >= 0 && sched_getaffinity(0, sizeof all, &all) == 0) {
        cpu_set_t others = all;
        CPU_CLR(static_cast<size_t>(own), &others);
        pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
        pthread_setaffinity_np(thread.native_handle(), sizeof all, &all);
    }
}

void prepare_to_serve() {
    // By default each thread may keep a heap of its own.
    mallopt(M_ARENA_MAX, 2);
    keep_freed_memory(2 << 20);
    std::signal(SIGPIPE, SIG_IGN);
}

const std::atomic<bool>& catch_first_interrupt() {
    static std::atomic<bool> is_interrupted = false;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        std::signal(number, [](int received) {
            is_interrupted = true;
            std::signal(received, SIG_DFL);
        });
    }
    return is_interrupted;
}

// After an upgrade the running program's file is gone, and the new one serves as well.
std::string program_path() {
    const std::string path = std::filesystem::read_symlink("/proc/self/exe");
    return path.substr(0, path.rfind(" (deleted)"));
}

}  // namespace gpu_report
