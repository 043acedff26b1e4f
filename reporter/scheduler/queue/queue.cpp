#include "reporter/scheduler/queue/queue.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "reporter/model/names.h"
#include "reporter/scheduler/access/preemption.h"
#include "reporter/scheduler/room/node_room.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A total of GPUs may be spread over as many nodes as it takes.
int64_t most_nodes_of(const Job& job) {
    const ResourceRequest& request = job.request;
    const bool is_total = request.gpu_option != "TresPerNode" && request.gpus.size() == 1;
    return is_total ? std::max<int64_t>(std::llround(request.gpu_count()), request.nodes) : request.nodes;
}

Shape shape_of_pending(const JobRequest& request, const Partition& partition, const Cluster& cluster) {
    static const Caller k_nobody;
    return shape_of(request,
                    {.caller = &k_nobody,
                     .partition = &partition,
                     .account = request.account,
                     .qos = request.qos,
                     .is_accepted = true},
                    cluster);
}

// Bytes that are equal only for equal values.
template <typename... Values>
void add_to_key(std::string& key, const Values&... values) {
    const auto add = [&]<typename Value>(const Value& value) {
        if constexpr (std::is_arithmetic_v<Value>) {
            const auto bytes = std::bit_cast<std::array<char, sizeof(Value)>>(value);
            key.append(bytes.data(), bytes.size());
        } else {
            key.append(value).push_back('\0');
        }
    };
    (add(values), ...);
}

}  // namespace

bool Candidates::overlaps(const Candidates& other) const {
    if (node_list.size() > other.node_list.size()) {
        return other.overlaps(*this);
    }
    return (type.empty() || other.type.empty() || type == other.type) &&
           std::ranges::any_of(node_list, [&](size_t node) { return other.nodes[node]; });
}

std::optional<std::string> QueuedJob::only_type() const {
    return !candidates->type.empty()       ? std::optional(candidates->type)
           : candidates->types.size() == 1 ? std::optional(candidates->types.front())
                                           : std::nullopt;
}

LimitRequest QueuedJob::limit_request() const {
    LimitRequest request{
        owner(), resources_of(*job), {}, job->request.least_time ? job->request.least_time : job->time_limit};
    const auto nodes = static_cast<double>(candidates->nodes_needed);
    // squeue shows only what it asks for, but it would get all the GPUs of its nodes.
    double& gpus = request.in_all["gres/gpu"];
    gpus = std::max(gpus, static_cast<double>(candidates->whole_node_gpus) * nodes);
    // A total of GPUs can be spread over more nodes than the least.
    if (job->request.gpu_option != "TresPerJob") {
        for (const auto& [resource, amount] : request.in_all) {
            request.per_node[resource] = amount / nodes;
        }
    }
    return request;
}

Queue::Queue(LimitIndex& limits, const std::function<bool(const Job&)>& also)
    : m_limits(limits), m_cluster(limits.cluster()) {
    std::unordered_map<std::string, size_t> kinds;
    for (const Node& node : m_cluster.nodes) {
        std::string key = join(node.partitions, ",") + " " + join(node.features, ",");
        add_to_key(key, node.cpus, node.cpus_per_core, node.sockets, node.memory_mib,
                   node.units_per_gpu.value_or(0));
        std::ranges::for_each(node.gpus, [&](const Gpu& gpu) { add_to_key(key, gpu.type); });
        m_kind_of_node.push_back(kinds.try_emplace(std::move(key), kinds.size()).first->second);
        m_kinds.resize(kinds.size(), &node);
    }
    std::vector<QueuedJob> entries;
    // The jobs are already in the order of their ids.
    std::vector<std::pair<Rank, size_t>> order;
    for (const Job& job : m_cluster.jobs) {
        if (job.is_waiting() && (wants_gpus(job) || (also && also(job)))) {
            order.emplace_back(rank_of(entries.emplace_back(entry_for(job))), order.size());
        }
    }
    std::ranges::sort(order);
    std::ranges::transform(order, std::back_inserter(m_jobs),
                           [&](const auto& key) { return entries[key.second]; });
}

// As sort_job_queue2 in Slurm's source.
Queue::Rank Queue::rank_of(const QueuedJob& entry) {
    const Job& job = *entry.job;
    const auto [preemption, is_new] =
        m_preemption_ranks.try_emplace(m_cluster.config.preempts_by_qos ? job.info.qos : "");
    preemption->second = is_new ? preemption_rank(job.info.qos, m_cluster) : preemption->second;
    return {job.state != "EXPEDITING", -preemption->second, job.reservation.empty(), -entry.candidates->tier,
            -job.request.priority.value_or(0)};
}

size_t Queue::add_newcomer(const Job& job) {
    const QueuedJob entry = entry_for(job);
    const auto place = std::ranges::upper_bound(m_jobs, rank_of(entry), {},
                                                [&](const QueuedJob& other) { return rank_of(other); });
    const auto added = m_jobs.insert(place, entry);
    return static_cast<size_t>(added - m_jobs.begin());
}

