#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "reporter/live/poll.h"

namespace gpu_report {

// Keeps the last snapshot of each cluster. Each has a thread of its own, so a slow one delays no other. The
// threads run until the process ends, so a Poller is never destroyed.
class Poller {
public:
    // Gets each new snapshot, on that cluster's thread.
    using Observer = std::function<void(const PollTarget&, const Cluster&)>;

    Poller(PollRequest request, std::chrono::seconds interval, Observer observer);

    // The named clusters, as poll_clusters() chooses them. Only the first call waits.
    PollResults poll(const std::vector<std::string>& names) const;

    // Watches these plain servers from now on, in place of any before.
    void set_hosts(const std::vector<SshHost>& hosts);
    // Null if there is none, or it has never answered.
    std::shared_ptr<const Cluster> local_cluster() const;

    // On the local cluster. Nothing if Slurm has not told.
    std::optional<std::vector<std::string>> accounts_led_by(const std::string& user) const;

    bool has_slurm() const;
    // Changes whenever the results of the polls might.
    uint64_t generation() const { return m_generation; }

private:
    using Clock = std::chrono::steady_clock;

    struct Watch {
        explicit Watch(PollTarget watched) : target(std::move(watched)) {}

        PollTarget target;
        std::optional<PollResult> polled = {};
        std::atomic<bool> is_retired = false;
    };

    std::unique_lock<std::mutex> lock_once_answered() const;
    [[noreturn]] void keep_finding_targets();
    bool find_targets();
    void keep_watching(const std::shared_ptr<Watch>& watch);
    void keep_polling_host(const std::shared_ptr<Watch>& watch);
    void ask_database_alone();
    void publish(Watch& watch, PollResult polled);

    const PollRequest m_request;
    const std::chrono::seconds m_interval;
    const Observer m_observer;
    const Clock::time_point m_first_answer_due;

    mutable std::mutex m_mutex;
    mutable std::condition_variable m_changed;
    std::vector<std::shared_ptr<Watch>> m_watches;
    std::optional<Limits> m_without_controller;  // only its coordinators
    bool m_knows_targets = false;
    std::atomic<uint64_t> m_generation = 0;
};

}  // namespace gpu_report
