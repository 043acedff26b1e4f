#include "reporter/model/site.h"

#include <algorithm>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {

Site::Site(std::vector<Record> records) : m_records(std::move(records)) {
    std::ranges::stable_sort(m_records, {}, &Record::time);
    std::map<std::pair<std::string, std::string>, std::vector<size_t>> current;
    for (const Record& record : m_records) {
        const std::string& cluster = record.job.cluster;
        if (record.kind == RecordKind::account) {
            m_parents[{cluster, record.job.account}] = record.parent_account;
        } else if (record.kind == RecordKind::node) {
            std::vector<size_t>& entries = current[{cluster, record.node}];
            for (const size_t entry : std::exchange(entries, {})) {
                m_installed[entry].during.to = record.time;
            }
            for (const GpuAmount& gpus : record.installed) {
                entries.push_back(m_installed.size());
                m_installed.push_back({cluster, record.node, gpus, {record.time, k_max_time}});
            }
        }
    }
    for (const auto& [key, parent] : m_parents) {
        m_accounts.push_back(key.second);
    }
}

std::map<std::string, Record> Site::latest(const std::string& cluster, RecordKind kind) const {
    std::map<std::string, Record> by_name;
    for (const Record& record : m_records) {
        if (record.kind == kind && record.job.cluster == cluster) {
            by_name[kind == RecordKind::node ? record.node : record.job.account] = record;
        }
    }
    return by_name;
}

bool Site::is_within(const std::string& cluster, std::string account, std::string_view ancestor) const {
    // Bounded, because records from different times could form a loop.
    for (size_t steps = 0; steps <= m_parents.size() && !account.empty(); ++steps) {
        if (equals_ignoring_case(account, ancestor)) {
            return true;
        }
        const auto parent = m_parents.find({cluster, account});
        account = parent == m_parents.end() ? "" : parent->second;
    }
    return false;
}

std::vector<std::string> Site::lineage(std::string cluster, const std::string& account) const {
    for (auto entry = m_parents.begin(); cluster.empty() && entry != m_parents.end(); ++entry) {
        cluster = entry->first.second == account ? entry->first.first : "";
    }
    std::vector<std::string> line{account};
    for (;;) {
        const auto parent = m_parents.find({cluster, line.back()});
        if (parent == m_parents.end() || parent->second.empty() || parent->second == "root" ||
            std::ranges::count(line, parent->second) > 0) {
            return line;
        }
        line.push_back(parent->second);
    }
}

bool Site::is_within_on_all_clusters(const std::string& account, std::string_view ancestor) const {
    bool is_known = equals_ignoring_case(account, ancestor);
    for (const auto& [key, parent] : m_parents) {
        if (equals_ignoring_case(key.second, account)) {
            if (!is_within(key.first, key.second, ancestor)) {
                return false;
            }
            is_known = true;
        }
    }
    return is_known;
}

void Site::hide_nodes() {
    m_records.clear();
    m_installed.clear();
}

void Site::hide_accounts(const std::function<bool(const std::string&)>& is_hidden) {
    m_records.clear();
    std::erase_if(m_accounts, is_hidden);
}

}  // namespace gpu_report
