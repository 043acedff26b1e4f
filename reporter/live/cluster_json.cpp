#include "reporter/live/cluster_json.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "reporter/util/error.h"

namespace gpu_report {
namespace {

template <typename Value, typename Plain>
concept Like = std::same_as<std::remove_const_t<Value>, Plain>;

template <typename Value>
concept IsMap = requires {
    typename Value::mapped_type;
};

// One list of fields serves for both writing and reading.
#define FIELD(name) std::forward_as_tuple(#name, value.name)

template <typename Visitor, typename... Fields>
void visit_all(Visitor& visit, const Fields&... fields) {
    (std::apply(visit, fields), ...);
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Reading> auto& value) {
    visit_all(visit, FIELD(utilisation), FIELD(memory_used_mib), FIELD(memory_total_mib), FIELD(lacks_video),
              FIELD(power_watts), FIELD(temperature), FIELD(is_throttled));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Gpu> auto& value) {
    visit_all(visit, FIELD(index), FIELD(type), FIELD(use), FIELD(holders), FIELD(uuid), FIELD(bus_id),
              FIELD(reading), FIELD(is_sick), FIELD(memory_mib));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<GpuName> auto& value) {
    visit_all(visit, FIELD(index), FIELD(uuid), FIELD(bus_id));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Fault> auto& value) {
    visit_all(visit, FIELD(kind), FIELD(text), FIELD(gpu), FIELD(slurm_index), FIELD(xid), FIELD(since));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<NodeState> auto& value) {
    visit_all(visit, FIELD(condition), FIELD(obstacle), FIELD(powered_down), FIELD(booting), FIELD(planned),
              FIELD(completing));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Caveat> auto& value) {
    visit_all(visit, FIELD(text), FIELD(only_for_fit));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<NodeGres> auto& value) {
    visit_all(visit, FIELD(name), FIELD(type), FIELD(count), FIELD(in_use), FIELD(most_left_on_a_gpu));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Node> auto& value) {
    visit_all(visit, FIELD(name), FIELD(features), FIELD(state_text), FIELD(state), FIELD(reason),
              FIELD(owner), FIELD(partitions), FIELD(cpus), FIELD(cpus_allocated), FIELD(cpus_per_core),
              FIELD(memory_mib), FIELD(memory_allocated_mib), FIELD(gpus), FIELD(units_per_gpu),
              FIELD(faults), FIELD(mcs_label), FIELD(sockets), FIELD(gpu_sockets), FIELD(cores_per_socket),
              FIELD(block), FIELD(block_is_in_use), FIELD(caveats), FIELD(other_gres), FIELD(tmp_disk_mib),
              FIELD(weight), FIELD(fabric), FIELD(threads_per_core));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<MemoryRules> auto& value) {
    visit_all(visit, FIELD(default_per_gpu), FIELD(default_per_cpu), FIELD(default_per_node),
              FIELD(max_per_cpu), FIELD(max_per_node));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Partition> auto& value) {
    visit_all(visit, FIELD(name), FIELD(state), FIELD(is_default), FIELD(allow_groups), FIELD(allow_accounts),
              FIELD(deny_accounts), FIELD(allow_qos), FIELD(deny_qos), FIELD(qos), FIELD(root_only),
              FIELD(refuses_root), FIELD(needs_reservation), FIELD(whole_nodes), FIELD(one_user_a_node),
              FIELD(default_time), FIELD(max_time), FIELD(min_nodes), FIELD(max_nodes),
              FIELD(max_cpus_per_node), FIELD(default_cpus_per_gpu), FIELD(memory), FIELD(whole_blocks),
              FIELD(jobs_per_core), FIELD(forces_sharing), FIELD(max_cpus_per_socket), FIELD(resources),
              FIELD(billing_weights), FIELD(priority_tier), FIELD(preempt_mode), FIELD(caveats),
              FIELD(node_count), FIELD(submit_hosts));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<McsRules> auto& value) {
    visit_all(visit, FIELD(plugin), FIELD(labels_every_job), FIELD(separates_every_job), FIELD(groups));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<SlurmConfig> auto& value) {
    visit_all(visit, FIELD(cluster), FIELD(slurm_user), FIELD(has_database), FIELD(jobs_are_private),
              FIELD(usage_is_private), FIELD(nodes_are_private), FIELD(reservations_are_private),
              FIELD(accounts_are_private), FIELD(users_are_private), FIELD(partitions_are_private),
              FIELD(enforces_accounts), FIELD(has_nested_account_lists), FIELD(enforces_limits),
              FIELD(enforces_qos), FIELD(allocates_memory), FIELD(whole_nodes), FIELD(default_cpus_per_gpu),
              FIELD(memory), FIELD(has_blocks), FIELD(preempts), FIELD(has_time_slices),
              FIELD(knows_sharing_jobs), FIELD(can_change_gpu_type), FIELD(mcs), FIELD(has_safe_limits),
              FIELD(has_fair_share), FIELD(bills_largest_resource), FIELD(usage_half_life),
              FIELD(usage_reset), FIELD(preempts_by_qos), FIELD(preempt_mode), FIELD(preempt_exempt_time),
              FIELD(version), FIELD(bills_gres_apart), FIELD(has_submit_rules), FIELD(refuses_over_limits),
              FIELD(refuses_for_any_partition), FIELD(max_array_size), FIELD(one_task_a_core),
              FIELD(allocates_sockets), FIELD(has_switches));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Caller> auto& value) {
    visit_all(visit, FIELD(user), FIELD(groups));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Window> auto& value) {
    visit_all(visit, FIELD(from), FIELD(to));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Reservation> auto& value) {
    visit_all(visit, FIELD(name), FIELD(during), FIELD(flags), FIELD(users), FIELD(groups), FIELD(accounts),
              FIELD(partition), FIELD(nodes), FIELD(qos), FIELD(allowed_partitions), FIELD(cores),
              FIELD(gpus), FIELD(caveats));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Membership> auto& value) {
    visit_all(visit, FIELD(parent), FIELD(position));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<JobInfo> auto& value) {
    visit_all(visit, FIELD(id), FIELD(array), FIELD(het), FIELD(user), FIELD(account), FIELD(partition),
              FIELD(qos), FIELD(name));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<GpuAmount> auto& value) {
    visit_all(visit, FIELD(type), FIELD(count));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Allocation> auto& value) {
    visit_all(visit, FIELD(cpus), FIELD(memory_mib), FIELD(gpus), FIELD(shards));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<ResourceRequest> auto& value) {
    visit_all(visit, FIELD(gpus), FIELD(shards), FIELD(gpu_option), FIELD(gpus_in_option), FIELD(nodes),
              FIELD(whole_nodes), FIELD(features), FIELD(required_nodes), FIELD(dependency), FIELD(licenses),
              FIELD(priority), FIELD(array), FIELD(task_ids), FIELD(tasks), FIELD(most_tasks_running),
              FIELD(excluded_nodes), FIELD(least_time));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Job> auto& value) {
    visit_all(visit, FIELD(info), FIELD(state), FIELD(nodes), FIELD(submit), FIELD(start), FIELD(end),
              FIELD(time_limit), FIELD(time_used), FIELD(allocation), FIELD(tres), FIELD(reason),
              FIELD(planned_nodes), FIELD(gpus_wanted), FIELD(cores), FIELD(reservation), FIELD(shares_cores),
              FIELD(eligible), FIELD(request));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<LimitSet> auto& value) {
    visit_all(visit, FIELD(max_wall), FIELD(per_job), FIELD(per_node), FIELD(per_user), FIELD(per_account),
              FIELD(in_all), FIELD(least_per_job), FIELD(minutes_per_job), FIELD(running_minutes),
              FIELD(minutes), FIELD(running_minutes_per_user), FIELD(running_minutes_per_account));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<LimitUse> auto& value) {
    visit_all(visit, FIELD(in_all), FIELD(running_minutes), FIELD(minutes));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Qos> auto& value) {
    visit_all(visit, FIELD(name), FIELD(limits), FIELD(outranks_partition_qos),
              FIELD(outranks_partition_time), FIELD(outranks_partition_min_nodes),
              FIELD(outranks_partition_max_nodes), FIELD(needs_reservation), FIELD(is_relative),
              FIELD(usage_factor), FIELD(plans_with_usage_factor), FIELD(never_decays), FIELD(limit_factor),
              FIELD(preempts), FIELD(preempt_mode), FIELD(preempt_exempt_time), FIELD(use));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Association> auto& value) {
    visit_all(visit, FIELD(account), FIELD(user), FIELD(partition), FIELD(parent), FIELD(qos),
              FIELD(default_qos), FIELD(limits), FIELD(use), FIELD(fair_share));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Limits> auto& value) {
    visit_all(visit, FIELD(default_accounts), FIELD(coordinators), FIELD(associations), FIELD(qos),
              FIELD(is_partial));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Distribution> auto& value) {
    visit_all(visit, FIELD(values));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Calibration> auto& value) {
    visit_all(visit, FIELD(type), FIELD(prefers_baseline), FIELD(from), FIELD(middle), FIELD(to));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<QueueHistory::Batch> auto& value) {
    visit_all(visit, FIELD(from), FIELD(to), FIELD(ended), FIELD(shares));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<QueueHistory::TimeUsed> auto& value) {
    visit_all(visit, FIELD(user), FIELD(limit), FIELD(shares), FIELD(batches));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<QueueHistory::Overtaking> auto& value) {
    visit_all(visit, FIELD(user), FIELD(factors));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<QueueHistory::Waits> auto& value) {
    visit_all(visit, FIELD(type), FIELD(size), FIELD(seconds), FIELD(lately));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<QueueHistory> auto& value) {
    visit_all(visit, FIELD(time_used), FIELD(overtaking), FIELD(waits), FIELD(calibrations));
}

template <typename Visitor>
void each_field(Visitor& visit, Like<Cluster> auto& value) {
    visit_all(visit, FIELD(name), FIELD(config), FIELD(caller), FIELD(limits), FIELD(nodes),
              FIELD(partitions), FIELD(reservations), FIELD(jobs), FIELD(time), FIELD(is_stale),
              FIELD(resources), FIELD(hidden_nodes), FIELD(lacks_jobs), FIELD(history));
}

#undef FIELD

template <typename Value>
bool is_blank(const Value& value) {
    if constexpr (requires { value.empty(); }) {
        return value.empty();
    } else if constexpr (std::same_as<Value, bool> || requires { value.has_value(); }) {
        return !value;
    }
    return false;
}

template <typename Value>
Json encode(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        return static_cast<int>(value);
    } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
        return value;
    } else if constexpr (requires { value.has_value(); }) {
        return encode(value.value());
    } else if constexpr (IsMap<Value>) {
        Json object = Json::object();
        for (const auto& [key, item] : value) {
            object.set_copied(key, encode(item));
        }
        return object;
    } else if constexpr (std::ranges::range<Value>) {
        Json list = Json::array();
        for (const auto& item : value) {
            list.add(encode(item));
        }
        return list.packed();
    } else {
        Json object = Json::object();
        auto put = [&](const char* name, const auto& field) {
            if (!is_blank(field)) {
                object.set(name, encode(field));
            }
        };
        each_field(put, value);
        return object;
    }
}

