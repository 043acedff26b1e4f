#include "spank/record/state_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <tuple>

#include "spank/base/text.h"
#include "spank/record/directory_privacy.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

constexpr int k_append_flags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

// Crashes may have torn its first lines, or left zeros in their place.
bool begins_as_ledger(std::string_view head, bool is_whole_file) {
    constexpr std::string_view k_opening = R"({"v":1,"kind":")";
    for (std::string_view line : split(without_byte_order_mark(head), "\n")) {
        line = trim(line.substr(0, line.find_last_not_of('\0') + 1));
        if (line.size() >= k_opening.size() || !k_opening.starts_with(line)) {
            return line.starts_with(k_opening) || parse_line(line).record;
        }
    }
    return is_whole_file;
}

struct stat append_and_close(Fd file, std::string_view batch, const std::string& path) {
    if (const size_t written = write_all(file.get(), batch); written < batch.size()) {
        // A full disk. Take back the torn line, which no reader has stepped past.
        const int error = errno;
        if (written > 0) {
            const auto torn = static_cast<off_t>(written - batch.rfind('\n', written - 1) - 1);
            std::ignore = ftruncate(file.get(), lseek(file.get(), 0, SEEK_CUR) - torn);
        }
        errno = error;
        throw_errno("append to", path);
    }
    struct stat status {};
    if (fsync(file.get()) != 0 || fstat(file.get(), &status) != 0 || !file.close()) {
        throw_errno("save", path);
    }
    return status;
}

}  // namespace

