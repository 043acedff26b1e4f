#include "spank/base/file.h"

#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <system_error>

namespace gpu_report {

bool Fd::close() {
    return m_fd < 0 || ::close(release()) == 0;
}

void throw_errno(std::string_view action, std::string_view path) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            "cannot " + std::string(action) + " " + std::string(path));
}

size_t write_all(int fd, std::string_view data) {
    size_t done = 0;
    while (done < data.size()) {
        const auto piece = static_cast<unsigned>(std::min<size_t>(data.size() - done, 1U << 30U));
        const ssize_t written = write(fd, data.data() + done, piece);
        if (written < 0 && errno != EINTR) {
            break;
        }
        done += static_cast<size_t>(std::max<ssize_t>(written, 0));
    }
    return done;
}

}  // namespace gpu_report