void require(bool holds) {
    if (!holds) {
        throw SourceError("its snapshot cannot be read; check that the URL is that of a gpu-report sidecar");
    }
}

template <typename Value>
void decode(const cJSON* item, Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        int number = 0;
        decode(item, number);
        value = static_cast<Value>(number);
    } else if constexpr (std::same_as<Value, bool>) {
        value = cJSON_IsTrue(item) != 0;
    } else if constexpr (std::is_arithmetic_v<Value>) {
        // Far above any time or count, and low enough for sums and products. A limit in minutes can be more.
        const double most = std::is_integral_v<Value>
                                ? std::min(static_cast<double>(std::numeric_limits<Value>::max()), 1e12)
                                : 1e20;
        require(cJSON_IsNumber(item) != 0 && item->valuedouble >= 0 && item->valuedouble <= most);
        value = static_cast<Value>(item->valuedouble);
    } else if constexpr (std::same_as<Value, std::string>) {
        require(cJSON_IsString(item) != 0);
        value = item->valuestring;
    } else if constexpr (requires { value.has_value(); }) {
        decode(item, value.emplace());
    } else if constexpr (std::ranges::range<Value>) {
        require((IsMap<Value> ? cJSON_IsObject(item) : cJSON_IsArray(item)) != 0);
        for (const cJSON* child = item->child; child != nullptr; child = child->next) {
            if constexpr (IsMap<Value>) {
                decode(child, value[child->string]);
            } else {
                decode(child, value.emplace_back());
            }
        }
    } else {
        require(cJSON_IsObject(item) != 0);
        // A sidecar of the first release marks so a reading that may be another card's.
        if (std::same_as<Value, Reading> && flag_in(item, "by_position")) {
            return;
        }
        auto take = [&](const char* name, auto& field) {
            if (const cJSON* child = cJSON_GetObjectItemCaseSensitive(item, name)) {
                decode(child, field);
            }
        };
        each_field(take, value);
    }
}

}  // namespace

