#include "spank/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glob.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace gpu_report {

std::optional<std::string> read_file(int directory, const std::string& name, size_t max_bytes) {
    // O_NONBLOCK: opening a FIFO must not wait for a writer.
    const Fd file(openat(directory, name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) {
        return std::nullopt;
    }
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return std::nullopt;
    }
    // Files in /proc claim to be empty, so the size is only a first guess.
    std::string text(std::min(static_cast<size_t>(status.st_size), max_bytes) + 1, '\0');
    for (size_t size = 0; size <= max_bytes;) {
        if (size == text.size()) {
            text.resize(size * 2 + 4096);
        }
        const ssize_t got = read(file.get(), text.data() + size, text.size() - size);
        if (got == 0) {
            text.resize(size);
            return text;
        }
        if (got < 0 && errno != EINTR) {
            return std::nullopt;
        }
        size += static_cast<size_t>(std::max<ssize_t>(got, 0));
    }
    errno = EFBIG;
    return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path, size_t max_bytes) {
    return read_file(AT_FDCWD, path, max_bytes);
}

std::vector<std::string> list_directory(int directory, std::string_view path) {
    return list_directory(Fd(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), path);
}

std::vector<std::string> list_directory(Fd directory, std::string_view path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(directory ? fdopendir(directory.get()) : nullptr,
                                                     closedir);
    if (!stream) {
        throw_errno("list", path);
    }
    directory.release();
    std::vector<std::string> names;
    while (true) {
        errno = 0;
        const dirent* entry = readdir(stream.get());
        if (entry == nullptr) {
            break;
        }
        if (entry->d_name[0] != '.') {
            names.emplace_back(entry->d_name);
        }
    }
    if (errno != 0) {
        throw_errno("list", path);
    }
    std::ranges::sort(names);
    return names;
}

std::pair<Fd, Fd> make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw_errno("create", "a pipe");
    }
    return {Fd(ends[0]), Fd(ends[1])};
}

Fd create_file(int directory, const std::string& name, unsigned mode) {
    return Fd(openat(directory, name.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

bool flush_file(int fd) {
    return fsync(fd) == 0;
}

// Other errors only say that this file system cannot flush a directory.
bool flush_directory(int fd) {
    return fsync(fd) == 0 || (errno != EIO && errno != ENOSPC && errno != EDQUOT);
}

bool remove_file(int directory, const std::string& name) {
    return unlinkat(directory, name.c_str(), 0) == 0;
}

bool rename_file(int directory, const std::string& from, const std::string& to) {
    return renameat(directory, from.c_str(), directory, to.c_str()) == 0;
}

std::vector<std::string> matching_paths(const std::string& pattern) {
    glob_t matches{};
    std::vector<std::string> paths;
    if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
        paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    }
    globfree(&matches);
    return paths;
}

}  // namespace gpu_report