const WaitReason* Queue::reason_for(const std::string& text) {
    const auto [reason, is_new] = m_reasons.try_emplace(text);
    if (is_new) {
        reason->second = read_wait_reason(text);
    }
    return &reason->second;
}

QueuedJob Queue::entry_for(const Job& job) {
    // Slurm may keep an older reason for a job that it has put aside.
    const bool is_held =
        job.state == "SPECIAL_EXIT" || job.state == "REQUEUE_HOLD" || job.state == "RESV_DEL_HOLD";
    QueuedJob entry{&job, reason_for(job.reason)};
    if (is_held && entry.reason->is_queued) {
        entry.reason =
            reason_for(job.state == "RESV_DEL_HOLD" ? "ReservationDeleted" : "job requeued in held state");
    }
    if (job.info.partition.find(',') != std::string::npos || job.request.least_time) {
        judge_partitions(entry);
    } else {
        entry.partition = m_cluster.find_partition(job.info.partition);
        entry.candidates = candidates_in({entry.partition}, job);
    }
    return entry;
}

// Slurm shows the reason of whichever partition it tried last.
void Queue::judge_partitions(QueuedJob& entry) {
    const Job& job = *entry.job;
    const JobRequest request = request_of(job, job.request.nodes, m_cluster.config);
    std::vector<const Partition*> all;
    std::vector<const Partition*> open;
    std::vector<std::string> unhindered;
    for (const std::string& name : request.filter.partitions) {
        if (const Partition* partition = m_cluster.find_partition(name)) {
            all.push_back(partition);
            const Shape shape = shape_of_pending(request, *partition, m_cluster);
            const QueuedJob there{&job, entry.reason, candidates_in({partition}, job), partition};
            const auto breaches = m_limits.limits_of(there.owner()).empty()
                                      ? std::vector<Breach>{}
                                      : find_breaches(there.limit_request(), m_limits);
            if (partition->state != "down" && partition->state != "inactive" && shape.refusal.empty() &&
                partition_refusal(shape, m_cluster) == Refusal::none &&
                (!wants_gpus(job) ||
                 std::ssize(there.candidates->node_list) >= there.candidates->nodes_needed) &&
                (breaches.empty() || breaches.front().is_temporary)) {
                open.insert(breaches.empty() && unhindered.empty() ? open.begin() : open.end(), partition);
                unhindered.insert(unhindered.end(), breaches.empty() ? 1 : 0, name);
            }
        }
    }
    entry.partition = !open.empty() ? open.front() : !all.empty() ? all.front() : nullptr;
    entry.candidates = candidates_in(open.empty() ? all : open, job);
    const bool is_explained = unhindered.size() < all.size() ||
                              (job.request.least_time && entry.reason->code == "PartitionTimeLimit");
    if (!entry.reason->is_of_partition || open.empty() ||
        (entry.reason->kind == WaitReason::limit && (!is_explained || unhindered.empty())) ||
        (all.size() == 1 && !is_explained)) {
        return;
    }
    const WaitReason& slurms = *entry.reason;
    const bool is_limited = unhindered.empty();
    const std::vector<std::string> names = is_limited ? std::vector{open.front()->name} : unhindered;
    std::string key;
    add_to_key(key, slurms.code, is_explained, is_explained && is_limited,
               is_explained ? join(names, ",") : slurms.text.english());
    const auto [known, is_new] = m_reasons.try_emplace(std::move(key));
    if (is_new && is_explained) {
        known->second = {.code = slurms.code,
                         .kind = is_limited ? WaitReason::limit : WaitReason::resources,
                         .text = "waits_its_turn_in_partition"_msg(either_of(verbatim(names))),
                         .limit_kind = is_limited ? std::optional(LimitKind::in_all) : std::nullopt};
    } else if (is_new) {
        known->second = {slurms.code, WaitReason::blocked,
                         joined({"in_one_of_its_partitions"_msg, slurms.text}, ", ")};
    }
    entry.reason = &known->second;
}

