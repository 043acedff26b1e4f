#include "reporter/util/file_system.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace gpu_report {
namespace {

std::optional<FileInfo> file_info_in(int result, const struct stat& status) {
    if (result != 0) {
        return std::nullopt;
    }
    return FileInfo{static_cast<uint64_t>(status.st_size),
                    status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                    S_ISREG(status.st_mode),
                    S_ISDIR(status.st_mode),
                    S_ISLNK(status.st_mode),
                    status.st_uid,
                    status.st_mode & ALLPERMS,
                    status.st_ino,
                    status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

Fd open_private_file(const std::string& path, int flags) {
    return Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
}

bool write_and_close(Fd file, std::string_view text) {
    return file && write_all(file.get(), text) == text.size() && file.close();
}

}  // namespace

Fd open_regular_file(const std::string& path) {
    return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Fd open_regular_file(int directory, const std::string& name) {
    return Fd(openat(directory, name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
}

Fd open_input(const std::string& path) {
    return Fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                          : open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

Fd open_directory(const std::string& path) {
    return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::optional<FileInfo> info_of(int fd) {
    struct stat status {};
    const int result = fstat(fd, &status);
    return file_info_in(result, status);
}

std::optional<FileInfo> info_of(int directory, const std::string& name) {
    struct stat status {};
    const int result = fstatat(directory, name.c_str(), &status, 0);
    return file_info_in(result, status);
}

std::optional<FileInfo> info_of(const std::string& path) {
    return info_of(AT_FDCWD, path);
}

std::optional<FileInfo> fresh_info_of(int directory, const std::string& name) {
    struct statx found {};
    const int result = statx(directory, name.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &found);
    struct stat status {};
    status.st_size = static_cast<off_t>(found.stx_size);
    status.st_mtim = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec};
    status.st_ctim = {found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec};
    status.st_mode = found.stx_mode;
    status.st_uid = found.stx_uid;
    status.st_ino = found.stx_ino;
    return file_info_in(result, status);
}

std::optional<FileInfo> fresh_info_of(const std::string& path) {
    return fresh_info_of(AT_FDCWD, path);
}

std::optional<FileInfo> info_of_link(const std::string& path) {
    struct stat status {};
    const int result = lstat(path.c_str(), &status);
    return file_info_in(result, status);
}

bool can_read(const std::string& path) {
    return access(path.c_str(), R_OK) == 0;
}

bool can_run(const std::string& path) {
    return access(path.c_str(), X_OK) == 0;
}

bool is_in_memory(const std::string& path) {
    struct statfs system {};
    return statfs(path.c_str(), &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

bool create_private_file(const std::string& path, std::string_view text) {
    return write_and_close(open_private_file(path, O_EXCL), text);
}

bool append_to_private_file(const std::string& path, std::string_view text) {
    mkdir(path.substr(0, path.rfind('/')).c_str(), S_IRWXU);
    return write_and_close(open_private_file(path, O_APPEND), text);
}

Fd open_lock_file(const std::string& path) {
    return open_private_file(path, 0);
}

std::optional<std::string> read_own_file(const std::string& path, size_t max_bytes) {
    const auto link = info_of_link(path);
    if (!link) {
        return std::nullopt;
    }
    // What is read must be what was checked, so it is opened only once.
    const Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
    const auto info = info_of(file.get());
    if (link->owner != geteuid() || !info || info->owner != geteuid() || info->others_can_write()) {
        errno = EPERM;
        return std::nullopt;
    }
    return read_file("/proc/self/fd/" + std::to_string(file.get()), max_bytes);
}

Fd open_directory(int directory, const std::string& name) {
    return Fd(openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC));
}

bool touch_file(int fd) {
    return futimens(fd, nullptr) == 0;
}

bool remove_file(const std::string& path) {
    return remove_file(AT_FDCWD, path);
}

AsOwner::AsOwner(const std::string& directory) {
    struct stat status {};
    m_is_switched = geteuid() == 0 && stat(directory.c_str(), &status) == 0;
    if (m_is_switched) {
        setfsgid(status.st_gid);
        setfsuid(status.st_uid);
    }
}

AsOwner::~AsOwner() {
    if (m_is_switched) {
        setfsuid(0);
        setfsgid(getegid());
    }
}

bool path_exists(const std::string& path) {
    return access(path.c_str(), F_OK) == 0;
}

bool can_write(const std::string& path) {
    return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool truncate_file(int fd, uint64_t size) {
    return ftruncate(fd, static_cast<off_t>(size)) == 0;
}

bool touch_file(int directory, const std::string& name) {
    return utimensat(directory, name.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
}

bool remove_empty_directory(int directory, const std::string& name) {
    return unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0;
}

// NFS has no RENAME_NOREPLACE.
bool rename_unless_taken(int directory, const std::string& from, const std::string& to) {
    return linkat(directory, from.c_str(), directory, to.c_str(), 0) == 0 && remove_file(directory, from);
}

Fd open_temporary_file(const std::string& directory) {
    const std::string place = directory.empty() ? std::filesystem::temp_directory_path().string() : directory;
    std::string path = place + "/unfinished-XXXXXX";
    Fd file(mkostemp(path.data(), O_CLOEXEC));
    if (!file || !remove_file(path)) {
        throw_errno("make a temporary file in", place);
    }
    return file;
}

bool lock_file(int fd, bool wait) {
    return flock(fd, wait ? LOCK_EX : LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

size_t read_at(int fd, void* data, size_t size, uint64_t offset, std::string_view path) {
    size_t done = 0;
    while (done < size) {
        const ssize_t got =
            pread(fd, static_cast<char*>(data) + done, size - done, static_cast<off_t>(offset + done));
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            throw_errno("read", path);
        }
        done += static_cast<size_t>(std::max<ssize_t>(got, 0));
    }
    return done;
}

std::optional<std::string_view> read_next(int fd, std::string& buffer) {
    const ssize_t got = read(fd, buffer.data(), buffer.size());
    return got < 0 ? std::nullopt : std::optional(std::string_view(buffer.data(), static_cast<size_t>(got)));
}

bool means_file_is_gone(int error) {
    return error == ENOENT || error == ESTALE;
}

Fd open_lock_of_directory(const std::string& path) {
    return open_directory(path);
}

}  // namespace gpu_report
