#include "reporter/model/site.h"

#include <algorithm>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {

Record account_record(const std::string& cluster, const std::string& account, const std::string& parent,
                      Time time) {
    Record record;
    record.kind = RecordKind::account;
    record.source = RecordSource::sacct;
    record.time = time;
    record.job.cluster = cluster;
    record.job.account = account;
    record.parent_account = parent;
    return record;
}

const std::string& subject_of(const Record& record) {
    return record.kind == RecordKind::account ? record.job.account
           : record.kind == RecordKind::qos   ? record.job.qos
                                              : record.node;
}

Site::Site(std::vector<Record> records) : m_records(std::move(records)) {
    if (!std::ranges::is_sorted(m_records, {}, &Record::time)) {
        std::ranges::stable_sort(m_records, {}, &Record::time);
    }
    std::map<std::pair<std::string, std::string>, std::vector<size_t>> current;
    for (const Record& record : m_records) {
        const std::string& cluster = record.job.cluster;
        if (record.kind == RecordKind::account) {
            auto& parents = m_parents[{cluster, record.job.account}];
            if (parents.empty() || parents.back().second != record.parent_account) {
                if (!parents.empty() && (m_moves.empty() || m_moves.back() != record.time)) {
                    m_moves.push_back(record.time);
                }
                parents.emplace_back(record.time, record.parent_account);
            }
        } else if (record.kind == RecordKind::qos) {
            m_usage_factors.push_back({cluster, record.job.qos, record.time, record.usage_factor});
        } else if (record.kind == RecordKind::devices) {
            for (const HeldGpu& gpu : record.gpus) {
                m_types[{cluster, record.node}].insert(gpu.type);
            }
        } else if (record.kind == RecordKind::node) {
            std::vector<size_t>& entries = current[{cluster, record.node}];
            for (const size_t entry : std::exchange(entries, {})) {
                m_installed[entry].during.to = record.time;
            }
            for (const GpuAmount& gpus : record.installed) {
                m_types[{cluster, record.node}].insert(gpus.type);
                entries.push_back(m_installed.size());
                m_installed.push_back({cluster,
                                       record.node,
                                       gpus,
                                       {record.time, k_max_time},
                                       record.source == RecordSource::sacct});
            }
        }
    }
    for (const auto& [key, parent] : m_parents) {
        m_clusters_with_accounts.insert(key.first);
        m_accounts.push_back(key.second);
    }
}

std::map<std::string, Record> Site::latest(const std::string& cluster, RecordKind kind) const {
    std::map<std::string, Record> by_name;
    for (const Record& record : m_records) {
        if (record.kind == kind && record.job.cluster == cluster) {
            by_name[subject_of(record)] = record;
        }
    }
    return by_name;
}

const std::string* Site::parent_of(const Place& account, Time time) const {
    const auto entry = m_parents.find(account);
    if (entry == m_parents.end()) {
        return nullptr;
    }
    const auto& parents = entry->second;
    const auto later = std::ranges::upper_bound(parents, time, {}, &std::pair<Time, std::string>::first);
    return &(later == parents.begin() ? later : later - 1)->second;
}

bool Site::is_within(const std::string& cluster, std::string account, std::string_view ancestor,
                     Time time) const {
    // Bounded, because records from different times could form a loop.
    for (size_t steps = 0; steps <= m_parents.size() && !account.empty(); ++steps) {
        if (equals_ignoring_case(account, ancestor)) {
            return true;
        }
        const std::string* parent = parent_of({cluster, account}, time);
        account = parent == nullptr ? "" : *parent;
    }
    return false;
}

std::vector<std::string> Site::lineage(std::string cluster, const std::string& account, Time time) const {
    for (auto name = m_clusters_with_accounts.begin();
         cluster.empty() && name != m_clusters_with_accounts.end(); ++name) {
        cluster = m_parents.contains({*name, account}) ? *name : "";
    }
    std::vector<std::string> line{account};
    for (;;) {
        const std::string* parent = parent_of({cluster, line.back()}, time);
        if (parent == nullptr || parent->empty() || *parent == "root" ||
            std::ranges::count(line, *parent) > 0) {
            return line;
        }
        line.push_back(*parent);
    }
}

std::vector<Record> Site::account_history() const {
    std::vector<Record> records;
    for (const auto& [place, parents] : m_parents) {
        for (const auto& [time, parent] : parents) {
            records.push_back(account_record(place.first, place.second, parent, time));
        }
    }
    return records;
}

bool Site::is_within_on_all_clusters(const std::string& account, std::string_view ancestor) const {
    bool is_known = equals_ignoring_case(account, ancestor);
    for (const std::string& cluster : m_clusters_with_accounts) {
        for (const std::string& name : {account, to_lower(account)}) {
            if (m_parents.contains({cluster, name})) {
                if (!is_within(cluster, name, ancestor)) {
                    return false;
                }
                is_known = true;
            }
        }
    }
    return is_known;
}

std::string Site::only_type_on(const std::string& cluster, const std::vector<std::string>& nodes) const {
    std::set<std::string> types;
    for (const std::string& node : nodes) {
        const auto known = m_types.find({cluster, node});
        if (known == m_types.end()) {
            return {};
        }
        types.insert(known->second.begin(), known->second.end());
    }
    return types.size() == 1 ? *types.begin() : "";
}

void Site::hide_nodes() {
    m_records.clear();
    m_installed.clear();
    m_types.clear();
}

void Site::hide_accounts(const std::function<bool(const std::string&)>& is_hidden) {
    m_records.clear();
    std::erase_if(m_accounts, is_hidden);
}

}  // namespace gpu_report
