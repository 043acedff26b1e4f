#include "reporter/util/shared_text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <functional>

namespace gpu_report {
namespace {

// It stands before the text, so that a reader can tell when it has met a write.
struct TextHead {
    size_t size;
    size_t hash;
};

}  // namespace

std::pair<Fd, Fd> make_shared_text() {
    Fd writer(memfd_create("gpu-report", MFD_CLOEXEC));
    Fd reader(open(("/proc/self/fd/" + std::to_string(writer.get())).c_str(), O_RDONLY | O_CLOEXEC));
    if (!writer || !reader) {
        throw_errno("make", "a file in memory");
    }
    return {std::move(writer), std::move(reader)};
}

void write_shared_text(int fd, std::string_view text) {
    const TextHead head{text.size(), std::hash<std::string_view>()(text)};
    const std::string bytes = std::string(reinterpret_cast<const char*>(&head), sizeof head).append(text);
    if (pwrite(fd, bytes.data(), bytes.size(), 0) < 0) {
        throw_errno("write", "a file in memory");
    }
}

std::string read_shared_text(int fd) {
    constexpr size_t k_longest_text = 16 << 20;
    TextHead head{};
    for (int tries = 0; tries < 100 && pread(fd, &head, sizeof head, 0) == sizeof head; ++tries) {
        std::string text(std::min(head.size, k_longest_text), '\0');
        if (pread(fd, text.data(), text.size(), sizeof head) == std::ssize(text) &&
            std::hash<std::string_view>()(text) == head.hash) {
            return text;
        }
    }
    return {};
}

}  // namespace gpu_report
