#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "reporter/model/tariff.h"
#include "reporter/util/time_text.h"
#include "spank/record/record.h"

namespace gpu_report {

Record account_record(const std::string& cluster, const std::string& account, const std::string& parent,
                      Time time);

// The node, account or QOS that a record is about.
const std::string& subject_of(const Record& record);

// What `sync` has recorded of nodes and accounts, which spares usage questions any call to Slurm.
class Site {
public:
    // The GPUs of one type that a node had during an interval.
    struct Installed {
        std::string cluster;
        std::string node;  // a hostlist, if slurmdbd knew only what those nodes had together
        GpuAmount gpus;
        Window during;
        bool is_from_sums = false;  // slurmdbd's, which may lack the types

        bool is_of_several_nodes() const { return node.find_first_of("[,") != std::string::npos; }
    };

    explicit Site(std::vector<Record> records);

    // Each node's in order of time. Nothing is known of the time before its first record.
    const std::vector<Installed>& installed() const { return m_installed; }

    // In order of time, each change of a QOS's factor.
    const std::vector<UsageFactor>& usage_factors() const { return m_usage_factors; }

    // The latest record of each node, account or QOS of a cluster, by subject_of().
    std::map<std::string, Record> latest(const std::string& cluster, RecordKind kind) const;

    const std::vector<std::string>& accounts() const { return m_accounts; }

    // Whether `account` was `ancestor` or lay below it at that time. Before its first record, an account has
    // the parent of that.
    bool is_within(const std::string& cluster, std::string account, std::string_view ancestor,
                   Time time = k_max_time) const;
    // The account and those above it, without root. With no cluster, as on the first that has the account.
    std::vector<std::string> lineage(std::string cluster, const std::string& account,
                                     Time time = k_max_time) const;
    // The ascending times at which an account got another parent.
    const std::vector<Time>& moves() const { return m_moves; }
    // The first parent of each account, and each move.
    std::vector<Record> account_history() const;
    // As is_within() today, for each cluster that has the account.
    bool is_within_on_all_clusters(const std::string& account, std::string_view ancestor) const;

    // The one type that the ledger has ever seen on these nodes. Empty if there is none, or several.
    std::string only_type_on(const std::string& cluster, const std::vector<std::string>& nodes) const;

    // For a viewer who may not see them. The hidden accounts still have their places in the tree.
    void hide_nodes();
    void hide_accounts(const std::function<bool(const std::string&)>& is_hidden);

private:
    using Place = std::pair<std::string, std::string>;  // a cluster, and an account or a node of it

    const std::string* parent_of(const Place& account, Time time) const;

    std::vector<Record> m_records;
    std::vector<Installed> m_installed;
    std::vector<std::string> m_accounts;
    std::map<Place, std::vector<std::pair<Time, std::string>>> m_parents;  // in order of time
    std::set<std::string> m_clusters_with_accounts;
    std::vector<Time> m_moves;
    std::vector<UsageFactor> m_usage_factors;
    std::map<Place, std::set<std::string>> m_types;
};

}  // namespace gpu_report
