#include "reporter/scheduler/allocation/allocation.h"

#include <algorithm>
#include <numbers>
#include <set>

#include "reporter/model/names.h"
#include "reporter/model/tariff.h"
#include "reporter/scheduler/access/access.h"
#include "reporter/scheduler/limits/limit_text.h"
#include "reporter/util/calendar.h"
#include "reporter/util/number_text.h"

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
    case LimitKind::running_minutes_per_user:
    case LimitKind::running_minutes_per_account:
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
std::vector<JobOwner> owners_for(const Association& association, const AllocationFilter& filter,
                                 const Cluster& cluster) {
    const Caller caller{association.user, {}};
    const NodeFilter& place = filter.place;
    const NameSet nodes(place.nodes);
    const auto is_wanted = [&](const Gpu& gpu) { return place.wants_type(gpu.type); };
    std::vector<JobOwner> owners;
    for (const Partition& partition : cluster.partitions) {
        if ((!association.partition.empty() && association.partition != partition.name) ||
            !place.wants_partition(partition.name) ||
            std::ranges::none_of(cluster.nodes, [&](const Node& node) {
                return node.is_in(partition.name) && nodes.selects(node.name) &&
                       std::ranges::any_of(node.gpus, is_wanted);
            })) {
            continue;
        }
        for (Submission& job : submissions_with(caller, partition, association.account, "", cluster)) {
            job.is_accepted = true;
            if (is_selected(filter.qos, job.qos) && partition_refusal(job, cluster) == Refusal::none) {
                owners.push_back({association.user, association.account, job.qos, &partition});
            }
        }
    }
    return owners;
}

GpuAllowance row_for(const Limit& limit, const JobOwner& owner, const Cluster& cluster) {
    constexpr size_t k_type_start = std::string_view("gres/gpu:").size();
    const bool is_qos = limit.holder == Limit::qos;
    return {cluster.name,
            !is_qos                  ? limit.name
            : limit.is_per_account() ? owner.account
                                     : "",
            is_qos ? limit.name : "", limit.holder == Limit::user || limit.is_per_user() ? owner.user : "",
            limit.resource.substr(std::min(k_type_start, limit.resource.size()))};
}

auto key_of(const GpuAllowance& row) {
    return std::tie(row.qos, row.account, row.user, row.type);
}

void note_once(AllocationReport& report, Message note) {
    if (std::ranges::count(report.notes, note) == 0) {
        report.notes.push_back(std::move(note));
    }
}

void add_other_limit(const Limit& limit, const JobOwner& owner, const Cluster& cluster,
                     AllocationReport& report) {
    const GpuAllowance holder = row_for(limit, owner, cluster);
    const double unit = counts_minutes(limit.kind) || limit.kind == LimitKind::wall_time ? 60 : 1;
    std::optional<double> taken = counts_minutes(limit.kind) ? limit.committed_minutes() : limit.held();
    if (limit.kind == LimitKind::minutes) {
        taken = taken && limit.used_minutes() ? std::optional(*taken + limit.used_minutes().value())
                                              : std::nullopt;
    }
    const OtherLimit other{
        cluster.name,      holder.account,         holder.qos,
        holder.user,       limit.resource,         limit_text(limit, owner.user),
        limit.most / unit, limit.count != nullptr, taken ? std::optional(*taken / unit) : std::nullopt};
    if (std::ranges::count(report.other_limits, other) == 0) {
        report.other_limits.push_back(other);
    }
}

void add_limits_of(const JobOwner& owner, LimitIndex& index, std::vector<GpuAllowance>& rows,
                   AllocationReport& report) {
    for (const Limit& limit : index.limits_of(owner)) {
        if (limit.is_per_user() && owner.user.empty()) {
            continue;
        }
        if (!limit.resource.starts_with("gres/gpu") || limit.kind == LimitKind::least_per_job) {
            add_other_limit(limit, owner, index.cluster(), report);
            continue;
        }
        const GpuAllowance blank = row_for(limit, owner, index.cluster());
        const auto known = std::ranges::find(rows, key_of(blank), key_of);
        take(limit, known != rows.end() ? *known : rows.emplace_back(blank));
    }
}

void note_decay(const SlurmConfig& config, AllocationReport& report) {
    if (config.usage_half_life > 0) {
        note_once(report, "slurm_counts_hours_with_each"_msg(format_duration(config.usage_half_life)));
    }
    if (!config.usage_reset.empty()) {
        note_once(report, "slurm_sets_hours_used_back"_msg(config.usage_reset));
    }
}

}  // namespace

std::optional<double> OtherLimit::left() const {
    return used ? std::optional(std::max(most - *used, 0.0)) : std::nullopt;
}

std::optional<double> GpuAllowance::left_hours() const {
    return limit_hours && used_hours && committed_hours
               ? std::optional(left_of(*limit_hours, *used_hours, *committed_hours))
               : std::nullopt;
}

std::optional<double> GpuAllowance::left_gpus() const {
    return most_gpus && held_gpus ? std::optional(std::max(*most_gpus - *held_gpus, 0.0)) : std::nullopt;
}

std::optional<double> lasting_rate_of(const GpuAllowance& row, const SlurmConfig& config, Window rest,
                                      const TimeZone& zone) {
    if (!row.limit_hours || !row.used_hours) {
        return std::nullopt;
    }
    if (!row.never_decays && config.usage_half_life > 0) {
        return *row.limit_hours * std::numbers::ln2 * k_day / static_cast<double>(config.usage_half_life);
    }
    for (const auto& [name, unit] : {std::pair("daily", CalendarUnit::day),
                                     {"weekly", CalendarUnit::week},
                                     {"monthly", CalendarUnit::month},
                                     {"quarterly", CalendarUnit::quarter},
                                     {"yearly", CalendarUnit::year}}) {
        if (!row.never_decays && config.usage_reset == name) {
            // Slurm's week begins on Sunday, a day before ours.
            const Seconds shift = unit == CalendarUnit::week ? k_day : 0;
            rest.to = unit_around(unit, rest.from + shift, zone).to - shift;
        }
    }
    return rest.length() > 0 ? std::optional(std::max(*row.limit_hours - *row.used_hours, 0.0) * k_day /
                                             static_cast<double>(rest.length()))
                             : std::nullopt;
}

void find_allocations(const Cluster& cluster, const std::string& user, const AllocationFilter& filter,
                      AllocationReport& report) {
    const Limits& limits = cluster.limits.value();
    LimitIndex index(cluster);
    std::vector<GpuAllowance> rows;
    std::map<std::string, std::optional<double>> fair_shares;
    for (const Association& association : limits.associations) {
        if (association.user != user || !is_selected(filter.accounts, association.account)) {
            continue;
        }
        const std::vector<JobOwner> owners = owners_for(association, filter, cluster);
        // An account with which no such job can run must not look as if it had no limit.
        if (owners.empty() && filter.is_of_some_jobs()) {
            continue;
        }
        fair_shares.try_emplace(association.account, association.fair_share);
        std::ranges::move(limits.lineage(association.account), std::back_inserter(report.accounts));
        for (const JobOwner& owner : owners) {
            add_limits_of(owner, index, rows, report);
        }
    }
    std::erase_if(rows, [&](const GpuAllowance& row) {
        return !row.type.empty() && !filter.place.wants_type(row.type);
    });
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
        note_once(report, "slurm_enforces_no_limits_on"_msg(cluster.name));
    }
    std::ranges::move(rows, std::back_inserter(report.rows));
}

}  // namespace gpu_report
