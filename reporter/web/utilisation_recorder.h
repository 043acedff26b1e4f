#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "reporter/config/settings.h"
#include "reporter/ledger/writers/utilisation_sampler.h"
#include "reporter/util/problem_log.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {

// Writes to the ledger how busy each job keeps its GPUs. What cannot be written yet is kept for later.
class UtilisationRecorder {
public:
    explicit UtilisationRecorder(const Settings& settings);

    // Takes each new snapshot of the local cluster.
    void observe(const Cluster& cluster);

    // Writes what has been measured and not yet recorded.
    void finish();

    bool is_failing() const { return m_is_failing; }

private:
    void record(const std::vector<Record>& records, std::chrono::seconds wait);
    void await_write();
    void publish_unwritten();

    const Settings& m_settings;
    std::atomic<bool> m_is_failing = false;

    std::mutex m_mutex;
    UtilisationSampler m_sampler;
    std::string m_cluster;
    std::string m_unwritten;
    bool m_has_published = false;
    std::optional<TimedTask<size_t>> m_write;  // of so many bytes at the start of m_unwritten
    ProblemLog m_problems{"recording_utilisation"_msg};
};

}  // namespace gpu_report
