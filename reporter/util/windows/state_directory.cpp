// On Windows the state directory is one user's own, so there are no owners and links to guard against.
#include "spank/record/state_directory.h"

#include <cerrno>

#include "reporter/util/file_system.h"
#include "reporter/util/windows/system.h"

namespace gpu_report {

StateDirectory::StateDirectory(std::string path, const SlurmPrivacy& /*slurm*/)
    : m_path(std::move(path)), m_fd(open_directory(m_path)) {
    if (!m_fd) {
        throw_errno("open the state directory", m_path);
    }
}

StateDirectory StateDirectory::enter(const std::string& name) const {
    if (!succeeded(CreateDirectoryW(widen(path_in(fd(), name)).c_str(), nullptr)) && errno != EEXIST) {
        throw_errno("create", m_path + "/" + name);
    }
    return StateDirectory(m_path + "/" + name);
}

AtomicFile StateDirectory::new_file(std::string label, std::string temporary, mode_t allowed) const {
    return {fd(), std::move(label), allowed, std::move(temporary)};
}

Fd StateDirectory::open_file(const std::string& name) const {
    Fd file = open_path(path_in(fd(), name), GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
    if (!file) {
        throw_errno("write to", m_path + "/" + name);
    }
    return file;
}

Fd StateDirectory::open_lock(const std::string& name) const {
    return open_file(name);
}

bool StateDirectory::touch(const std::string& name) const {
    return static_cast<bool>(open_path(path_in(fd(), name), GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS));
}

mode_t StateDirectory::read_mode() {
    return k_any_mode & ~k_rights_of_others;
}

void StateDirectory::set_mode(mode_t /*mode*/) {}

void StateDirectory::pass_mode_down(int /*directory*/) const {}

void StateDirectory::keep_secret(const std::string& /*name*/) const {}

void StateDirectory::leave_mark(const Mark& mark, uint64_t former_size) const {
    const Fd marks = open_directory(fd(), k_marks_directory);
    Mark former = mark;
    former.size = former_size;
    if (marks && !rename_file(marks.get(), former.name(), mark.name())) {
        create_file(marks.get(), mark.name(), k_any_mode);
    }
}

// With no plugin, every writer holds sync's lock, so nobody moves the file meanwhile.
Mark append_to_ledger(const StateDirectory& state, std::string_view cluster, std::string_view writer,
                      std::string_view lines, Time now) {
    Mark mark{file_name_for(cluster), ledger_month(now), file_name_for(writer) + ".jsonl"};
    const StateDirectory month = state.enter("ledger").enter(mark.cluster).enter(mark.month);
    const Fd file = month.open_file(mark.file);
    const std::string batch = "\n" + std::string(lines);
    const auto info = write_all(file.get(), batch) == batch.size() && flush_file(file.get())
                          ? info_of(file.get())
                          : std::nullopt;
    if (!info) {
        throw_errno("append to", month.path() + "/" + mark.file);
    }
    mark.inode = info->inode;
    mark.size = info->size;
    state.leave_mark(mark, mark.size - batch.size());
    return mark;
}

}  // namespace gpu_report
