#include "reporter/scheduler/forecast/simulation.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <numbers>
#include <queue>
#include <random>
#include <set>
#include <utility>

namespace gpu_report {
namespace {

// For the epilog, and the scheduler's next round.
constexpr Seconds k_turnover = 2;
// Of the jobs that could use a node: how many may have it planned for them, and how many are tried at all.
constexpr int k_jobs_planned = 32;
constexpr int k_jobs_tried = 200;
// The correlation between the run times of a batch. As its jobs end, less is left that they share unseen.
constexpr double k_likeness = 0.97;
constexpr double k_least_likeness = 0.5;

// Whenever a node changes, it is offered to the waiting jobs in their order. One that fits starts, unless it
// would delay the job for which the node is planned. One that does not fit moves its plan here, if that is
// sooner.
class Simulation {
public:
    Simulation(const Workload& workload, const SimulationRun& run)
        : m_workload(workload),
          m_run(run),
          m_chance(run.seed.value_or(0)),
          m_now(workload.cluster->time),
          m_nodes(workload.machines.size()),
          m_plans(run.tasks),
          m_dependencies(run.tasks),
          m_ready(run.tasks / 64 + 1),
          m_room(workload.room_under_caps),
          m_capped(m_room.size()) {
        m_result.starts.resize(run.tasks);
        for (size_t batch = 0; batch < workload.batches; ++batch) {
            m_leanings.push_back(run.seed > 0U ? m_normal(m_chance) : 0);
        }
    }

    SimulatedStarts play(std::span<const size_t> wanted) {
        begin();
        for (;;) {
            while (!m_changed.empty() && m_result.steps < m_run.most_steps) {
                const size_t node = m_changed.front();
                m_changed.pop_front();
                m_nodes[node].has_changed = false;
                offer(node);
                m_nodes[node].idle.all_gpus >= m_least_gpus ? void(m_open.insert(node))
                                                            : void(m_open.erase(node));
            }
            while (!wanted.empty() && m_result.starts[wanted.back()]) {
                wanted = wanted.first(wanted.size() - 1);
            }
            if (wanted.empty() || m_events.empty() || m_result.steps >= m_run.most_steps ||
                m_events.top().time >= m_workload.cluster->time + k_no_real_limit / 2) {
                return std::move(m_result);
            }
            for (m_now = m_events.top().time; !m_events.empty() && m_events.top().time <= m_now;) {
                const Event event = m_events.top();
                m_events.pop();
                handle(event);
            }
        }
    }

private:
    using Task = Workload::Task;
    using Amounts = Workload::Amounts;

    struct Event {
        enum Kind { task_ends, task_is_due, node_opens };

        Time time;
        Kind kind;
        size_t number;

        bool operator>(const Event& other) const { return time > other.time; }
    };

    struct Part {
        Time limit;
        size_t task;
        Amounts amounts;
    };

    struct NodeNow {
        Amounts idle;
        std::vector<Part> parts;  // by their limits
        std::optional<size_t> planned_for;
        bool has_changed = false;
    };

    struct PlannedNode {
        Time from;
        size_t node;
    };

    void begin() {
        for (size_t node = 0; node < m_nodes.size(); ++node) {
            m_nodes[node].idle = m_workload.machines[node].idle;
            mark(node);
            for (const Reservation* reservation : m_workload.machines[node].reservations) {
                m_events.push({reservation->window_at(m_now, m_now).to, Event::node_opens, node});
            }
        }
        for (size_t number = m_workload.pending; number < m_workload.tasks.size(); ++number) {
            const Task& task = m_workload.tasks[number];
            const Time limit =
                task.job->is_running() ? std::max(task.job->end.value_or(m_now + task.limit), m_now) : m_now;
            for (const auto& [node, amounts] : task.held) {
                add_part(node, {limit, number, amounts});
            }
            m_events.push({m_now + time_to_run(task, limit - m_now), Event::task_ends, number});
        }
        for (size_t number = 0; number < m_run.tasks; ++number) {
            const Task& task = m_workload.tasks[number];
            m_least_gpus = std::min(m_least_gpus, task.gpus);
            m_dependencies[number] = task.dependencies;
            if (task.dependencies == 0 && task.not_before > m_now) {
                m_events.push({task.not_before, Event::task_is_due, number});
            } else {
                set_ready(number, task.dependencies == 0);
            }
        }
    }

