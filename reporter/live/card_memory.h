// Which card each GPU is, as the ledger last told it. A program that polls again can then still match an
// exporter's readings while the state directory hangs.
#pragma once

#include <map>
#include <mutex>

#include "reporter/model/cluster.h"

namespace gpu_report {

class CardMemory {
public:
    // Notes the UUIDs and bus ids that the cluster's GPUs have, and gives the others those that they had.
    void complete(Cluster& cluster);

private:
    std::mutex m_mutex;
    // By cluster, node and index.
    std::map<std::tuple<std::string, std::string, int>, GpuName> m_cards;
};

}  // namespace gpu_report
