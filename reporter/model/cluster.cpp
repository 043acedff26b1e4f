#include "reporter/model/cluster.h"

#include <algorithm>
#include <array>

#include "reporter/model/run.h"

namespace gpu_report {

Window Reservation::window_at(Time time, Time shown) const {
    Seconds shift = has_flag("TIME_FLOAT") ? time - shown : 0;
    // Slurm moves a repeating one on only after it has ended. Which days are weekdays depends on the
    // controller's time zone, so all count.
    const Seconds period = has_flag("HOURLY")                                                ? k_hour
                           : has_flag("DAILY") || has_flag("WEEKDAY") || has_flag("WEEKEND") ? k_day
                           : has_flag("WEEKLY")                                              ? 7 * k_day
                                                                                             : 0;
    if (period > 0 && during.to + shift <= time) {
        shift = ((time - during.to) / period + 1) * period;
    }
    return {during.from + shift, during.to + shift};
}

const Reservation* Cluster::find_reservation(std::string_view reservation) const {
    const auto found = std::ranges::find(reservations, reservation, &Reservation::name);
    return found == reservations.end() ? nullptr : &*found;
}

const Partition* Cluster::find_partition(std::string_view partition) const {
    const auto found = std::ranges::find(partitions, partition, &Partition::name);
    return found == partitions.end() ? nullptr : &*found;
}

bool Cluster::goes_by_associations() const {
    const auto has_lists = [](const Partition& partition) {
        return !partition.allow_accounts.empty() || !partition.deny_accounts.empty() ||
               !partition.allow_qos.empty() || !partition.deny_qos.empty();
    };
    return config.has_database &&
           (config.enforces_accounts || config.enforces_qos || config.enforces_limits ||
            config.preempts_by_qos || std::ranges::any_of(partitions, has_lists));
}

Message hidden_nodes_text(const Cluster& cluster) {
    return "any_gpus_on_left_out"_msg(cluster.hidden_nodes);
}

double ResourceRequest::gpu_count() const {
    double count = 0;
    for (const GpuAmount& amount : gpus) {
        count += amount.count;
    }
    return count;
}

const Job* find_job(const std::vector<Job>& jobs, JobId id) {
    const auto job = std::ranges::lower_bound(jobs, id, {}, [](const Job& j) { return j.info.id; });
    return job != jobs.end() && job->info.id == id ? &*job : nullptr;
}

std::string Job::label() const {
    return (is_process ? "pid " : "") + display_id(info);
}

}  // namespace gpu_report
