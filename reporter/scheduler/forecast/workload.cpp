#include "reporter/scheduler/forecast/workload.h"

#include <algorithm>
#include <cmath>

#include "reporter/scheduler/limits/limit_check.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_tasks = 50'000;

int small(double number) {
    return static_cast<int>(std::min(std::ceil(number), 1e6));
}

// The jobs that must end first. Nothing for a dependency on anything else.
std::optional<std::vector<JobId>> jobs_awaited(std::string_view dependency) {
    std::vector<JobId> ids;
    for (const std::string_view part : split_list(dependency)) {
        const auto words = split(part.substr(0, part.find('(')), ":");
        const auto id =
            words.size() == 2 ? parse_number<JobId>(words[1].substr(0, words[1].find("_*"))) : std::nullopt;
        if (!id || (words[0] != "afterok" && words[0] != "afterany") ||
            part.find('?') != std::string_view::npos) {
            return std::nullopt;
        }
        ids.push_back(*id);
    }
    return ids;
}

class WorkloadBuilder {
public:
    WorkloadBuilder(const Queue& queue, LimitIndex& limits)
        : m_queue(queue), m_cluster(queue.cluster()), m_limits(limits) {
        m_workload.cluster = &m_cluster;
    }

    Workload build(size_t length) {
        std::map<std::pair<std::vector<std::string>, std::vector<int>>, size_t> groups;
        for (const Node& node : m_cluster.nodes) {
            Workload::Machine& machine = add_machine(node);
            machine.group = groups.try_emplace({node.partitions, machine.types}, groups.size()).first->second;
        }
        m_workload.tasks.reserve(length + m_cluster.nodes.size() * 4);
        for (const QueuedJob& entry : std::span(m_queue.jobs()).first(length)) {
            const size_t first = m_workload.tasks.size();
            add_pending(entry);
            m_workload.task_at.push_back(m_workload.tasks.size() > first ? std::optional(first)
                                                                         : std::nullopt);
        }
        m_workload.pending = m_workload.tasks.size();
        add_running_jobs();
        m_workload.batches = m_batches.size();
        add_dependencies();
        mark_groups(groups.size());
        return std::move(m_workload);
    }

private:
    int type_number(std::string_view type) {
        return m_types.try_emplace(type, static_cast<int>(m_types.size())).first->second;
    }

    Workload::Machine& add_machine(const Node& node) {
        m_places[node.name] = m_workload.machines.size();
        Workload::Machine& machine = m_workload.machines.emplace_back();
        const bool counts_memory = m_cluster.config.allocates_memory;
        machine.all = {{},
                       small(static_cast<double>(node.gpus.size())),
                       small(static_cast<double>(node.cpus)),
                       counts_memory ? node.memory_mib : 0};
        machine.idle = {
            {}, 0, small(static_cast<double>(node.cpus_free())), counts_memory ? node.memory_free_mib() : 0};
        for (const Gpu& gpu : node.gpus) {
            const int type = type_number(gpu.type);
            if (std::ranges::count(machine.types, type) == 0) {
                machine.types.push_back(type);
            }
            const int idle = gpu.use == GpuUse::idle ? 1 : 0;
            ++machine.all.gpus.at(machine.slot_of(type));
            machine.idle.gpus.at(machine.slot_of(type)) += idle;
            machine.idle.all_gpus += idle;
        }
        machine.cpus_per_core = std::max(small(static_cast<double>(node.cpus_per_core)), 1);
        machine.is_up = node.state.condition <= NodeState::Condition::maintenance;
        for (const Reservation& reservation : m_cluster.reservations) {
            if (const auto cores = reservation.nodes.find(node.name);
                cores != reservation.nodes.end() && cores->second == 0) {
                machine.reservations.push_back(&reservation);
            }
        }
        return machine;
    }

    Workload::Task task_of(const Job& job, int64_t nodes) {
        const auto count = static_cast<double>(nodes);
        Workload::Task task{&job};
        task.run_time = m_cluster.history.run_time_of(job.info.user, job.time_limit,
                                                      job.eligible.value_or(m_cluster.time));
        task.batch =
            m_batches.try_emplace({task.run_time.shares, job.info.user}, m_batches.size()).first->second;
        task.limit = std::min(job.time_limit.value_or(k_no_real_limit), k_no_real_limit);
        task.gpus = small(job.request.gpu_count() / count);
        task.cpus = small(static_cast<double>(job.allocation.cpus.value_or(1)) / count);
        task.memory_mib =
            m_cluster.config.allocates_memory ? job.allocation.memory_mib.value_or(0) / nodes : 0;
        task.nodes = static_cast<size_t>(nodes);
        return task;
    }

