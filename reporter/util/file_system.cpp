#include "reporter/util/file_system.h"

#include <algorithm>
#include <cerrno>

namespace gpu_report {

uint64_t read_pieces(int fd, uint64_t from, uint64_t to, std::string_view path,
                     const std::function<void(std::string_view)>& use) {
    std::string buffer(std::min<uint64_t>(256 << 10, to - std::min(from, to)), '\0');
    for (size_t got = 1; from < to && got > 0; from += got) {
        got = read_at(fd, buffer.data(), std::min<uint64_t>(buffer.size(), to - from), from, path);
        use({buffer.data(), got});
    }
    return from;
}

std::vector<std::string> names_in_directory(const std::string& path) {
    Fd directory = open_directory(path);
    if (!directory && errno != ENOENT && errno != ENOTDIR) {
        throw_errno("read", path);
    }
    return directory ? list_directory(std::move(directory), path) : std::vector<std::string>{};
}

}  // namespace gpu_report