    // Of the runs that lasted as long as this one has.
    Seconds time_to_run(const Task& task, Seconds left) {
        if (!m_run.seed) {
            return left;
        }
        if (task.run_time.shares == nullptr) {
            return left + k_turnover;
        }
        const std::vector<double>& shares = task.run_time.shares->values;
        const auto limit = static_cast<double>(std::max<Seconds>(task.limit, 1));
        const double gone = std::max(1 - static_cast<double>(left) / limit, 0.0);
        const double likeness = std::lerp(k_least_likeness, k_likeness,
                                          1 / (1 + static_cast<double>(task.run_time.ended_in_batch) / 4));
        const double deviation =
            likeness * m_leanings[task.batch] + std::sqrt(1 - likeness * likeness) * m_normal(m_chance);
        const double draw = std::erfc(-deviation / std::numbers::sqrt2) / 2;
        const double outlasted =
            static_cast<double>(std::ranges::lower_bound(shares, gone) - shares.begin()) /
            static_cast<double>(shares.size());
        const double share = outlasted < 1 ? task.run_time.shares->at(std::lerp(outlasted, 1, draw))
                                           : std::lerp(gone, std::min(gone * 2, 1.0), draw);
        return std::clamp(static_cast<Seconds>((share - gone) * limit), Seconds{0}, left) + k_turnover;
    }

    void mark(size_t node) {
        if (m_workload.machines[node].is_up && !std::exchange(m_nodes[node].has_changed, true)) {
            m_changed.push_back(node);
        }
    }

    void set_ready(size_t task, bool is_ready) {
        const uint64_t bit = uint64_t{1} << (task % 64);
        m_ready[task / 64] = is_ready ? m_ready[task / 64] | bit : m_ready[task / 64] & ~bit;
    }

    void add_part(size_t node, const Part& part) {
        std::vector<Part>& parts = m_nodes[node].parts;
        parts.insert(std::ranges::upper_bound(parts, part.limit, {}, &Part::limit), part);
    }

    void wake(size_t number) {
        const Task& task = m_workload.tasks[number];
        if (task.not_before > m_now) {
            m_events.push({task.not_before, Event::task_is_due, number});
            return;
        }
        set_ready(number, true);
        size_t offers = task.nodes + 3;
        for (const size_t node : task.candidates->node_list) {
            if (m_nodes[node].idle.all_gpus >= task.gpus && has_room(task, node, m_nodes[node].idle)) {
                mark(node);
                if (--offers == 0) {
                    break;
                }
            }
        }
        m_result.steps += std::ssize(task.candidates->node_list) / 8;
    }

    void handle(const Event& event) {
        m_result.steps += 10;
        if (event.kind == Event::node_opens) {
            mark(event.number);
        } else if (event.kind == Event::task_is_due) {
            wake(event.number);
        } else {
            finish(event.number);
        }
    }

    void leave(size_t node, size_t task) {
        NodeNow& now = m_nodes[node];
        const auto part = std::ranges::find(now.parts, task, &Part::task);
        now.idle.add(part->amounts, 1);
        now.parts.erase(part);
        now.idle = now.parts.empty() ? m_workload.machines[node].all : now.idle;
        mark(node);
    }

    void finish(size_t number) {
        const Task& task = m_workload.tasks[number];
        for (const auto& [node, amounts] : task.held) {
            leave(node, number);
        }
        if (number < m_run.tasks) {
            for (const PlannedNode& own : m_plans[number]) {
                leave(own.node, number);
            }
        }
        for (const auto& [cap, amount] : task.shares) {
            m_room[cap] += amount;
            for (double left = m_room[cap]; left > 0 && !m_capped[cap].empty(); m_capped[cap].pop()) {
                left -= m_capped[cap].top().second;
                wake(m_capped[cap].top().first);
            }
        }
        for (size_t dependent : task.dependents) {
            if (dependent < m_run.tasks && --m_dependencies[dependent] == 0) {
                do {
                    wake(dependent);
                } while (++dependent < m_run.tasks && m_dependencies[dependent] < 0);
            }
        }
    }