    // False if a limit keeps the job back whose end the queue does not tell.
    bool add_shares(const QueuedJob& entry, Workload::Task& task) {
        const Job& job = *entry.job;
        bool is_explained = false;
        if (m_cluster.limits && !m_limits.limits_of(entry.owner()).empty()) {
            const LimitRequest request = entry.limit_request();
            for (const Breach& breach : find_breaches(request, m_limits)) {
                // Which nodes jobs share is not played through.
                const Job* last = breach.limit->resource == "node" ? breach.lasts_until() : nullptr;
                if (!breach.is_temporary || counts_minutes(breach.limit->kind) ||
                    (breach.limit->resource == "node" && last == nullptr)) {
                    return false;
                }
                task.not_before = std::max(task.not_before, last != nullptr ? last->end.value_or(0) : 0);
                is_explained = true;
            }
            for (const Limit& limit : m_limits.limits_of(request.owner)) {
                if (const double amount = amount_of(request.in_all, limit.resource);
                    counts_holdings(limit.kind) && amount > 0 && limit.resource != "node") {
                    const double room = limit.most - amount_of(limit.count->held, limit.resource);
                    task.shares.push_back(
                        {cap_for(m_caps, std::pair(limit.count, limit.resource), room), amount});
                }
            }
        }
        if (entry.reason->kind == WaitReason::limit && !is_explained && task.shares.empty()) {
            return false;
        }
        if (const auto most = job.request.most_tasks_running) {
            task.shares.push_back({cap_for(m_throttles, job.array(), static_cast<double>(*most)), 1});
        }
        return true;
    }

    template <typename Key>
    size_t cap_for(std::map<Key, size_t>& caps, const Key& key, double room) {
        const auto [entry, is_new] = caps.try_emplace(key, m_workload.room_under_caps.size());
        if (is_new) {
            m_workload.room_under_caps.push_back(room);
        }
        return entry->second;
    }

    void add_pending(const QueuedJob& entry) {
        const Job& job = *entry.job;
        if (entry.reason->kind >= WaitReason::blocked || job.gpus_wanted <= 0 || job.info.het ||
            std::ssize(entry.candidates->node_list) < entry.candidates->nodes_needed) {
            return;
        }
        Workload::Task task = task_of(job, entry.candidates->nodes_needed);
        task.candidates = entry.candidates;
        task.type = entry.candidates->type.empty() ? -1 : type_number(entry.candidates->type);
        task.takes_whole_nodes = entry.candidates->whole_node_gpus > 0;
        task.not_before = job.eligible.value_or(0);
        if (const Reservation* own = m_cluster.find_reservation(job.reservation)) {
            task.reservation = own;
            task.not_before = std::max(task.not_before, own->window_at(m_cluster.time, m_cluster.time).from);
        }
        if (m_workload.tasks.size() < k_most_tasks && add_shares(entry, task)) {
            m_workload.tasks.insert(m_workload.tasks.end(),
                                    std::min(static_cast<size_t>(job.request.tasks), k_most_tasks), task);
        }
    }

    // Slurm tells only a job's totals, so each node gets an even part, of what is in use there.
    void place(Workload::Task& task, size_t node, Workload::Amounts& unclaimed) {
        const Workload::Machine& machine = m_workload.machines[node];
        Workload::Amounts part{
            {}, 0, std::min(task.cpus, unclaimed.cpus), std::min(task.memory_mib, unclaimed.memory_mib)};
        const auto take_from = [&](size_t slot) {
            const int taken =
                std::min(task.gpus - part.all_gpus, unclaimed.gpus.at(slot) - part.gpus.at(slot));
            part.gpus.at(slot) += taken;
            part.all_gpus += taken;
        };
        for (const GpuAmount& amount : task.job->request.gpus) {
            take_from(machine.slot_of(type_number(amount.type)));
        }
        for (size_t slot = 0; slot < part.gpus.size(); ++slot) {
            take_from(slot);
        }
        unclaimed.add(part, -1);
        task.held.emplace_back(node, part);
    }