StateDirectory::StateDirectory(std::string path, const SlurmPrivacy& slurm)
    : m_path(std::move(path)), m_fd(open(m_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (!m_fd) {
        throw_errno("open the state directory", m_path);
    }
    close_if_private(*this, slurm);
}

StateDirectory::StateDirectory(Fd fd, std::string path, const struct stat& root)
    : m_path(std::move(path)), m_fd(std::move(fd)), m_root(root) {}

void StateDirectory::adopt(int fd, mode_t mode) const {
    // Only root can give a file away, and a squashed root cannot. If the group cannot be set either, its
    // bits would open the file to the wrong people.
    struct stat status {};
    if (fchown(fd, m_root.st_uid, m_root.st_gid) != 0 &&
        fchown(fd, static_cast<uid_t>(-1), m_root.st_gid) != 0 &&
        (fstat(fd, &status) != 0 || status.st_gid != m_root.st_gid) && (mode & S_IROTH) == 0) {
        mode &= ~static_cast<mode_t>(S_IRWXG);
    }
    fchmod(fd, mode);
}

void StateDirectory::check_owner(const struct stat& status, const std::string& path) const {
    if (status.st_uid != 0 && status.st_uid != geteuid() && status.st_uid != m_root.st_uid) {
        throw std::runtime_error("refusing to write to " + path + ": it belongs to uid " +
                                 std::to_string(status.st_uid) + "; give it to the state directory's owner");
    }
}

StateDirectory StateDirectory::enter(const std::string& name) const {
    const std::string path = m_path + "/" + name;
    const mode_t mode = directory_mode();
    const auto open_it = [&] {
        return Fd(openat(fd(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    };
    Fd directory = open_it();
    bool created = false;
    if (!directory && errno == ENOENT) {
        created = mkdirat(fd(), name.c_str(), mode) == 0;
        if (!created && errno != EEXIST) {
            throw_errno("create", path);
        }
        directory = open_it();
    }
    struct stat status {};
    if (!directory || fstat(directory.get(), &status) != 0) {
        throw_errno("open the directory", path);
    }
    check_owner(status, path);
    if (created) {
        adopt(directory.get(), mode);
        fsync(fd());
    }
    return {std::move(directory), path, m_root};
}

mode_t StateDirectory::directory_mode() const {
    return S_IRWXU | (m_root.st_mode & (S_ISGID | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH));
}

mode_t StateDirectory::file_mode(mode_t allowed) const {
    return S_IRUSR | S_IWUSR | (m_root.st_mode & allowed & (S_IRGRP | S_IROTH));
}

AtomicFile StateDirectory::new_file(std::string label, std::string temporary, mode_t allowed) const {
    return new_file_of_mode(std::move(label), std::move(temporary),
                            is_open_to_others(allowed) ? file_mode(allowed) : k_secret_mode);
}

AtomicFile StateDirectory::new_file_of_mode(std::string label, std::string temporary, mode_t mode) const {
    AtomicFile file(fd(), std::move(label), mode & ~static_cast<mode_t>(S_IRGRP), std::move(temporary));
    adopt(file.fd(), mode);
    return file;
}

Fd StateDirectory::create(const std::string& name, mode_t allowed) const {
    const mode_t mode = file_mode(allowed);
    Fd file(
        openat(fd(), name.c_str(), k_append_flags | O_CREAT | O_EXCL, mode & ~static_cast<mode_t>(S_IRGRP)));
    if (file) {
        adopt(file.get(), mode);
        fsync(fd());
    }
    return file;
}

Fd StateDirectory::open_plain(const std::string& name, mode_t allowed, struct stat& status) const {
    const std::string path = m_path + "/" + name;
    Fd file(openat(fd(), name.c_str(), k_append_flags));
    if (!file && errno == ENOENT) {
        file = create(name, allowed);
    }
    if (!file || fstat(file.get(), &status) != 0) {
        throw_errno("write to", path);
    }
    if (!S_ISREG(status.st_mode)) {
        throw std::runtime_error("refusing to write to " + path + ": it is not a plain file");
    }
    check_owner(status, path);
    return file;
}

// Copying whatever a planted link leads to would publish it, so only what reads as a ledger is copied.
Fd StateDirectory::replace_by_copy(const std::string& name, const struct stat& shared) const {
    const std::string path = m_path + "/" + name;
    const Fd original(openat(fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    std::string piece(k_max_line_bytes, '\0');
    const auto read_piece = [&] {
        const ssize_t got = original ? read(original.get(), piece.data(), piece.size()) : -1;
        if (got < 0) {
            throw_errno("read", path);
        }
        return std::string_view(piece.data(), static_cast<size_t>(got));
    };
    std::string_view text = read_piece();
    if (!begins_as_ledger(text, std::ssize(text) == shared.st_size)) {
        throw std::runtime_error("refusing to write to " + path +
                                 ": it is a hard link to a file that holds no records; remove it");
    }
    AtomicFile copy = new_file_of_mode("a copy of the hard-linked file " + path, "." + name + ".copy",
                                       file_mode(shared.st_mode));
    for (; !text.empty(); text = read_piece()) {
        copy.write(text);
    }
    // Opening it again by name could find another link in its place.
    Fd for_appending(fcntl(copy.fd(), F_DUPFD_CLOEXEC, 0));
    if (!for_appending) {
        throw_errno("write to", path);
    }
    copy.commit(name);
    return for_appending;
}

Fd StateDirectory::open_file(const std::string& name) const {
    struct stat status {};
    Fd file = open_plain(name, k_any_mode, status);
    return status.st_nlink > 1 ? replace_by_copy(name, status) : std::move(file);
}

Fd StateDirectory::open_lock(const std::string& name) const {
    struct stat status {};
    Fd file = open_plain(name, S_IRWXU, status);
    if (status.st_nlink == 1) {
        fchmod(file.get(), S_IRUSR | S_IWUSR);
    }
    return file;
}

void StateDirectory::leave_mark(const Mark& mark, uint64_t former_size) const {
    const Fd marks(openat(fd(), k_marks_directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    Mark former = mark;
    former.size = former_size;
    const std::string name = mark.name();
    if (!marks || renameat(marks.get(), former.name().c_str(), marks.get(), name.c_str()) == 0) {
        return;
    }
    if (const Fd file(openat(marks.get(), name.c_str(), k_append_flags | O_CREAT | O_EXCL, S_IRUSR)); file) {
        adopt(file.get(), file_mode(k_any_mode));
    }
}

Mark append_to_ledger(const StateDirectory& state, std::string_view cluster, std::string_view writer,
                      std::string_view lines, Time now) {
    Mark mark{file_name_for(cluster), ledger_month(now), file_name_for(writer) + ".jsonl"};
    const StateDirectory month = state.enter("ledger").enter(mark.cluster).enter(mark.month);
    const std::string path = month.path() + "/" + mark.file;
    // The leading line break keeps a line torn by a crash from swallowing the first of these.
    const std::string batch = std::string("\n").append(lines);
    // `gpu-report ledger` moves a file aside before it rewrites it, and may not see what is written after
    // that.
    for (int tries = 0; tries < 3; ++tries) {
        const struct stat written = append_and_close(month.open_file(mark.file), batch, path);
        if (struct stat named{}; fstatat(month.fd(), mark.file.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
                                 named.st_ino == written.st_ino) {
            mark.inode = written.st_ino;
            mark.size = static_cast<uint64_t>(written.st_size);
            state.leave_mark(mark, mark.size - batch.size());
            return mark;
        }
    }
    throw std::runtime_error("cannot append to " + path + ": it keeps being moved");
}

}  // namespace gpu_report
