// The file calls that both sides need. Failures throw std::system_error, naming action and path.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpu_report {

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : m_fd(fd) {}
    Fd(Fd&& other) noexcept : m_fd(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(m_fd, other.m_fd);
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() { close(); }

    int get() const { return m_fd; }
    explicit operator bool() const { return m_fd >= 0; }
    int release() { return std::exchange(m_fd, -1); }
    // False if the kernel reported an error, which on NFS can be that of an earlier write.
    bool close();

private:
    int m_fd = -1;
};

[[noreturn]] void throw_errno(std::string_view action, std::string_view path);

// Returns how much was written. If that is less than all, errno says why.
size_t write_all(int fd, std::string_view data);

// Nothing, with errno set, if the file is unreadable, not regular or larger than the limit.
std::optional<std::string> read_file(int directory, const std::string& name, size_t max_bytes);
std::optional<std::string> read_file(const std::string& path, size_t max_bytes = 64 << 20);

// The sorted names in a directory, except those that begin with a dot.
std::vector<std::string> list_directory(int directory, std::string_view path);
// The same, for a directory that is open for this alone.
std::vector<std::string> list_directory(Fd directory, std::string_view path);

// The paths that a shell's pattern stands for.
std::vector<std::string> matching_paths(const std::string& pattern);

// These fail with errno set. A new file is open for appending.
Fd create_file(int directory, const std::string& name, unsigned mode);
bool flush_file(int fd);
bool flush_directory(int fd);
bool remove_file(int directory, const std::string& name);
bool rename_file(int directory, const std::string& from, const std::string& to);

// The read and write ends of a pipe.
std::pair<Fd, Fd> make_pipe();

}  // namespace gpu_report