    void add_running_jobs() {
        std::vector<Workload::Amounts> unclaimed;
        for (const Workload::Machine& machine : m_workload.machines) {
            unclaimed.emplace_back(machine.all).add(machine.idle, -1);
        }
        std::unordered_map<const Job*, size_t> tasks;
        for (const Job& job : m_cluster.jobs) {
            const auto nodes = hosts_in(job.is_waiting() || job.is_over() ? "" : job.nodes);
            if (nodes.empty()) {
                continue;
            }
            tasks[&job] = m_workload.tasks.size();
            Workload::Task& task = m_workload.tasks.emplace_back(task_of(job, std::ssize(nodes)));
            for (const std::string& name : nodes) {
                if (const auto node = m_places.find(name); node != m_places.end()) {
                    place(task, node->second, unclaimed[node->second]);
                }
            }
            if (const auto throttle = m_throttles.find(job.array()); throttle != m_throttles.end()) {
                task.shares.push_back({throttle->second, 1});
                --m_workload.room_under_caps[throttle->second];
            }
        }
        for (const auto& [key, cap] : m_caps) {
            for (const Job* job : key.first->running) {
                if (const auto task = tasks.find(job); task != tasks.end()) {
                    m_workload.tasks[task->second].shares.push_back(
                        {cap, amount_of(resources_of(*job), key.second)});
                }
            }
        }
    }

    // A task that waits for something else keeps a dependency that never ends.
    void add_dependencies() {
        std::vector<Workload::Task>& tasks = m_workload.tasks;
        std::unordered_multimap<JobId, size_t> by_id;
        for (size_t number = 0; number < m_workload.pending; ++number) {
            const std::string& dependency = tasks[number].job->request.dependency;
            if (dependency.empty()) {
                continue;
            }
            for (size_t other = by_id.empty() ? 0 : tasks.size(); other < tasks.size(); ++other) {
                const Job& job = *tasks[other].job;
                by_id.emplace(job.array() != 0 ? job.array() : job.info.id, other);
            }
            // An array's further tasks follow its first.
            const bool follows = number > 0 && tasks[number - 1].job == tasks[number].job;
            if (follows) {
                tasks[number].dependencies = -1;
                continue;
            }
            for (const JobId id : jobs_awaited(dependency).value_or(std::vector<JobId>{0})) {
                const auto [first, last] = by_id.equal_range(id);
                tasks[number].dependencies += first == last || id == 0 ? 1 : 0;
                for (auto other = first; other != last; ++other) {
                    tasks[other->second].dependents.push_back(number);
                    ++tasks[number].dependencies;
                }
            }
        }
    }

    void mark_groups(size_t groups) {
        m_workload.tasks_by_group.assign(groups, std::vector<uint64_t>(m_workload.pending / 64 + 1));
        std::vector<std::vector<size_t>> groups_of(m_queue.all_candidates().size());
        for (size_t task = 0; task < m_workload.pending; ++task) {
            const Candidates& candidates = *m_workload.tasks[task].candidates;
            std::vector<size_t>& own = groups_of[candidates.number];
            if (own.empty()) {
                std::ranges::transform(candidates.node_list, std::back_inserter(own),
                                       [&](size_t node) { return m_workload.machines[node].group; });
                own = distinct(std::move(own));
            }
            for (const size_t group : own) {
                m_workload.tasks_by_group[group][task / 64] |= uint64_t{1} << (task % 64);
            }
        }
    }

    const Queue& m_queue;
    const Cluster& m_cluster;
    LimitIndex& m_limits;
    Workload m_workload;
    std::map<std::string_view, int> m_types;
    std::unordered_map<std::string_view, size_t> m_places;
    std::map<std::pair<const LimitCount*, std::string>, size_t> m_caps;
    std::map<JobId, size_t> m_throttles;
    std::map<std::pair<const Distribution*, std::string_view>, size_t> m_batches;
};

}  // namespace

void Workload::Amounts::add(const Amounts& other, int sign) {
    std::ranges::transform(gpus, other.gpus, gpus.begin(),
                           [&](int own, int more) { return own + sign * more; });
    all_gpus += sign * other.all_gpus;
    cpus += sign * other.cpus;
    memory_mib += sign * other.memory_mib;
}

Workload workload_of(const Queue& queue, size_t length, LimitIndex& limits) {
    return WorkloadBuilder(queue, limits).build(length);
}

}  // namespace gpu_report
