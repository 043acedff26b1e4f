#include "reporter/util/file_system.h"

#include <fmt/core.h>
#include <io.h>
#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "reporter/util/files.h"
#include "reporter/util/path.h"
#include "reporter/util/windows/system.h"
#include "spank/base/random_id.h"

namespace gpu_report {

namespace {

// Windows counts steps of 100 ns from 1601.
int64_t nanoseconds_of(LARGE_INTEGER time) {
    constexpr int64_t k_steps_to_1970 = 116'444'736'000'000'000;
    return std::clamp<int64_t>(time.QuadPart - k_steps_to_1970, 0, INT64_MAX / 100) * 100;
}

std::optional<FileInfo> info_of_path(const std::string& path, DWORD flags) {
    const Fd file = open_path(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, flags);
    return file ? info_of(file.get()) : std::nullopt;
}

bool write_path(const std::string& path, DWORD disposition, std::string_view text) {
    Fd file = open_path(path, GENERIC_WRITE, disposition);
    return file && write_all(file.get(), text) == text.size() && file.close();
}

}  // namespace

Fd open_regular_file(const std::string& path) {
    return open_path(path, GENERIC_READ);
}

Fd open_regular_file(int directory, const std::string& name) {
    return open_regular_file(path_in(directory, name));
}

Fd open_input(const std::string& path) {
    return path == "-" ? Fd(_dup(0)) : open_regular_file(path);
}

Fd open_directory(const std::string& path) {
    Fd directory = open_path(path, FILE_READ_ATTRIBUTES);
    if (directory && !info_of(directory.get()).value_or(FileInfo{}).is_directory) {
        directory.close();
        errno = ENOTDIR;
    }
    return directory;
}

Fd open_directory(int directory, const std::string& name) {
    return open_directory(path_in(directory, name));
}

std::optional<std::string_view> read_next(int fd, std::string& buffer) {
    const int got = _read(fd, buffer.data(), static_cast<unsigned>(buffer.size()));
    return got < 0 ? std::nullopt : std::optional(std::string_view(buffer.data(), static_cast<size_t>(got)));
}

std::optional<FileInfo> info_of(int fd) {
    FileInfo info;
    // Who may read it is up to the folder's own list, which in a profile names only its user.
    info.mode = 0700;
    if (fd >= 0 && GetFileType(handle_of(fd)) != FILE_TYPE_DISK) {
        return info;
    }
    BY_HANDLE_FILE_INFORMATION file{};
    FILE_BASIC_INFO times{};
    if (!succeeded(GetFileInformationByHandle(handle_of(fd), &file)) ||
        !succeeded(GetFileInformationByHandleEx(handle_of(fd), FileBasicInfo, &times, sizeof times))) {
        return std::nullopt;
    }
    info.size = uint64_t{file.nFileSizeHigh} << 32U | file.nFileSizeLow;
    info.inode = uint64_t{file.nFileIndexHigh} << 32U | file.nFileIndexLow;
    info.modified_ns = nanoseconds_of(times.LastWriteTime);
    info.changed_ns = nanoseconds_of(times.ChangeTime);
    info.is_directory = (file.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    info.is_regular = !info.is_directory;
    return info;
}

std::optional<FileInfo> info_of(const std::string& path) {
    return info_of_path(path, 0);
}

std::optional<FileInfo> info_of(int directory, const std::string& name) {
    return info_of(path_in(directory, name));
}

std::optional<FileInfo> fresh_info_of(const std::string& path) {
    return info_of(path);
}

std::optional<FileInfo> fresh_info_of(int directory, const std::string& name) {
    return info_of(directory, name);
}

std::optional<FileInfo> info_of_link(const std::string& path) {
    auto info = info_of_path(path, FILE_FLAG_OPEN_REPARSE_POINT);
    if (info) {
        info->is_link = info->inode != info_of(path).value_or(FileInfo{}).inode;
    }
    return info;
}

bool path_exists(const std::string& path) {
    return succeeded(GetFileAttributesW(widen(path).c_str()) != INVALID_FILE_ATTRIBUTES ? TRUE : FALSE);
}

bool can_read(const std::string& path) {
    return static_cast<bool>(open_regular_file(path));
}

bool can_write(const std::string& path) {
    return _waccess(widen(path).c_str(), 2) == 0;
}

bool create_private_file(const std::string& path, std::string_view text) {
    return write_path(path, CREATE_NEW, text);
}

bool append_to_private_file(const std::string& path, std::string_view text) {
    CreateDirectoryW(as_path(path).parent_path().c_str(), nullptr);
    return write_path(path, OPEN_ALWAYS, text);
}

Fd open_lock_file(const std::string& path) {
    return open_path(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
}

// Windows cannot lock a directory.
Fd open_lock_of_directory(const std::string& path) {
    const Fd directory = open_directory(path);
    return open_lock_file(fmt::format("{}/{:016x}.lock", runtime_dir(),
                                      std::hash<std::string>{}(path_in(directory.get(), ""))));
}

bool lock_file(int fd, bool wait) {
    OVERLAPPED start{};
    return LockFileEx(handle_of(fd), LOCKFILE_EXCLUSIVE_LOCK | (wait ? 0 : LOCKFILE_FAIL_IMMEDIATELY), 0, 1,
                      0, &start) != FALSE ||
           GetLastError() != ERROR_LOCK_VIOLATION;
}

bool touch_file(int fd) {
    FILETIME now{};
    GetSystemTimeAsFileTime(&now);
    return succeeded(SetFileTime(handle_of(fd), nullptr, nullptr, &now));
}

bool touch_file(int directory, const std::string& name) {
    const Fd file = open_path(path_in(directory, name), FILE_WRITE_ATTRIBUTES);
    return file && touch_file(file.get());
}

bool truncate_file(int fd, uint64_t size) {
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = static_cast<int64_t>(size);
    return succeeded(SetFileInformationByHandle(handle_of(fd), FileEndOfFileInfo, &end, sizeof end));
}

bool remove_file(const std::string& path) {
    return succeeded(DeleteFileW(widen(path).c_str()));
}

bool remove_empty_directory(int directory, const std::string& name) {
    return succeeded(RemoveDirectoryW(widen(path_in(directory, name)).c_str()));
}

bool rename_unless_taken(int directory, const std::string& from, const std::string& to) {
    return succeeded(
        MoveFileW(widen(path_in(directory, from)).c_str(), widen(path_in(directory, to)).c_str()));
}

bool means_file_is_gone(int error) {
    return error == ENOENT;
}

// Windows has no root.
AsOwner::AsOwner(const std::string& /*directory*/) {}

AsOwner::~AsOwner() = default;

size_t read_at(int fd, void* data, size_t size, uint64_t offset, std::string_view path) {
    // Such a read moves the file's own position too.
    const int64_t position = _telli64(fd);
    size_t done = 0;
    for (DWORD got = 1; done < size && got > 0; done += got) {
        OVERLAPPED place{};
        place.Offset = static_cast<DWORD>(offset + done);
        place.OffsetHigh = static_cast<DWORD>((offset + done) >> 32U);
        const auto wanted = static_cast<DWORD>(std::min<size_t>(size - done, 1U << 30U));
        if (!succeeded(ReadFile(handle_of(fd), static_cast<char*>(data) + done, wanted, &got, &place)) &&
            GetLastError() != ERROR_HANDLE_EOF) {
            throw_errno("read", path);
        }
    }
    _lseeki64(fd, position, SEEK_SET);
    return done;
}

Fd open_temporary_file(const std::string& directory) {
    const std::string place = directory.empty() ? std::filesystem::temp_directory_path().string() : directory;
    Fd file = open_path(place + "/unfinished-" + random_id(), GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                        FILE_FLAG_DELETE_ON_CLOSE);
    if (!file) {
        throw_errno("make a temporary file in", place);
    }
    return file;
}

}  // namespace gpu_report