    size_t slot_of(const Task& task, size_t node) const {
        return m_workload.machines[node].slot_of(task.type);
    }

    int cpus_on(const Task& task, size_t node) const {
        const Workload::Machine& machine = m_workload.machines[node];
        return task.takes_whole_nodes
                   ? machine.all.cpus
                   : (task.cpus + machine.cpus_per_core - 1) / machine.cpus_per_core * machine.cpus_per_core;
    }

    bool has_room(const Task& task, size_t node, const Amounts& idle) const {
        return idle.all_gpus >= task.gpus && idle.memory_mib >= task.memory_mib &&
               idle.cpus >= cpus_on(task, node) &&
               (task.type < 0 || idle.gpus.at(slot_of(task, node)) >= task.gpus);
    }

    // By the time limits, which is all that the scheduler knows.
    Time room_from(const Task& task, size_t node) const {
        const NodeNow& now = m_nodes[node];
        Amounts idle = now.idle;
        Time time = m_now;
        for (auto part = now.parts.begin(); !has_room(task, node, idle); ++part) {
            if (part == now.parts.end()) {
                if (now.parts.empty() || !has_room(task, node, m_workload.machines[node].all)) {
                    return k_max_time;
                }
                break;
            }
            idle.add(part->amounts, 1);
            time = std::max(part->limit, m_now + 1);
        }
        for (const Reservation* reservation : m_workload.machines[node].reservations) {
            if (const Window window = reservation->window_at(time, m_workload.cluster->time);
                reservation != task.reservation && window.overlaps(time, time + task.limit)) {
                time = std::max(time, window.to);
            }
        }
        return time;
    }

    void drop_plan(size_t node) {
        if (const auto task = std::exchange(m_nodes[node].planned_for, std::nullopt)) {
            std::erase_if(m_plans[*task], [&](const PlannedNode& own) { return own.node == node; });
        }
    }

    void drop_plans_of(size_t task) {
        while (!m_plans[task].empty()) {
            mark(m_plans[task].back().node);
            drop_plan(m_plans[task].back().node);
        }
    }

    // Unless the task has all its nodes sooner elsewhere.
    void plan(size_t task, size_t node, Time from) {
        std::vector<PlannedNode>& own = m_plans[task];
        if (own.size() == m_workload.tasks[task].nodes) {
            const PlannedNode last = *std::ranges::max_element(own, {}, &PlannedNode::from);
            if (std::max(last.from, m_now) <= from) {
                return;
            }
            drop_plan(last.node);
            mark(last.node);
        }
        own.push_back({from, node});
        m_nodes[node].planned_for = task;
    }

    Time planned_start(size_t task) const {
        return std::ranges::max_element(m_plans[task], {}, &PlannedNode::from)->from;
    }

    // Its plans become the nodes that it runs on.
    void start(size_t number) {
        const Task& task = m_workload.tasks[number];
        for (const PlannedNode& own : m_plans[number]) {
            NodeNow& now = m_nodes[own.node];
            Amounts part{{}, task.gpus, cpus_on(task, own.node), task.memory_mib};
            int left = task.gpus;
            for (size_t slot = task.type < 0 ? 0 : slot_of(task, own.node); left > 0; ++slot) {
                left -= part.gpus.at(slot) = std::min(left, now.idle.gpus.at(slot));
            }
            now.idle.add(part, -1);
            add_part(own.node, {m_now + task.limit, number, part});
        }
        for (const auto& [cap, amount] : task.shares) {
            m_room[cap] -= amount;
        }
        set_ready(number, false);
        m_result.starts[number] = m_now;
        m_events.push(
            {m_now + std::max<Seconds>(time_to_run(task, task.limit), 1), Event::task_ends, number});
    }

