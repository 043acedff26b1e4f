// The part of StateDirectory that changes who can read it.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "spank/record/state_directory.h"

namespace gpu_report {

mode_t StateDirectory::read_mode() {
    if (fstat(fd(), &m_root) != 0) {
        throw_errno("open the state directory", m_path);
    }
    return m_root.st_mode & k_any_mode;
}

void StateDirectory::set_mode(mode_t mode) {
    if (is_open_to_others(mode)) {
        // Last of all the directory itself, so that no reader finds a part of the ledger closed.
        m_root.st_mode = mode;
        pass_mode_down(fd());
    }
    if (fchmod(fd(), mode) != 0 || is_open_to_others(read_mode()) != is_open_to_others(mode)) {
        throw std::runtime_error(is_open_to_others(mode)
                                     ? "cannot open " + m_path + " to users; run this as its owner"
                                     : "refusing to write to " + m_path +
                                           ": it may hold private data, and cannot be closed to others. As "
                                           "its owner, run `chmod 700 " +
                                           m_path + "`");
    }
    if (!is_open_to_others(mode)) {
        pass_mode_down(fd());
    }
}

// A directory is closed after its contents, so one that is closed need not be entered, and a walk that was
// cut short can be taken up again.
void StateDirectory::pass_mode_down(int directory) const {
    const bool opens = is_open_to_others(m_root.st_mode);
    for (const std::string& name : list_directory(directory, m_path)) {
        const Fd entry(openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        struct stat status {};
        if (!entry || fstat(entry.get(), &status) != 0 || (!opens && !is_open_to_others(status.st_mode))) {
            continue;
        }
        // Anything else may be a planted link to a file that is none of ours.
        const bool is_ours = status.st_uid == m_root.st_uid;
        const bool is_directory = S_ISDIR(status.st_mode);
        if (!is_ours && (opens || (!is_directory && status.st_nlink != 1))) {
            continue;
        }
        if (is_directory) {
            pass_mode_down(entry.get());
        }
        if (!opens ||
            (!is_directory && ((status.st_mode & S_IRWXU) == k_secret_mode || name.ends_with("lock")))) {
            fchmod(entry.get(), status.st_mode & k_any_mode & ~k_rights_of_others);
        } else if (!is_open_to_others(status.st_mode)) {
            const mode_t usual = is_directory ? directory_mode() : file_mode(k_any_mode);
            adopt(entry.get(), (status.st_mode & S_IRWXU) | (usual & ~static_cast<mode_t>(S_IRWXU)));
        }
    }
}

void StateDirectory::keep_secret(const std::string& name) const {
    const Fd file(openat(fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (struct stat status{}; file && fstat(file.get(), &status) == 0 &&
                              (status.st_mode & k_any_mode) != k_secret_mode &&
                              (status.st_uid == m_root.st_uid || status.st_nlink == 1)) {
        fchmod(file.get(), k_secret_mode);
    }
}

bool StateDirectory::touch(const std::string& name) const {
    return create(name, k_any_mode) || errno == EEXIST;
}

}  // namespace gpu_report
