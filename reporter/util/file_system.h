// The calls on files that differ by platform, beyond those in spank/base/file.h.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spank/base/file.h"

namespace gpu_report {

struct FileInfo {
    uint64_t size = 0;
    int64_t modified_ns = 0;
    bool is_regular = false;
    bool is_directory = false;
    bool is_link = false;
    uint32_t owner = 0;
    unsigned mode = 0;  // as chmod takes it
    uint64_t inode = 0;
    int64_t changed_ns = 0;  // unlike modified_ns, nobody can set it back

    bool others_can_read() const { return (mode & 044U) != 0; }
    bool others_can_write() const { return (mode & 022U) != 0; }
    bool others_can_enter() const { return (mode & 011U) != 0; }
    bool is_closed_to_others() const { return (mode & 077U) == 0; }
    int64_t modified() const { return modified_ns / 1'000'000'000; }
};

// These give nothing or false, with errno set, if they fail.

// Never waits for the writer of a pipe.
Fd open_regular_file(const std::string& path);
// Follows no link.
Fd open_regular_file(int directory, const std::string& name);
// "-" is standard input.
Fd open_input(const std::string& path);
Fd open_directory(const std::string& path);
// The next piece, in the buffer. It is empty at the end.
std::optional<std::string_view> read_next(int fd, std::string& buffer);
std::optional<FileInfo> info_of(int fd);
std::optional<FileInfo> info_of(int directory, const std::string& name);
std::optional<FileInfo> info_of(const std::string& path);
// Asks the server, where NFS would answer from its cache.
std::optional<FileInfo> fresh_info_of(int directory, const std::string& name);
std::optional<FileInfo> fresh_info_of(const std::string& path);
// Of a link itself, and not of what it leads to.
std::optional<FileInfo> info_of_link(const std::string& path);
bool path_exists(const std::string& path);
bool can_read(const std::string& path);
bool can_write(const std::string& path);
bool can_run(const std::string& path);
// Whether a reboot would lose it.
bool is_in_memory(const std::string& path);
// These three make what only its owner can read.
bool create_private_file(const std::string& path, std::string_view text);
bool append_to_private_file(const std::string& path, std::string_view text);
Fd open_lock_file(const std::string& path);
// What to lock while a file in the directory is replaced.
Fd open_lock_of_directory(const std::string& path);

// Fails with EPERM unless the file, and a link to it, are the caller's, and no one else may write it.
std::optional<std::string> read_own_file(const std::string& path, size_t max_bytes);
Fd open_directory(int directory, const std::string& name);
bool touch_file(int fd);
bool remove_file(const std::string& path);
bool truncate_file(int fd, uint64_t size);
bool touch_file(int directory, const std::string& name);
bool remove_empty_directory(int directory, const std::string& name);
// Fails if the new name is taken. A crash can leave the file under both.
bool rename_unless_taken(int directory, const std::string& from, const std::string& to);

// Whether this error number is that of a file which has been removed.
bool means_file_is_gone(int error);

// False only if another process holds the lock and `wait` is false. It lasts until the file is closed.
bool lock_file(int fd, bool wait);

// Shared file systems often squash root. While this lives, root's thread uses files as the directory's owner.
class AsOwner {
public:
    explicit AsOwner(const std::string& directory);
    AsOwner(const AsOwner&) = delete;
    AsOwner& operator=(const AsOwner&) = delete;
    ~AsOwner();  // NOLINT(performance-trivially-destructible): it is trivial only on Windows

private:
    bool m_is_switched = false;
};

// These throw std::system_error, naming `path`.

// Returns how much was read, which is less than `size` only at the end of the file.
size_t read_at(int fd, void* data, size_t size, uint64_t offset, std::string_view path);
// It has no name, and so is gone when it is closed. An empty `directory` is the system's.
Fd open_temporary_file(const std::string& directory);
// Gives a part of a file piece by piece. It stops early at the file's end, and returns how far it came.
uint64_t read_pieces(int fd, uint64_t from, uint64_t to, std::string_view path,
                     const std::function<void(std::string_view)>& use);
// The sorted names. None if there is no such directory.
std::vector<std::string> names_in_directory(const std::string& path);

}  // namespace gpu_report
