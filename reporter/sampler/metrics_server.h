// Offers a node's readings to Prometheus. They name no job and no user.
#pragma once

#include "reporter/ledger/store/live_files.h"
#include "spank/child.h"

namespace gpu_report {

// It is a process of its own, so that root reads nothing from the network.
class MetricsServer {
public:
    // Throws InputError or SourceError if it cannot listen there.
    explicit MetricsServer(const std::string& address);

    void show(const std::string& node, const LiveReadings& readings, const std::vector<HeldGpu>& gpus);
    // Empty while it runs.
    Message failure();

private:
    Fd m_page;
    std::unique_ptr<spank::Child> m_child;
};

}  // namespace gpu_report
