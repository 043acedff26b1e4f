#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reporter/checker/report.h"
#include "reporter/config/settings.h"
#include "reporter/gpu/health_store.h"
#include "reporter/ledger/store/live_files.h"

namespace gpu_report {

// The checker's use of the state directory, which may be missing or hang. Neither stops a check.
class CheckHistory {
public:
    CheckHistory(const Settings& settings, std::string cluster, Warnings& warnings);

    // From the shared directory or, where that could not be written, from this machine's own.
    HealthByNode load();
    void save(const HealthByNode& nodes);

    std::map<std::string, LiveReadings> samplers_of(const std::vector<const Node*>& nodes);
    // The UUIDs that the plugin has recorded. The ledger is read on first use.
    const std::vector<HeldGpu>& devices_of(const std::string& node);
    void add_jobs(std::vector<NodeCheck>& nodes);
    // As notes. It reads a month of the whole cluster's jobs.
    void add_suspects(std::vector<NodeCheck>& nodes);

private:
    // `failure` begins the warning if the work fails.
    template <typename Result>
    std::optional<Result> attempt(const Message& failure, std::function<Result()> work);

    std::string shared_directory() const { return m_settings.state_dir.value_or(""); }

    const Settings& m_settings;
    std::string m_cluster;
    Warnings& m_warnings;
    std::optional<std::map<std::pair<std::string, std::string>, std::vector<HeldGpu>>> m_devices;
    bool m_has_failed = false;
};

}  // namespace gpu_report