const Candidates* Queue::candidates_in(const std::vector<const Partition*>& partitions, const Job& job) {
    const ResourceRequest& asked = job.request;
    // What decides about single nodes, and then what decides about their kinds.
    std::string of_nodes;
    add_to_key(of_nodes, asked.required_nodes, asked.excluded_nodes, job.reservation, asked.nodes);
    std::string key = of_nodes;
    add_to_key(key, asked.features, asked.gpu_option, asked.shards, asked.whole_nodes,
               job.allocation.cpus.value_or(0), job.allocation.memory_mib.value_or(0));
    std::ranges::for_each(asked.gpus,
                          [&](const GpuAmount& amount) { add_to_key(key, amount.type, amount.count); });
    std::ranges::for_each(partitions, [&](const Partition* partition) {
        add_to_key(key, partition != nullptr ? std::string_view(partition->name) : "");
    });
    const Candidates*& known = m_candidates_by_request[key];
    if (known != nullptr) {
        return known;
    }
    JobRequest request = request_of(job, most_nodes_of(job), m_cluster.config);
    // squeue shows one node's memory for a job that takes all of any.
    request.memory = asked.whole_nodes ? 0 : request.memory;
    std::vector<bool> kinds(m_kinds.size());
    int64_t tier = 0;
    int64_t most_gpus = 0;
    int64_t whole_node_gpus = INT64_MAX;
    for (const Partition* partition : wants_gpus(job) ? partitions : std::vector<const Partition*>{}) {
        if (partition == nullptr) {
            continue;
        }
        tier = std::max(tier, partition->priority_tier);
        const Shape shape =
            shape_of_pending(request, *partition, m_cluster).spread_evenly(most_nodes_of(job));
        for (size_t kind = 0; kind < kinds.size(); ++kind) {
            const Node& node = *m_kinds[kind];
            if (node.is_in(partition->name) &&
                offer_when_empty(node, shape, m_cluster.config).kind == Offer::fits) {
                kinds[kind] = true;
                most_gpus = std::max(most_gpus, std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
                                         return shape.is_meant(gpu.type);
                                     }));
                whole_node_gpus = std::min(whole_node_gpus, shape.whole_nodes ? std::ssize(node.gpus) : 0);
            }
        }
    }
    const int64_t nodes_needed = std::max(
        asked.nodes,
        most_gpus > 0 && asked.gpus.size() == 1 ? divide_up(std::llround(asked.gpu_count()), most_gpus) : 1);
    request.gpu_type = asked.gpus.size() == 1 ? request.gpu_type : "";
    add_to_key(of_nodes, request.gpu_type, nodes_needed, tier, whole_node_gpus);
    of_nodes.append(kinds.begin(), kinds.end());
    const Candidates*& alike = m_candidates_by_nodes[of_nodes];
    if (alike == nullptr) {
        Candidates& found = m_candidates.emplace_back(candidates_among(kinds, request, nodes_needed));
        found.tier = tier;
        found.whole_node_gpus = most_gpus > 0 ? whole_node_gpus : 0;
        alike = &found;
    }
    return known = alike;
}

Candidates Queue::candidates_among(const std::vector<bool>& kinds, const JobRequest& request,
                                   int64_t nodes_needed) const {
    Candidates found{m_candidates.size(), std::vector<bool>(m_cluster.nodes.size()), {}, request.gpu_type, {},
                     nodes_needed};
    const Reservation* reservation = m_cluster.find_reservation(request.reservation);
    const std::set<std::string_view> among(request.filter.nodes.begin(), request.filter.nodes.end());
    const std::set<std::string_view> excluded(request.excluded_nodes.begin(), request.excluded_nodes.end());
    std::vector<bool> is_seen(kinds.size());
    std::set<std::string_view> types;
    for (size_t place = 0; place < m_cluster.nodes.size(); ++place) {
        const Node& node = m_cluster.nodes[place];
        const size_t kind = m_kind_of_node[place];
        if (!kinds[kind] || (!among.empty() && !among.contains(node.name)) || excluded.contains(node.name) ||
            (reservation != nullptr && !reservation->reaches(node.name))) {
            continue;
        }
        found.nodes[place] = true;
        found.node_list.push_back(place);
        for (const Gpu& gpu : is_seen[kind] ? std::span<const Gpu>() : node.gpus) {
            if (found.type.empty() || gpu.type == found.type) {
                types.insert(gpu.type);
            }
        }
        is_seen[kind] = true;
    }
    found.types.assign(types.begin(), types.end());
    return found;
}

std::vector<Ahead> Queue::ahead_of(std::span<const size_t> places) const {
    std::vector<Ahead> so_far(m_candidates.size());
    std::map<size_t, std::vector<size_t>> rivals;
    std::vector<Ahead> all;
    size_t next = 0;
    for (const size_t place : places) {
        for (; next < place; ++next) {
            if (const QueuedJob& entry = m_jobs[next]; entry.reason->is_queued) {
                so_far[entry.candidates->number].jobs += entry.job->request.tasks;
                so_far[entry.candidates->number].gpus += entry.job->gpus_wanted;
            }
        }
        const Candidates& own = *m_jobs[place].candidates;
        const auto [numbers, is_new] = rivals.try_emplace(own.number);
        for (size_t other = 0; is_new && other < m_candidates.size(); ++other) {
            if (own.overlaps(m_candidates[other])) {
                numbers->second.push_back(other);
            }
        }
        Ahead& ahead = all.emplace_back();
        for (const size_t other : numbers->second) {
            ahead.jobs += so_far[other].jobs;
            ahead.gpus += so_far[other].gpus;
        }
    }
    return all;
}

bool wants_gpus(const Job& job) {
    return job.gpus_wanted > 0 || job.request.shards > 0;
}

std::optional<Seconds> time_waited(const Job& job, Time now) {
    return job.eligible && *job.eligible <= now ? std::optional(now - *job.eligible) : std::nullopt;
}

}  // namespace gpu_report
