#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "spank/base/atomic_file.h"
#include "spank/base/file.h"
#include "spank/record/mark.h"
#include "spank/record/private_data.h"
#include "spank/record/record.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {

constexpr mode_t k_any_mode = 07777;
constexpr mode_t k_rights_of_others = 077;
// No other file has this mode, so a secret is still known when everything around it is closed too.
constexpr mode_t k_secret_mode = 0500;

constexpr bool is_open_to_others(mode_t mode) {
    return (mode & k_rights_of_others) != 0;
}

// Write access to the shared state directory, or to a directory below it. Root may be the writer, so it
// follows no symlink and refuses whatever a third user owns. What it creates takes the state directory's
// owner, group and read bits. Failures throw.
class StateDirectory {
public:
    // Never creates `path`: a missing directory usually means a missing mount. Before anything can be
    // written, it closes a directory that is private: see directory_privacy.h.
    explicit StateDirectory(std::string path,
                            const SlurmPrivacy& slurm = SlurmPrivacy::of_slurm_conf(slurm_conf_path()));

    // Opens a subdirectory, creating it if need be.
    StateDirectory enter(const std::string& name) const;

    // Opens a regular file for appending, creating it if need be. It never writes through a hard link: a
    // ledger file that a backup shares is first replaced by a copy, and any other shared file with content is
    // refused.
    Fd open_file(const std::string& name) const;

    // Opens an empty file to lock, which only its owner can read, since any reader could hold the lock for
    // ever. It is never replaced, because all who lock it must have the same file. Its name ends in "lock".
    Fd open_lock(const std::string& name) const;

    // A file that takes its place at its commit. The arguments are AtomicFile's, and `allowed` limits the
    // mode. A file that it keeps from all others is a secret.
    AtomicFile new_file(std::string label, std::string temporary = {}, mode_t allowed = k_any_mode) const;

    void replace_file(const std::string& name, std::string_view text) const {
        AtomicFile file = new_file(m_path + "/" + name);
        file.write(text);
        file.commit(name);
    }

    // Replaces the file's mark from when it had `former_size`. It does nothing until sync has made the
    // directory for marks, and never fails, because sync finds the lines without a mark too.
    void leave_mark(const Mark& mark, uint64_t former_size) const;

    // Makes an empty file, unless there is one. False, with errno set, if it cannot.
    bool touch(const std::string& name) const;

    // These three are for the state directory itself. What is made afterwards takes its bits from that mode.
    mode_t read_mode();
    void set_mode(mode_t mode);
    // Closes or opens all that is in it, as it is itself. Secrets and locks stay closed.
    void pass_mode_down() const { pass_mode_down(fd()); }

    // Makes a secret of the file, if there is one.
    void keep_secret(const std::string& name) const;

    int fd() const { return m_fd.get(); }
    const std::string& path() const { return m_path; }

private:
    StateDirectory(Fd fd, std::string path, const struct stat& root);
    mode_t directory_mode() const;
    mode_t file_mode(mode_t allowed) const;
    AtomicFile new_file_of_mode(std::string label, std::string temporary, mode_t mode) const;
    void pass_mode_down(int directory) const;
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
