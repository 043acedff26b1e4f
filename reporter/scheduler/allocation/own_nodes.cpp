#include "reporter/scheduler/allocation/own_nodes.h"

#include <algorithm>
#include <functional>
#include <set>

#include "reporter/model/names.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

class Group {
public:
    Group(const Cluster& cluster, const std::vector<std::string>& accounts)
        : m_cluster(cluster), m_accounts(accounts) {}

    // A Unix group is taken for that of the account with its name, since listing its members can take
    // minutes.
    bool is_alone_in(const Partition& partition) const {
        const auto are_its_own = [&](const std::vector<std::string>& names) {
            return !names.empty() && std::ranges::all_of(names, std::bind_front(&Group::has, this));
        };
        return are_its_own(partition.allow_accounts) || are_its_own(partition.allow_groups) ||
               are_its_own(accounts_with_any(partition.allow_qos));
    }

private:
    bool has(const std::string& account) const {
        return is_among(m_accounts, account) ||
               (m_cluster.limits && any_among(m_cluster.limits->lineage(to_lower(account)), m_accounts));
    }

    // None if others may be hidden, or could use the QOS all the same.
    std::vector<std::string> accounts_with_any(const std::vector<std::string>& qos) const {
        std::vector<std::string> accounts;
        if (!qos.empty() && m_cluster.limits && !m_cluster.limits->is_partial &&
            m_cluster.config.enforces_qos) {
            for (const Association& association : m_cluster.limits->associations) {
                if (!association.user.empty() && association.user != "root" &&
                    any_among(association.qos, qos)) {
                    accounts.push_back(association.account);
                }
            }
        }
        return accounts;
    }

    const Cluster& m_cluster;
    const std::vector<std::string>& m_accounts;
};

}  // namespace

std::optional<OwnNodes> find_own_nodes(const Cluster& cluster, const std::vector<std::string>& accounts) {
    const Group group(cluster, accounts);
    OwnNodes own{cluster.name, {}, {}};
    std::set<std::string> names;
    for (const Partition& partition : cluster.partitions) {
        if (group.is_alone_in(partition)) {
            own.partitions.push_back(partition.name);
            std::ranges::move(hosts_in(partition.nodes), std::inserter(names, names.end()));
        }
    }
    for (const Node& node : cluster.nodes) {
        if (names.contains(node.name) && !node.gpus.empty()) {
            own.nodes.push_back(node.name);
        }
    }
    return own.nodes.empty() ? std::nullopt : std::optional(std::move(own));
}

}  // namespace gpu_report
