#include "reporter/web/privacy_watcher.h"

#include <chrono>
#include <thread>

#include "reporter/ledger/store/sync_files.h"
#include "reporter/ledger/writers/private_directory.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/util/problem_log.h"
#include "reporter/util/timed_task.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {
namespace {

constexpr std::chrono::seconds k_first_answer_wait{5};

}  // namespace

PrivacyWatcher::PrivacyWatcher(const Settings& settings)
    : m_settings(settings),
      m_privacy{settings.keep_private, SlurmPrivacy::of_slurm_conf(slurm_conf_path())},
      m_has_database(!m_privacy.slurm.database) {
    m_privacy.slurm.database.reset();
    if (settings.keep_private != true && !settings.serve.is_personal()) {
        std::thread(&PrivacyWatcher::keep_asking_database, this).detach();
    } else {
        m_has_asked = true;
    }
}

void PrivacyWatcher::keep_asking_database() {
    ProblemLog problems("slurmdbd_private_data"_msg);
    for (;; std::this_thread::sleep_for(std::chrono::seconds(m_settings.serve.sync_every))) {
        std::unique_lock lock(m_mutex);
        m_changed.wait(lock, [&] { return m_has_database; });
        lock.unlock();
        std::optional<PrivateData> answer;
        try {
            LocalSlurm slurm(m_settings.slurm_timeout);
            answer = read_database_privacy(slurm);
            problems.note({});
        } catch (const std::runtime_error& error) {
            problems.note(message_of(error));
        }
        lock.lock();
        m_privacy.slurm.database = answer ? answer : m_privacy.slurm.database;
        m_has_asked = true;
        m_changed.notify_all();
    }
}

void PrivacyWatcher::observe(const SlurmConfig& config) {
    const std::lock_guard lock(m_mutex);
    m_privacy.slurm.controller = static_cast<const PrivateData&>(config);
    m_has_database = config.has_database;
    m_changed.notify_all();
}

SitePrivacy PrivacyWatcher::refreshed() {
    const std::optional<std::string>& state_dir = m_settings.state_dir;
    // One that is away says nothing of its mark.
    if (state_dir && can_read_directory(*state_dir, m_settings.state_dir_breakers)) {
        const bool is_marked = is_marked_private(*state_dir);
        const auto remembered =
            latest().slurm.database ? std::nullopt : remembered_database_privacy(*state_dir);
        const std::lock_guard lock(m_mutex);
        m_privacy.is_marked = is_marked;
        m_privacy.slurm.database = m_privacy.slurm.database ? m_privacy.slurm.database : remembered;
    }
    {
        // slurmdbd may have changed its setting since that was remembered.
        std::unique_lock lock(m_mutex);
        if (!m_changed.wait_for(lock, k_first_answer_wait, [&] { return m_has_asked || !m_has_database; })) {
            m_has_asked = true;
        }
    }
    return latest();
}

SitePrivacy PrivacyWatcher::latest() const {
    const std::lock_guard lock(m_mutex);
    SitePrivacy privacy = m_privacy;
    if (!m_has_database) {
        privacy.slurm.database.emplace();
    }
    return privacy;
}

}  // namespace gpu_report
