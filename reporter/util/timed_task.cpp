#include "reporter/util/timed_task.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

bool can_read_directory(const std::string& path, const CircuitBreakers& breakers) {
    // NFS asks its server on an open, where access() may answer from a cache.
    const auto opens = [path] { return static_cast<bool>(open_directory(path)); };
    try {
        return TimedTask<bool>(opens, std::chrono::seconds(5), breakers.of("open the directory")).get();
    } catch (const SourceError&) {
        throw SourceError("does_not_answer"_msg(path));
    }
}

}  // namespace gpu_report
