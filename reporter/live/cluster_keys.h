// The keys of the protocol between sidecars, for both writing and reading. They stay when a member is
// renamed.
#pragma once

#include <concepts>

#include "reporter/model/cluster.h"

namespace gpu_report {

template <typename Value, typename Plain>
concept Like = std::same_as<std::remove_const_t<Value>, Plain>;

void each_field(auto& visit, Like<Reading> auto& value) {
    visit("utilisation", value.utilisation);
    visit("memory_used_mib", value.memory_used_mib);
    visit("memory_total_mib", value.memory_total_mib);
    visit("lacks_video", value.lacks_video);
    visit("power_watts", value.power_watts);
    visit("temperature", value.temperature);
    visit("is_throttled", value.is_throttled);
    visit("sm_activity", value.sm_activity);
    visit("tensor_activity", value.tensor_activity);
    visit("memory_activity", value.memory_activity);
    visit("power_limit_watts", value.power_limit_watts);
    visit("is_hot", value.is_hot);
    visit("is_power_braked", value.is_power_braked);
    visit("is_power_capped", value.is_power_capped);
}

void each_field(auto& visit, Like<Gpu> auto& value) {
    visit("index", value.index);
    visit("type", value.type);
    visit("use", value.use);
    visit("holders", value.holders);
    visit("uuid", value.uuid);
    visit("bus_id", value.bus_id);
    visit("reading", value.reading);
    visit("is_sick", value.is_sick);
    visit("memory_mib", value.memory_mib);
}

void each_field(auto& visit, Like<GpuName> auto& value) {
    visit("index", value.index);
    visit("uuid", value.uuid);
    visit("bus_id", value.bus_id);
}

void each_field(auto& visit, Like<Fault> auto& value) {
    visit("kind", value.kind);
    visit("text", value.text);
    visit("gpu", value.gpu);
    visit("slurm_index", value.slurm_index);
    visit("xid", value.xid);
    visit("since", value.since);
}

void each_field(auto& visit, Like<NodeState> auto& value) {
    visit("condition", value.condition);
    visit("obstacle", value.obstacle);
    visit("powered_down", value.powered_down);
    visit("booting", value.booting);
    visit("planned", value.planned);
    visit("completing", value.completing);
}

void each_field(auto& visit, Like<Caveat> auto& value) {
    visit("text", value.text);
    visit("only_for_fit", value.only_for_fit);
}

void each_field(auto& visit, Like<NodeGres> auto& value) {
    visit("name", value.name);
    visit("type", value.type);
    visit("count", value.count);
    visit("in_use", value.in_use);
    visit("most_left_on_a_gpu", value.most_left_on_a_gpu);
}

void each_field(auto& visit, Like<Node> auto& value) {
    visit("name", value.name);
    visit("features", value.features);
    visit("state_text", value.state_text);
    visit("state", value.state);
    visit("reason", value.reason);
    visit("why_use_unknown", value.why_use_unknown);
    visit("owner", value.owner);
    visit("partitions", value.partitions);
    visit("cpus", value.cpus);
    visit("cpus_allocated", value.cpus_allocated);
    visit("cpus_per_core", value.cpus_per_core);
    visit("memory_mib", value.memory_mib);
    visit("memory_allocated_mib", value.memory_allocated_mib);
    visit("gpus", value.gpus);
    visit("units_per_gpu", value.units_per_gpu);
    visit("faults", value.faults);
    visit("mcs_label", value.mcs_label);
    visit("sockets", value.sockets);
    visit("gpu_sockets", value.gpu_sockets);
    visit("cores_per_socket", value.cores_per_socket);
    visit("block", value.block);
    visit("block_is_in_use", value.block_is_in_use);
    visit("caveats", value.caveats);
    visit("other_gres", value.other_gres);
    visit("tmp_disk_mib", value.tmp_disk_mib);
    visit("weight", value.weight);
    visit("fabric", value.fabric);
    visit("threads_per_core", value.threads_per_core);
}

void each_field(auto& visit, Like<MemoryRules> auto& value) {
    visit("default_per_gpu", value.default_per_gpu);
    visit("default_per_cpu", value.default_per_cpu);
    visit("default_per_node", value.default_per_node);
    visit("max_per_cpu", value.max_per_cpu);
    visit("max_per_node", value.max_per_node);
}

void each_field(auto& visit, Like<Partition> auto& value) {
    visit("name", value.name);
    visit("state", value.state);
    visit("is_default", value.is_default);
    visit("allow_groups", value.allow_groups);
    visit("allow_accounts", value.allow_accounts);
    visit("deny_accounts", value.deny_accounts);
    visit("allow_qos", value.allow_qos);
    visit("deny_qos", value.deny_qos);
    visit("qos", value.qos);
    visit("root_only", value.root_only);
    visit("refuses_root", value.refuses_root);
    visit("needs_reservation", value.needs_reservation);
    visit("whole_nodes", value.whole_nodes);
    visit("one_user_a_node", value.one_user_a_node);
    visit("default_time", value.default_time);
    visit("max_time", value.max_time);
    visit("min_nodes", value.min_nodes);
    visit("max_nodes", value.max_nodes);
    visit("max_cpus_per_node", value.max_cpus_per_node);
    visit("default_cpus_per_gpu", value.default_cpus_per_gpu);
    visit("memory", value.memory);
    visit("whole_blocks", value.whole_blocks);
    visit("jobs_per_core", value.jobs_per_core);
    visit("forces_sharing", value.forces_sharing);
    visit("max_cpus_per_socket", value.max_cpus_per_socket);
    visit("resources", value.resources);
    visit("billing_weights", value.billing_weights);
    visit("priority_tier", value.priority_tier);
    visit("preempt_mode", value.preempt_mode);
    visit("caveats", value.caveats);
    visit("node_count", value.node_count);
    visit("submit_hosts", value.submit_hosts);
}

void each_field(auto& visit, Like<McsRules> auto& value) {
    visit("plugin", value.plugin);
    visit("labels_every_job", value.labels_every_job);
    visit("separates_every_job", value.separates_every_job);
    visit("groups", value.groups);
}

void each_field(auto& visit, Like<SlurmConfig> auto& value) {
    visit("cluster", value.cluster);
    visit("slurm_user", value.slurm_user);
    visit("has_database", value.has_database);
    visit("jobs_are_private", value.jobs_are_private);
    visit("usage_is_private", value.usage_is_private);
    visit("nodes_are_private", value.nodes_are_private);
    visit("reservations_are_private", value.reservations_are_private);
    visit("accounts_are_private", value.accounts_are_private);
    visit("users_are_private", value.users_are_private);
    visit("partitions_are_private", value.partitions_are_private);
    visit("enforces_accounts", value.enforces_accounts);
    visit("has_nested_account_lists", value.has_nested_account_lists);
    visit("enforces_limits", value.enforces_limits);
    visit("enforces_qos", value.enforces_qos);
    visit("allocates_memory", value.allocates_memory);
    visit("whole_nodes", value.whole_nodes);
    visit("default_cpus_per_gpu", value.default_cpus_per_gpu);
    visit("memory", value.memory);
    visit("has_blocks", value.has_blocks);
    visit("preempts", value.preempts);
    visit("has_time_slices", value.has_time_slices);
    visit("knows_sharing_jobs", value.knows_sharing_jobs);
    visit("can_change_gpu_type", value.can_change_gpu_type);
    visit("mcs", value.mcs);
    visit("has_safe_limits", value.has_safe_limits);
    visit("has_fair_share", value.has_fair_share);
    visit("bills_largest_resource", value.bills_largest_resource);
    visit("usage_half_life", value.usage_half_life);
    visit("usage_reset", value.usage_reset);
    visit("preempts_by_qos", value.preempts_by_qos);
    visit("preempt_mode", value.preempt_mode);
    visit("preempt_exempt_time", value.preempt_exempt_time);
    visit("version", value.version);
    visit("bills_gres_apart", value.bills_gres_apart);
    visit("has_submit_rules", value.has_submit_rules);
    visit("refuses_over_limits", value.refuses_over_limits);
    visit("refuses_for_any_partition", value.refuses_for_any_partition);
    visit("max_array_size", value.max_array_size);
    visit("one_task_a_core", value.one_task_a_core);
    visit("allocates_sockets", value.allocates_sockets);
    visit("has_switches", value.has_switches);
}

void each_field(auto& visit, Like<Caller> auto& value) {
    visit("user", value.user);
    visit("groups", value.groups);
}

void each_field(auto& visit, Like<Window> auto& value) {
    visit("from", value.from);
    visit("to", value.to);
}

void each_field(auto& visit, Like<Reservation> auto& value) {
    visit("name", value.name);
    visit("during", value.during);
    visit("flags", value.flags);
    visit("users", value.users);
    visit("groups", value.groups);
    visit("accounts", value.accounts);
    visit("partition", value.partition);
    visit("nodes", value.nodes);
    visit("qos", value.qos);
    visit("allowed_partitions", value.allowed_partitions);
    visit("cores", value.cores);
    visit("gpus", value.gpus);
    visit("caveats", value.caveats);
}

void each_field(auto& visit, Like<Membership> auto& value) {
    visit("parent", value.parent);
    visit("position", value.position);
}

void each_field(auto& visit, Like<JobInfo> auto& value) {
    visit("id", value.id);
    visit("array", value.array);
    visit("het", value.het);
    visit("user", value.user);
    visit("account", value.account);
    visit("partition", value.partition);
    visit("qos", value.qos);
    visit("name", value.name);
}

void each_field(auto& visit, Like<GpuAmount> auto& value) {
    visit("type", value.type);
    visit("count", value.count);
}

void each_field(auto& visit, Like<Allocation> auto& value) {
    visit("cpus", value.cpus);
    visit("memory_mib", value.memory_mib);
    visit("gpus", value.gpus);
    visit("shards", value.shards);
}

void each_field(auto& visit, Like<ResourceRequest> auto& value) {
    visit("gpus", value.gpus);
    visit("shards", value.shards);
    visit("gpu_option", value.gpu_option);
    visit("gpus_in_option", value.gpus_in_option);
    visit("nodes", value.nodes);
    visit("whole_nodes", value.whole_nodes);
    visit("features", value.features);
    visit("required_nodes", value.required_nodes);
    visit("dependency", value.dependency);
    visit("licenses", value.licenses);
    visit("priority", value.priority);
    visit("array", value.array);
    visit("task_ids", value.task_ids);
    visit("tasks", value.tasks);
    visit("most_tasks_running", value.most_tasks_running);
    visit("excluded_nodes", value.excluded_nodes);
    visit("least_time", value.least_time);
}

void each_field(auto& visit, Like<Job> auto& value) {
    visit("info", value.info);
    visit("state", value.state);
    visit("nodes", value.nodes);
    visit("submit", value.submit);
    visit("start", value.start);
    visit("end", value.end);
    visit("time_limit", value.time_limit);
    visit("time_used", value.time_used);
    visit("allocation", value.allocation);
    visit("tres", value.tres);
    visit("reason", value.reason);
    visit("planned_nodes", value.planned_nodes);
    visit("gpus_wanted", value.gpus_wanted);
    visit("cores", value.cores);
    visit("reservation", value.reservation);
    visit("shares_cores", value.shares_cores);
    visit("eligible", value.eligible);
    visit("request", value.request);
}

void each_field(auto& visit, Like<LimitSet> auto& value) {
    visit("max_wall", value.max_wall);
    visit("per_job", value.per_job);
    visit("per_node", value.per_node);
    visit("per_user", value.per_user);
    visit("per_account", value.per_account);
    visit("in_all", value.in_all);
    visit("least_per_job", value.least_per_job);
    visit("minutes_per_job", value.minutes_per_job);
    visit("running_minutes", value.running_minutes);
    visit("minutes", value.minutes);
    visit("running_minutes_per_user", value.running_minutes_per_user);
    visit("running_minutes_per_account", value.running_minutes_per_account);
}

void each_field(auto& visit, Like<LimitUse> auto& value) {
    visit("in_all", value.in_all);
    visit("running_minutes", value.running_minutes);
    visit("minutes", value.minutes);
}

void each_field(auto& visit, Like<Qos> auto& value) {
    visit("name", value.name);
    visit("limits", value.limits);
    visit("outranks_partition_qos", value.outranks_partition_qos);
    visit("outranks_partition_time", value.outranks_partition_time);
    visit("outranks_partition_min_nodes", value.outranks_partition_min_nodes);
    visit("outranks_partition_max_nodes", value.outranks_partition_max_nodes);
    visit("needs_reservation", value.needs_reservation);
    visit("is_relative", value.is_relative);
    visit("usage_factor", value.usage_factor);
    visit("plans_with_usage_factor", value.plans_with_usage_factor);
    visit("never_decays", value.never_decays);
    visit("limit_factor", value.limit_factor);
    visit("preempts", value.preempts);
    visit("preempt_mode", value.preempt_mode);
    visit("preempt_exempt_time", value.preempt_exempt_time);
    visit("use", value.use);
}

void each_field(auto& visit, Like<Association> auto& value) {
    visit("account", value.account);
    visit("user", value.user);
    visit("partition", value.partition);
    visit("parent", value.parent);
    visit("qos", value.qos);
    visit("default_qos", value.default_qos);
    visit("limits", value.limits);
    visit("use", value.use);
    visit("fair_share", value.fair_share);
}

void each_field(auto& visit, Like<Limits> auto& value) {
    visit("default_accounts", value.default_accounts);
    visit("coordinators", value.coordinators);
    visit("associations", value.associations);
    visit("qos", value.qos);
    visit("is_partial", value.is_partial);
    visit("time", value.time);
}

void each_field(auto& visit, Like<Distribution> auto& value) {
    visit("values", value.values);
}

void each_field(auto& visit, Like<Calibration> auto& value) {
    visit("type", value.type);
    visit("prefers_baseline", value.prefers_baseline);
    visit("from", value.from);
    visit("middle", value.middle);
    visit("to", value.to);
}

void each_field(auto& visit, Like<QueueHistory::Batch> auto& value) {
    visit("from", value.from);
    visit("to", value.to);
    visit("ended", value.ended);
    visit("shares", value.shares);
}

void each_field(auto& visit, Like<QueueHistory::TimeUsed> auto& value) {
    visit("user", value.user);
    visit("limit", value.limit);
    visit("shares", value.shares);
    visit("batches", value.batches);
}

void each_field(auto& visit, Like<QueueHistory::Overtaking> auto& value) {
    visit("user", value.user);
    visit("factors", value.factors);
}

void each_field(auto& visit, Like<QueueHistory::Waits> auto& value) {
    visit("type", value.type);
    visit("size", value.size);
    visit("seconds", value.seconds);
    visit("lately", value.lately);
}

void each_field(auto& visit, Like<QueueHistory> auto& value) {
    visit("time_used", value.time_used);
    visit("overtaking", value.overtaking);
    visit("waits", value.waits);
    visit("calibrations", value.calibrations);
}

void each_field(auto& visit, Like<Cluster> auto& value) {
    visit("name", value.name);
    visit("config", value.config);
    visit("caller", value.caller);
    visit("limits", value.limits);
    visit("nodes", value.nodes);
    visit("partitions", value.partitions);
    visit("reservations", value.reservations);
    visit("jobs", value.jobs);
    visit("time", value.time);
    visit("is_stale", value.is_stale);
    visit("resources", value.resources);
    visit("hidden_nodes", value.hidden_nodes);
    visit("lacks_jobs", value.lacks_jobs);
    visit("lacks_reservations", value.lacks_reservations);
    visit("history", value.history);
}

}  // namespace gpu_report
