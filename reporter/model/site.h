#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "reporter/util/time_text.h"
#include "spank/record/record.h"

namespace gpu_report {

// What `sync` has recorded of nodes and accounts, which spares usage questions any call to Slurm.
class Site {
public:
    // The GPUs of one type that a node had during an interval.
    struct Installed {
        std::string cluster;
        std::string node;
        GpuAmount gpus;
        Window during;
    };

    explicit Site(std::vector<Record> records);

    // Each node's in order of time. Nothing is known of the time before its first record.
    const std::vector<Installed>& installed() const { return m_installed; }

    // The latest record of each node and account of a cluster.
    std::map<std::string, Record> latest(const std::string& cluster, RecordKind kind) const;

    const std::vector<std::string>& accounts() const { return m_accounts; }

    // Whether `account` is `ancestor` or lies below it today.
    bool is_within(const std::string& cluster, std::string account, std::string_view ancestor) const;
    // The account and those above it, without root. With no cluster, as on the first that has the account.
    std::vector<std::string> lineage(std::string cluster, const std::string& account) const;
    // As is_within(), for each cluster that has the account.
    bool is_within_on_all_clusters(const std::string& account, std::string_view ancestor) const;

    // For a viewer who may not see them. The hidden accounts still have their places in the tree.
    void hide_nodes();
    void hide_accounts(const std::function<bool(const std::string&)>& is_hidden);

private:
    std::vector<Record> m_records;
    std::vector<Installed> m_installed;
    std::vector<std::string> m_accounts;
    std::map<std::pair<std::string, std::string>, std::string> m_parents;
};

}  // namespace gpu_report
