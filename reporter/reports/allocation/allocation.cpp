#include "reporter/reports/allocation/allocation.h"

#include <algorithm>
#include <set>

#include "reporter/model/tariff.h"
#include "reporter/reports/limits/limit_text.h"
#include "reporter/reports/names.h"
#include "reporter/reports/render/numbers.h"
#include "reporter/util/calendar.h"

namespace gpu_report {
namespace {

std::optional<double> in_hours(std::optional<double> minutes) {
    return minutes ? std::optional(*minutes / 60) : std::nullopt;
}

void take(const Limit& limit, GpuAllowance& row) {
    switch (limit.kind) {
    case LimitKind::minutes:
        row.limit_hours = limit.most / 60;
        row.used_hours = in_hours(limit.used_minutes());
        row.committed_hours = in_hours(limit.committed_minutes());
        row.never_decays = limit.never_decays;
        break;
    case LimitKind::running_minutes:
        row.most_committed_hours = limit.most / 60;
        row.committed_hours = in_hours(limit.committed_minutes());
        break;
    case LimitKind::minutes_per_job:
        row.most_hours_a_job = limit.most / 60;
        break;
    case LimitKind::per_job:
        row.most_gpus_a_job = limit.most;
        break;
    case LimitKind::per_node:
        row.most_gpus_a_node = limit.most;
        break;
    default:
        row.most_gpus = limit.most;
        row.held_gpus = limit.held();
    }
}

// Each way in which the association can submit a GPU job.
std::vector<JobOwner> owners_for(const Association& association, const Cluster& cluster) {
    std::vector<JobOwner> owners;
    for (const Partition& partition : cluster.partitions) {
        const bool has_gpus =
            std::ranges::any_of(cluster.nodes, [&](const Node& node) { return node.is_in(partition.name); });
        const bool admits_account =
            is_selected(partition.allow_accounts, association.account) ||
            any_among(cluster.limits.value().lineage(association.account), partition.allow_accounts);
        if (!has_gpus || !admits_account || is_among(partition.deny_accounts, association.account) ||
            (!association.partition.empty() && association.partition != partition.name)) {
            continue;
        }
        for (const std::string& qos :
             association.qos.empty() ? std::vector<std::string>(1) : association.qos) {
            if (is_selected(partition.allow_qos, qos) && !is_among(partition.deny_qos, qos)) {
                owners.push_back({association.user, association.account, qos, &partition});
            }
        }
    }
    return owners;
}

GpuAllowance row_for(const Limit& limit, const JobOwner& owner, const Cluster& cluster) {
    constexpr size_t k_type_start = std::string_view("gres/gpu:").size();
    const bool is_qos = limit.holder == Limit::qos;
    return {cluster.name,
            !is_qos                                ? limit.name
            : limit.kind == LimitKind::per_account ? owner.account
                                                   : "",
            is_qos ? limit.name : "",
            limit.holder == Limit::user || limit.kind == LimitKind::per_user ? owner.user : "",
            limit.resource.substr(std::min(k_type_start, limit.resource.size()))};
}

auto key_of(const GpuAllowance& row) {
    return std::tie(row.qos, row.account, row.user, row.type);
}

void note_once(AllocationReport& report, std::string sentence) {
    if (std::ranges::count(report.notes, sentence) == 0) {
        report.notes.push_back(std::move(sentence));
    }
}

void add_limits_of(const JobOwner& owner, LimitIndex& index, std::vector<GpuAllowance>& rows,
                   AllocationReport& report) {
    for (const Limit& limit : index.limits_of(owner)) {
        if (limit.kind == LimitKind::minutes && !limit.resource.starts_with("gres/gpu")) {
            const auto used = limit.used_minutes();
            note_once(report, "Besides, " + limit_text(limit, owner.user) +
                                  (used ? ", with " + format_amount(*used / 60) + " used." : "."));
        }
        if (!limit.resource.starts_with("gres/gpu") || limit.kind == LimitKind::least_per_job ||
            (limit.kind == LimitKind::per_user && owner.user.empty())) {
            continue;
        }
        const GpuAllowance blank = row_for(limit, owner, index.cluster());
        const auto known = std::ranges::find(rows, key_of(blank), key_of);
        take(limit, known != rows.end() ? *known : rows.emplace_back(blank));
    }
}

void note_decay(const SlurmConfig& config, AllocationReport& report) {
    if (config.usage_half_life > 0) {
        note_once(report, "Slurm counts hours with each QOS's UsageFactor, and halves those used every " +
                              format_duration(config.usage_half_life) + ".");
    }
    if (!config.usage_reset.empty()) {
        note_once(report, "Slurm sets the hours used back to 0 (" + config.usage_reset + ").");
    }
}

}  // namespace

std::optional<double> GpuAllowance::left_hours() const {
    return limit_hours && used_hours && committed_hours
               ? std::optional(left_of(*limit_hours, *used_hours, *committed_hours))
               : std::nullopt;
}

std::optional<double> GpuAllowance::left_gpus() const {
    return most_gpus && held_gpus ? std::optional(std::max(*most_gpus - *held_gpus, 0.0)) : std::nullopt;
}

void find_allocations(const Cluster& cluster, const std::string& user,
                      const std::vector<std::string>& accounts, AllocationReport& report) {
    const Limits& limits = cluster.limits.value();
    LimitIndex index(cluster);
    std::vector<GpuAllowance> rows;
    std::map<std::string, std::optional<double>> fair_shares;
    for (const Association& association : limits.associations) {
        if (association.user != user || !is_selected(accounts, association.account)) {
            continue;
        }
        fair_shares.try_emplace(association.account, association.fair_share);
        std::ranges::move(limits.lineage(association.account), std::back_inserter(report.accounts));
        for (const JobOwner& owner : owners_for(association, cluster)) {
            add_limits_of(owner, index, rows, report);
        }
    }
    for (const auto& [account, fair_share] : fair_shares) {
        const auto is_its = [&name = account](const GpuAllowance& row) {
            return row.account == name && row.qos.empty();
        };
        if (std::ranges::none_of(rows, is_its)) {
            rows.push_back({cluster.name, account, "", "", ""});
        }
        for (GpuAllowance& row : rows) {
            row.fair_share = is_its(row) ? fair_share : row.fair_share;
        }
    }
    std::ranges::sort(rows, {}, [](const GpuAllowance& row) {
        return std::tuple(!row.limit_hours, !row.most_gpus, key_of(row));
    });
    if (std::ranges::any_of(rows,
                            [](const GpuAllowance& row) { return row.limit_hours && !row.never_decays; })) {
        note_decay(cluster.config, report);
    }
    if (!cluster.config.enforces_limits) {
        note_once(report, "Slurm enforces no limits on " + cluster.name + " (AccountingStorageEnforce).");
    }
    std::ranges::move(rows, std::back_inserter(report.rows));
}

}  // namespace gpu_report
