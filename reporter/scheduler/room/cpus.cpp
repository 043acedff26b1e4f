#include "reporter/scheduler/room/cpus.h"

#include <algorithm>
#include <set>

namespace gpu_report {
namespace {

struct ReservedCores {
    std::set<int> known;
    int64_t cpus = 0;
    int64_t idle_cpus = 0;   // as far as we know the jobs' cores
    bool is_certain = true;  // else we have only their number
};

ReservedCores cores_of(const std::vector<const Reservation*>& reservations, const Load& load) {
    const Node& node = *load.node;
    ReservedCores cores;
    int64_t busy_cpus = 0;
    for (const Reservation* reservation : reservations) {
        if (const auto listed = reservation->cores.find(node.name); listed != reservation->cores.end()) {
            cores.known.insert(listed->second.begin(), listed->second.end());
        } else {
            cores.cpus += reservation->nodes.at(node.name) * node.cpus_per_core;
            for (const Tenant& tenant : load.tenants) {
                busy_cpus += tenant.job->reservation == reservation->name ? tenant.cpus : 0;
            }
            cores.is_certain = false;
        }
    }
    cores.cpus += std::ssize(cores.known) * node.cpus_per_core;
    const auto in_use = std::ranges::count_if(cores.known, [&](int core) { return load.jobs_on(core) > 0; });
    cores.idle_cpus = std::max<int64_t>(cores.cpus - busy_cpus - in_use * node.cpus_per_core, 0);
    return cores;
}

void narrow(CpusLeft& left, int64_t at_least, int64_t at_most, CpuSetting setting) {
    left.setting = at_least < left.at_least ? setting : left.setting;
    left.at_least = std::clamp<int64_t>(at_least, 0, left.at_least);
    left.at_most = std::clamp<int64_t>(at_most, 0, left.at_most);
}

int64_t cpus_of(const Partition& partition, const Load& load) {
    int64_t cpus = 0;
    for (const Tenant& tenant : load.tenants) {
        cpus += tenant.job->info.partition == partition.name ? tenant.cpus : 0;
    }
    return cpus;
}

// Slurm takes up to the limit from each socket on which the partition has not yet reached it.
template <typename IsOpen>
int64_t cpus_by_socket(const Load& load, const Partition& partition, int64_t limit, const IsOpen& is_open) {
    const Node& node = *load.node;
    int64_t cpus = 0;
    for (int socket = 0, core = 0; socket < node.sockets; ++socket) {
        int64_t idle = 0;
        int64_t own = 0;
        for (int i = 0; i < node.cores_per_socket; ++i, ++core) {
            idle += is_open(core) && load.jobs_on(core) == 0 ? 1 : 0;
            own += load.jobs_on(core, &partition);
        }
        cpus += own * node.cpus_per_core >= limit ? 0 : std::min(idle, limit / node.cpus_per_core);
    }
    return cpus * node.cpus_per_core;
}

// A partition that forces sharing has a row of all the cores for each job that a core may have, and a job
// must fit into one row. Its limits count for each row, with its jobs on cores that are closed to this one.
void add_shared_cores(CpusLeft& left, const Load& load, const Partition& partition,
                      const ReservedCores& cores, bool is_inside, const SlurmConfig& config) {
    const Node& node = *load.node;
    const int64_t rows = std::max<int64_t>(partition.jobs_per_core, 1);
    const int64_t open_cpus = is_inside ? cores.cpus : node.cpus - cores.cpus;
    const int64_t limit = partition.max_cpus_per_node.value_or(node.cpus);
    const int64_t row =
        std::min({open_cpus, limit, partition.max_cpus_per_socket.value_or(open_cpus) * node.sockets});
    const auto own_jobs = std::ranges::count_if(
        load.tenants, [&](const Tenant& tenant) { return tenant.job->info.partition == partition.name; });
    const int64_t own = cpus_of(partition, load);
    const int64_t in_emptiest_row = own_jobs < rows ? 0 : own / rows;
    int64_t in_every_row = 0;
    int64_t in_closed = cores.is_certain && (cores.cpus == 0 || load.unplaced_cpus == 0) ? 0 : own;
    for (int core = 0; core < node.sockets * node.cores_per_socket; ++core) {
        const int64_t jobs = load.jobs_on(core, &partition);
        in_every_row += jobs >= rows ? node.cpus_per_core : 0;
        in_closed += jobs > 0 && cores.known.contains(core) != is_inside ? node.cpus_per_core : 0;
    }
    // With time slices or preemption, a job on cores that are in use may be suspended, or be refused them.
    const bool is_plain = !load.has_unseen_jobs && !config.has_time_slices &&
                          (!config.preempts || own_jobs == std::ssize(load.tenants)) &&
                          (!partition.max_cpus_per_socket || in_emptiest_row + in_closed == 0);
    const int64_t certain = std::min(row, limit - in_closed) - in_emptiest_row;
    left.at_least = std::max(left.at_least, is_plain ? certain : 0);
    left.at_most =
        std::max({left.at_most, left.at_least, std::min(row, std::min(limit, node.cpus) - in_every_row)});
    left.setting = CpuSetting::sharing;
}

}  // namespace

Message cpu_setting_text(CpuSetting setting) {
    return setting == CpuSetting::reserved_cores   ? "reserved_cores"_msg
           : setting == CpuSetting::max_per_node   ? verbatim("MaxCPUsPerNode")
           : setting == CpuSetting::max_per_socket ? verbatim("MaxCPUsPerSocket")
           : setting == CpuSetting::sharing        ? verbatim("OverSubscribe")
                                                   : Message();
}

CpusLeft cpus_left(const Load& load, const Partition& partition, const Reserved& reserved,
                   const SlurmConfig& config) {
    const Node& node = *load.node;
    CpusLeft left{load.idle_cpus, load.idle_cpus};
    const bool is_inside = reserved.own != nullptr;
    const ReservedCores cores = cores_of(is_inside ? std::vector{reserved.own} : reserved.parts, load);
    const int64_t unplaced =
        cores.is_certain ? load.unplaced_cpus : node.cpus - load.idle_cpus - (cores.cpus - cores.idle_cpus);
    if (is_inside) {
        narrow(left, cores.idle_cpus - unplaced, cores.idle_cpus, CpuSetting::reserved_cores);
    } else if (cores.cpus > 0) {
        const int64_t outside = load.idle_cpus - cores.idle_cpus;
        narrow(left, outside, outside + unplaced, CpuSetting::reserved_cores);
    }
    const bool has_limit = partition.max_cpus_per_node || partition.max_cpus_per_socket;
    const int64_t own = has_limit ? cpus_of(partition, load) : 0;
    // Where a partition has no job, these releases can count every CPU that is taken against its limits.
    const bool may_count_all =
        has_limit && own == 0 && config.is_at_least("24.11.1") && !config.is_at_least("25.05.3");
    const int64_t may_count = may_count_all ? node.cpus - left.at_least : load.unseen_cpus;
    if (const auto limit = partition.max_cpus_per_node) {
        const int64_t seen = *limit - own;
        narrow(left, seen - may_count, node.partitions.size() == 1 ? seen - load.unseen_cpus : seen,
               CpuSetting::max_per_node);
    }
    if (const auto limit = partition.max_cpus_per_socket;
        limit && *limit < node.cpus && !partition.whole_nodes) {
        const int64_t seen = cpus_by_socket(
            load, partition, *limit, [&](int core) { return cores.known.contains(core) == is_inside; });
        // CPUs that we cannot place may have closed a socket each time that they reach the limit.
        const bool may_be_reached = own + may_count >= *limit;
        narrow(left,
               (load.unplaced_cpus > 0 || may_count_all) && may_be_reached ? 0 : seen - load.unplaced_cpus,
               seen, CpuSetting::max_per_socket);
    }
    if (partition.forces_sharing && load.is_in_use()) {
        add_shared_cores(left, load, partition, cores, is_inside, config);
    }
    return left;
}

}  // namespace gpu_report
