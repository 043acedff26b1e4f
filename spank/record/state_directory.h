#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "spank/base/atomic_file.h"
#include "spank/base/file.h"
#include "spank/record/mark.h"
#include "spank/record/record.h"

namespace gpu_report {

constexpr mode_t k_any_mode = 07777;

// Write access to the shared state directory, or to a directory below it. Root may be the writer, so it
// follows no symlink and refuses whatever a third user owns. What it creates takes the state directory's
// owner, group and read bits. Failures throw.
class StateDirectory {
public:
    // Never creates `path`: a missing directory usually means a missing mount.
    explicit StateDirectory(std::string path);

    // Opens a subdirectory, creating it if need be.
    StateDirectory enter(const std::string& name) const;

    // Opens a regular file for appending, creating it if need be. It never writes through a hard link: a
    // ledger file that a backup shares is first replaced by a copy, and any other shared file with content is
    // refused.
    Fd open_file(const std::string& name) const;

    // Opens an empty file to lock, which only its owner can read, since any reader could hold the lock for
    // ever. It is never replaced, because all who lock it must have the same file.
    Fd open_lock(const std::string& name) const;

    // A file that takes its place at its commit. The arguments are AtomicFile's, and `allowed` limits the
    // mode.
    AtomicFile new_file(std::string label, std::string temporary = {}, mode_t allowed = k_any_mode) const;

    // Replaces the file's mark from when it had `former_size`. It does nothing until sync has made the
    // directory for marks, and never fails, because sync finds the lines without a mark too.
    void leave_mark(const Mark& mark, uint64_t former_size) const;

    int fd() const { return m_fd.get(); }
    const std::string& path() const { return m_path; }

private:
    StateDirectory(Fd fd, std::string path, const struct stat& root);
    mode_t file_mode(mode_t allowed) const;
    Fd create(const std::string& name, mode_t allowed) const;
    Fd open_plain(const std::string& name, mode_t allowed, struct stat& status) const;
    Fd replace_by_copy(const std::string& name, const struct stat& shared) const;
    void adopt(int fd, mode_t mode) const;
    void check_owner(const struct stat& status, const std::string& path) const;

    std::string m_path;
    Fd m_fd;
    struct stat m_root {};
};

// Appends whole lines to ledger/CLUSTER/YYYY-MM/WRITER.jsonl, and returns once they are on disk.
Mark append_to_ledger(const StateDirectory& state, std::string_view cluster, std::string_view writer,
                      std::string_view lines, Time now);

// "2026-12", in UTC.
std::string ledger_month(Time time);

// Escapes a cluster's or node's name so that it is one visible path component.
std::string file_name_for(std::string_view name);

}  // namespace gpu_report