Json cluster_to_json(const Cluster& cluster) {
    return encode(cluster);
}

Json history_to_json(const QueueHistory& history) {
    return encode(history);
}

QueueHistory history_from_json(const cJSON* object) {
    QueueHistory history;
    decode(object, history);
    return history;
}

Cluster cluster_from_json(const cJSON* object) {
    Cluster cluster;
    decode(object, cluster);
    require(cluster.time > 0 && cluster.time <= k_max_time);
    for (const Node& node : cluster.nodes) {
        require(node.cpus_per_core > 0 && node.cpus_per_core <= k_max_cpus && node.sockets > 0 &&
                node.cores_per_socket > 0 && node.cores_per_socket <= k_max_cpus / node.sockets);
        for (const Gpu& gpu : node.gpus) {
            require(std::ranges::all_of(gpu.holders, [&](size_t job) { return job < cluster.jobs.size(); }));
        }
    }
    for (Job& job : cluster.jobs) {
        require(job.request.nodes > 0 && job.request.tasks > 0 && job.gpus_wanted <= 1e15);
        // The first release tells neither their types nor whose jobs it has left out.
        if (job.request.gpus.empty() && job.gpus_wanted > 0) {
            job.request.gpus = {{"", job.gpus_wanted}};
        }
    }
    cluster.lacks_jobs = cluster.lacks_jobs || (cluster.config.jobs_are_private && cluster.resources.empty());
    // The first release sends no totals, and tells of no reservation's GPUs.
    for (Reservation& reservation : cluster.reservations) {
        if (cluster.resources.empty() &&
            std::ranges::any_of(reservation.nodes, [](const auto& node) { return node.second > 0; })) {
            reservation.caveats = {{"some cores, and perhaps GPUs that this older sidecar does not tell of"}};
        }
    }
    return cluster;
}

}  // namespace gpu_report