    bool set_aside_if_capped(size_t number) {
        for (const auto& [cap, amount] : m_workload.tasks[number].shares) {
            if (amount > m_room[cap]) {
                m_capped[cap].emplace(number, amount);
                set_ready(number, false);
                drop_plans_of(number);
                return true;
            }
        }
        return false;
    }

    bool can_take_now(size_t number, size_t node) const {
        const Task& task = m_workload.tasks[number];
        const NodeNow& now = m_nodes[node];
        return task.candidates->nodes[node] && has_room(task, node, now.idle) &&
               (now.planned_for.value_or(number) >= number ||
                m_now + task.limit <= planned_start(now.planned_for.value_or(0))) &&
               room_from(task, node) <= m_now;
    }

    // On this node and any others that no job before it needs in the meantime.
    bool start_now(size_t number, size_t offered) {
        const size_t needed = m_workload.tasks[number].nodes;
        if (!can_take_now(number, offered) || (needed > 1 && m_open.size() < needed - 1)) {
            return false;
        }
        std::vector<PlannedNode> nodes{{m_now, offered}};
        for (auto node = m_open.begin(); node != m_open.end() && nodes.size() < needed;
             ++node, ++m_result.steps) {
            if (*node != offered && can_take_now(number, *node)) {
                nodes.push_back({m_now, *node});
            }
        }
        if (nodes.size() < needed) {
            return false;
        }
        drop_plans_of(number);
        for (const PlannedNode& own : std::span(nodes).subspan(1)) {
            mark(own.node);
        }
        m_plans[number] = std::move(nodes);
        start(number);
        return true;
    }

    // False once no later task can get anything of the node.
    bool try_task(size_t number, size_t node, int& tried) {
        const Task& task = m_workload.tasks[number];
        NodeNow& now = m_nodes[node];
        if (!task.candidates->nodes[node] || set_aside_if_capped(number)) {
            return true;
        }
        const bool may_plan = ++tried <= k_jobs_planned && !now.planned_for;
        if (!start_now(number, node) && may_plan) {
            if (const Time from = room_from(task, node); from < k_max_time) {
                plan(number, node, from);
            }
        }
        return tried < k_jobs_tried &&
               (now.idle.all_gpus >= m_least_gpus || (!now.planned_for && tried < k_jobs_planned));
    }

    void offer(size_t node) {
        drop_plan(node);
        const std::vector<uint64_t>& group = m_workload.tasks_by_group[m_workload.machines[node].group];
        int tried = 0;
        for (size_t word = 0; word < m_ready.size(); ++word) {
            for (uint64_t bits = m_ready[word] & group[word]; bits != 0; bits &= bits - 1) {
                ++m_result.steps;
                if (!try_task(word * 64 + static_cast<size_t>(std::countr_zero(bits)), node, tried)) {
                    return;
                }
            }
        }
    }

    template <typename Item>
    using LeastFirst = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

    const Workload& m_workload;
    const SimulationRun& m_run;
    std::mt19937 m_chance;
    std::normal_distribution<double> m_normal;
    std::vector<double> m_leanings;  // by batch
    Time m_now;
    std::vector<NodeNow> m_nodes;
    std::vector<std::vector<PlannedNode>> m_plans;
    std::vector<int> m_dependencies;
    std::vector<uint64_t> m_ready;
    std::vector<double> m_room;
    std::vector<LeastFirst<std::pair<size_t, double>>> m_capped;
    int m_least_gpus = INT_MAX;
    std::deque<size_t> m_changed;
    std::set<size_t> m_open;  // the nodes that had idle GPUs when they were last offered
    LeastFirst<Event> m_events;
    SimulatedStarts m_result;
};

}  // namespace

SimulatedStarts simulate(const Workload& workload, const SimulationRun& run, std::span<const size_t> wanted) {
    return Simulation(workload, run).play(wanted);
}

}  // namespace gpu_report
