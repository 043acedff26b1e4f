#include "spank/base/file.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "reporter/util/file_system.h"
#include "reporter/util/secrets.h"
#include "reporter/util/windows/system.h"
#include "spank/base/random_id.h"

namespace gpu_report {

std::string random_id() {
    return new_secret().substr(0, 16);
}

std::optional<std::string> read_file(const std::string& path, size_t max_bytes) {
    const Fd file = open_regular_file(path);
    const auto info = file ? info_of(file.get()) : std::nullopt;
    if (!info) {
        return std::nullopt;
    }
    if (!info->is_regular || info->size > max_bytes) {
        errno = info->is_directory ? EISDIR : info->is_regular ? EFBIG : EINVAL;
        return std::nullopt;
    }
    std::string text(info->size, '\0');
    const auto got = read_next(file.get(), text);
    return got ? std::optional(std::string(*got)) : std::nullopt;
}

std::optional<std::string> read_file(int directory, const std::string& name, size_t max_bytes) {
    return read_file(path_in(directory, name), max_bytes);
}

std::vector<std::string> list_directory(int directory, std::string_view path) {
    WIN32_FIND_DATAW entry{};
    HANDLE search = FindFirstFileW(widen(path_in(directory, "*")).c_str(), &entry);
    if (!succeeded(search != INVALID_HANDLE_VALUE ? TRUE : FALSE)) {
        throw_errno("list", path);
    }
    std::vector<std::string> names;
    do {
        if (entry.cFileName[0] != L'.') {
            names.push_back(narrow(entry.cFileName));
        }
    } while (succeeded(FindNextFileW(search, &entry)));
    const bool is_whole = GetLastError() == ERROR_NO_MORE_FILES;
    FindClose(search);
    if (!is_whole) {
        throw_errno("list", path);
    }
    std::ranges::sort(names);
    return names;
}

std::vector<std::string> list_directory(Fd directory, std::string_view path) {
    return list_directory(directory.get(), path);
}

// Only Slurm's own files have patterns, and Windows has no Slurm.
std::vector<std::string> matching_paths(const std::string& pattern) {
    return path_exists(pattern) ? std::vector{pattern} : std::vector<std::string>{};
}

// It gets the rights of its directory.
Fd create_file(int directory, const std::string& name, unsigned /*mode*/) {
    return open_path(path_in(directory, name), GENERIC_READ | GENERIC_WRITE, CREATE_NEW);
}

bool flush_file(int fd) {
    return succeeded(FlushFileBuffers(handle_of(fd)));
}

// rename_file() has written through.
bool flush_directory(int /*fd*/) {
    return true;
}

bool remove_file(int directory, const std::string& name) {
    return remove_file(path_in(directory, name));
}

bool rename_file(int directory, const std::string& from, const std::string& to) {
    const auto move = [&](const std::string& old_name, const std::string& new_name) {
        return succeeded(MoveFileExW(widen(path_in(directory, old_name)).c_str(),
                                     widen(path_in(directory, new_name)).c_str(),
                                     MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
    };
    // A file that is open cannot be replaced. Most readers, such as a virus scanner, soon let go.
    for (int tries = 0; tries < 20; ++tries) {
        if (move(from, to)) {
            return true;
        }
        if (errno == ENOENT) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    const std::string aside = "." + random_id();
    if (!move(to, aside)) {
        return false;
    }
    if (!move(from, to)) {
        move(aside, to);
        return false;
    }
    remove_file(directory, aside);
    return true;
}

}  // namespace gpu_report
