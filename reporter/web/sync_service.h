#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/config/settings.h"
#include "reporter/util/problem_log.h"
#include "reporter/web/privacy_watcher.h"

namespace gpu_report {

// Runs sync for the sidecar.
class SyncService {
public:
    struct Status {
        std::optional<Time> last_sync;  // that succeeded
        int64_t failed_syncs = 0;
        bool sync_is_failing = false;
        std::vector<UsageGroup> totals;  // of all time, by cluster, user and account
        Site site{{}};
    };

    SyncService(const Settings& settings, PrivacyWatcher& privacy)
        : m_settings(settings), m_privacy(privacy) {}

    // Starts a thread that runs until the process ends.
    void start_syncing();

    std::shared_ptr<const Status> status() const;

private:
    void sync_once(ProblemLog& problems);

    const Settings& m_settings;
    PrivacyWatcher& m_privacy;

    mutable std::mutex m_status_mutex;
    std::shared_ptr<const Status> m_status = std::make_shared<const Status>();
};

}  // namespace gpu_report
