#include "spank/spool/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <stdexcept>

#include "spank/base/text.h"
#include "spank/record/line.h"
#include "spank/record/state_directory.h"

namespace gpu_report::spank {
namespace {

constexpr size_t k_max_note_bytes = 65536;

void put_file(int directory, const std::string& path, const std::string& name, const std::string& text,
              Durability durability) {
    AtomicFile file(directory, path + "/" + name, S_IRUSR | S_IWUSR);
    file.write(text);
    file.commit(name, durability);
}

}  // namespace

Fd open_own_directory(int parent, const std::string& name, const std::string& path, mode_t mode) {
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    Fd directory(openat(parent, name.c_str(), flags));
    if (!directory && errno == ENOENT && (mkdirat(parent, name.c_str(), mode) == 0 || errno == EEXIST)) {
        directory = Fd(openat(parent, name.c_str(), flags));
    }
    struct stat status {};
    if (!directory || fstat(directory.get(), &status) != 0) {
        throw_errno("open the directory", path);
    }
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        throw std::runtime_error("refusing the directory " + path +
                                 ": it must belong to slurmd's user, and no one else may write to it");
    }
    return directory;
}

SpoolDir::SpoolDir(int spool, const std::string& spool_path, const char* name)
    : m_path(spool_path + "/" + name), m_fd(open_own_directory(spool, name, m_path)) {}

std::vector<std::string> SpoolDir::names() const {
    return list_directory(m_fd.get(), m_path);
}

std::optional<Record> SpoolDir::get(const std::string& name) const {
    const auto text = read_file(m_fd.get(), name, k_max_line_bytes);
    if (!text && errno == ENOENT) {
        return std::nullopt;
    }
    if (!text && errno != EFBIG && errno != EISDIR && errno != EINVAL) {
        throw_errno("read", m_path + "/" + name);
    }
    ParsedLine parsed = parse_line(text.value_or(""));
    if (!parsed.record) {
        const std::string aside = ".damaged-" + name;
        syslog(LOG_DAEMON | LOG_ERR, "gpu-report: set %s/%s aside: %s", m_path.c_str(), aside.c_str(),
               parsed.problem.c_str());
        if (renameat(m_fd.get(), name.c_str(), m_fd.get(), aside.c_str()) != 0) {
            throw_errno("set aside", m_path + "/" + name);
        }
    }
    return std::move(parsed.record);
}

void SpoolDir::put(const std::string& name, const Record& record, Durability durability) const {
    put_file(m_fd.get(), m_path, name, to_line(record) + "\n", durability);
}

void SpoolDir::remove(const std::string& name) const {
    if (unlinkat(m_fd.get(), name.c_str(), 0) != 0 && errno != ENOENT) {
        throw_errno("remove", m_path + "/" + name);
    }
}

Spool::Spool(const std::string& path)
    : m_path(path),
      m_fd(open_own_directory(AT_FDCWD, path, path)),
      m_observed(m_fd.get(), path, "observed"),
      m_open(m_fd.get(), path, "open"),
      m_devices(m_fd.get(), path, "devices"),
      m_ready(m_fd.get(), path, "ready") {}

void Spool::save_settings(const WorkerSettings& settings) const {
    const std::string text = settings.slurm_conf + "\n" + format_options(settings.options);
    if (read_file(m_fd.get(), "settings", k_max_note_bytes) != text) {
        put_file(m_fd.get(), m_path, "settings", text, Durability::cached);
    }
}

WorkerSettings Spool::load_settings() const {
    const std::string text = read_file(m_fd.get(), "settings", k_max_note_bytes).value_or("");
    const auto lines = split(text, "\n");
    std::vector<std::string> reported_by_the_hook;
    return {parse_options({lines.begin() + 1, lines.end()}, reported_by_the_hook),
            std::string(lines.front())};
}

Fd Spool::try_lock(const std::string& name) const {
    while (true) {
        Fd lock(
            openat(m_fd.get(), name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
        struct stat opened {};
        if (!lock || fstat(lock.get(), &opened) != 0) {
            throw_errno("open", m_path + "/" + name);
        }
        if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
            return {};
        }
        // A file that a backup shares is left to the backup, by whoever holds the lock. Others may have
        // opened it just before.
        struct stat named {};
        if (fstatat(m_fd.get(), name.c_str(), &named, AT_SYMLINK_NOFOLLOW) != 0 ||
            named.st_ino != opened.st_ino) {
            continue;
        }
        if (named.st_nlink == 1) {
            return lock;
        }
        if (unlinkat(m_fd.get(), name.c_str(), 0) != 0) {
            throw_errno("replace", m_path + "/" + name);
        }
    }
}

Fd Spool::try_worker_lock() const {
    Fd lock = try_lock("worker.pid");
    if (lock) {
        // Padded and overwritten in place, because truncating a file makes ext4 flush it.
        std::string pid = std::to_string(getpid());
        pid.resize(10, ' ');
        write_all(lock.get(), pid + "\n");
    }
    return lock;
}

void Spool::note_problem(const std::string& problem) const {
    if (problem.empty()) {
        unlinkat(m_fd.get(), "problem", 0);
    } else if (read_file(m_fd.get(), "problem", k_max_note_bytes) != problem + "\n") {
        syslog(LOG_DAEMON | LOG_ERR, "gpu-report: %s; records wait in %s", problem.c_str(), m_path.c_str());
        try {
            put_file(m_fd.get(), m_path, "problem", problem + "\n", Durability::cached);
        } catch (const std::system_error& error) {
            syslog(LOG_DAEMON | LOG_ERR, "gpu-report: %s", error.what());
        }
    }
}

bool Spool::has_work() const {
    return !was_removed() && (!m_observed.names().empty() || !m_ready.names().empty());
}

bool Spool::was_removed() const {
    struct stat status {};
    return fstat(m_fd.get(), &status) != 0 || status.st_nlink == 0;
}

std::string open_name(std::string_view node, JobId job) {
    return file_name_for(node) + "+" + std::to_string(job);
}

std::string observed_name(const Record& record) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::to_string(std::chrono::nanoseconds(now).count()) + "-" + record.id + "+" +
           std::to_string(record.job.id);
}

// In the order in which the worker moves a start, so that one on its way is not missed.
bool has_noted(const std::string& spool_path, std::string_view node, JobId job) {
    const std::string observed = spool_path + "/observed";
    const std::string suffix = "+" + std::to_string(job);
    const Fd directory(::open(observed.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto is_of_job = [&](const std::string& name) { return name.ends_with(suffix); };
    return (directory && std::ranges::any_of(list_directory(directory.get(), observed), is_of_job)) ||
           access((spool_path + "/open/" + open_name(node, job)).c_str(), F_OK) == 0;
}

}  // namespace gpu_report::spank
