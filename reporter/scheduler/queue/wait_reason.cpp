#include "reporter/scheduler/queue/wait_reason.h"

#include <array>

namespace gpu_report {
namespace {

struct KnownFix {
    MessageId advice = {};
    std::string_view command = {};
};

struct KnownReason {
    std::string_view start;  // of Slurm's text, if that is a sentence; else all of it
    WaitReason::Kind kind;
    MessageId text;
    KnownFix fix = {};
};

using enum WaitReason::Kind;

constexpr KnownFix k_release{"let_go_with"_msg, "scontrol release {}"};
constexpr KnownFix k_ask_for_less{"cancel_and_ask_for_what"_msg};
constexpr KnownFix k_other_account{"choose_another_with"_msg, "scontrol update JobId={} Account=NAME"};
constexpr KnownFix k_other_qos{"choose_another_with"_msg, "scontrol update JobId={} QOS=NAME"};
constexpr KnownFix k_other_partition{"move_with"_msg, "scontrol update JobId={} Partition=NAME"};
constexpr KnownFix k_other_reservation{"cancel_and_submit_with_another"_msg};

constexpr auto k_known_reasons = std::to_array<KnownReason>({
    {"None", resources, "scheduler_not_looked_at_yet"_msg},
    {"Priority", resources, "jobs_higher_priority_go_first"_msg},
    {"Resources", resources, "waits_for_running_jobs_make"_msg},
    {"SchedDefer", resources, "scheduler_starts_jobs_only_in"_msg},
    {"Cleaning", resources, "last_run_still_being_cleaned"_msg},
    {"Prolog", resources, "controller_prolog_running_for"_msg},
    {"Nodes required for job are DOWN", resources, "nodes_could_use_down_drained"_msg},
    {"ReqNodeNotAvail, Reserved for maintenance", resources, "would_not_end_before_nodes"_msg},
    {"ReqNodeNotAvail, May be reserved for other job", resources, "nodes_needs_reserved_or_planned"_msg},
    {"ReqNodeNotAvail", resources, "node_needs_down_drained_reserved"_msg},
    {"Constraints", resources, "no_node_with_features_asks"_msg},
    {"Reservation", resources, "reservation_not_begun_or_no"_msg},
    {"Dependency", not_yet, "waits_for_another_job"_msg},
    {"BeginTime", not_yet, "may_not_begin_yet"_msg},
    {"JobArrayTaskLimit",
     not_yet,
     "array_runs_as_many_tasks"_msg,
     {"raise_with"_msg, "scontrol update JobId={} ArrayTaskThrottle=N"}},
    {"JobHeldUser", blocked, "held_by_user"_msg, k_release},
    {"JobHeldAdmin", blocked, "held_by_admin"_msg, {"ask_admin_release"_msg}},
    {"JobHoldMaxRequeue", blocked, "requeued_too_often_and_held"_msg, k_release},
    {"launch failed requeued held", blocked, "failed_launch_and_held"_msg, k_release},
    {"job requeued in held state", blocked, "requeued_and_held"_msg, k_release},
    {"job requeued in special exit state", blocked, "ended_with_special_exit"_msg, k_release},
    {"user env retrieval failed requeued held", blocked, "user_environment_could_not_be"_msg, k_release},
    {"PartitionDown", blocked, "partition_down"_msg, k_other_partition},
    {"PartitionInactive", blocked, "partition_inactive"_msg, k_other_partition},
    {"NodeDown", blocked, "node_needs_down"_msg},
    {"FrontEndDown", blocked, "front_end_node_down"_msg},
    {"Licenses", blocked, "waits_for_license"_msg},
    {"NvidiaImexChannels", blocked, "waits_for_nvidia_imex_channel"_msg},
    {"MpiPortsBusy", blocked, "waits_for_mpi_ports"_msg},
    {"MaxPoweredUpNodes", blocked, "as_many_nodes_powered_up"_msg},
    {"PowerNotAvail", blocked, "would_take_cluster_over_power"_msg},
    {"PowerReserved", blocked, "power_needs_reserved"_msg},
    {"BurstBufferResources", blocked, "waits_for_room_in_burst"_msg},
    {"BurstBufferStageIn", blocked, "files_being_copied_into_burst"_msg},
    {"BurstBufferOperation", blocked, "operation_on_burst_buffer_failed"_msg},
    {"FedJobLock", blocked, "clusters_federation_settling_which_one"_msg},
    {"QOSUsageThreshold", blocked, "fair_share_below_what_qos"_msg},
    {"AccountingPolicy", blocked, "limit_account_or_qos_holds"_msg},
    {"AssociationJobLimit", blocked, "association_as_many_jobs_as"_msg},
    {"AssociationResourceLimit", blocked, "association_reached_limit_on_resources"_msg},
    {"AssociationTimeLimit", blocked, "association_reached_limit_on_time"_msg},
    {"QOSJobLimit", blocked, "qos_as_many_jobs_as"_msg},
    {"QOSResourceLimit", blocked, "qos_reached_limit_on_resources"_msg},
    {"QOSTimeLimit", blocked, "qos_reached_limit_on_time"_msg},
    {"SystemFailure", blocked, "slurm_file_system_or_network"_msg},
    {"JobLaunchFailure", blocked, "could_not_be_launched"_msg},
    {"NonZeroExitCode", blocked, "last_run_ended_with_error"_msg},
    {"RaisedSignal", blocked, "last_run_ended_by_signal"_msg},
    {"OutOfMemory", blocked, "last_run_ran_out_memory"_msg},
    {"TimeLimit", blocked, "last_run_reached_time_limit"_msg},
    {"InactiveLimit", blocked, "last_run_inactive_for_too"_msg},
    {"DependencyNeverSatisfied",
     never,
     "job_depends_on_did_not"_msg,
     {"cancel_or_free_with"_msg, "scontrol update JobId={} Dependency="}},
    {"PartitionTimeLimit",
     never,
     "time_limit_longer_than_partition"_msg,
     {"shorten_with"_msg, "scontrol update JobId={} TimeLimit=TIME"}},
    {"PartitionNodeLimit", never, "asks_for_number_nodes_partition"_msg, k_other_partition},
    {"PartitionConfig", never, "asks_for_more_than_partition"_msg, k_ask_for_less},
    {"BadConstraints", never, "no_node_can_give_what"_msg, k_ask_for_less},
    {"MaxMemPerLimit", never, "asks_for_more_memory_than"_msg, k_ask_for_less},
    {"InvalidAccount", never, "account_does_not_exist_or"_msg, k_other_account},
    {"AccountNotAllowed", never, "account_may_not_use_partition"_msg, k_other_account},
    {"Job's account not permitted", never, "account_may_not_use_partition"_msg, k_other_account},
    {"InvalidQOS", never, "qos_does_not_exist_or"_msg, k_other_qos},
    {"QOSNotAllowed", never, "qos_may_not_use_partition"_msg, k_other_qos},
    {"Job's QOS not permitted", never, "qos_may_not_use_partition"_msg, k_other_qos},
    {"ReservationDeleted", never, "reservation_deleted"_msg, k_other_reservation},
    {"ReservationInvalid", never, "may_not_use_reservation"_msg, k_other_reservation},
    {"DeadLine", never, "cannot_end_before_deadline"_msg, {"submit_again_with_later_one"_msg}},
});

// The codes of limits are made of a holder, Grp, Max or Min, a resource and a scope. The longer words come
// first.
constexpr auto k_limited_resources = std::to_array<std::pair<std::string_view, MessageId>>({
    {"Cpu", "limited_cpus"_msg},
    {"CPU", "limited_cpus"_msg},
    {"Memory", "memory"_msg},
    {"Mem", "memory"_msg},
    {"Node", "nodes"_msg},
    {"Energy", "energy"_msg},
    {"GRES", "gpus_or_other_generic_resources"_msg},
    {"License", "licenses"_msg},
    {"BB", "burst_buffer_space"_msg},
    {"Billing", "billing_units"_msg},
    {"Unknown", "resource"_msg},
    {"SubmitJobs", "submitted_jobs"_msg},
    {"SubmitJob", "submitted_jobs"_msg},
    {"Jobs", "running_jobs"_msg},
    {"WallDuration", "time"_msg},
    {"Wall", "time"_msg},
});

struct LimitScope {
    std::string_view bound;
    std::string_view suffix;
    LimitKind kind;
};

constexpr auto k_limit_scopes = std::to_array<LimitScope>({
    {"Grp", "", LimitKind::in_all},
    {"Grp", "Minutes", LimitKind::minutes},
    {"Grp", "RunMinutes", LimitKind::running_minutes},
    {"Max", "", LimitKind::per_user},
    {"Max", "PerUser", LimitKind::per_user},
    {"Max", "PerAccount", LimitKind::per_account},
    {"Max", "RunMinsPerUser", LimitKind::running_minutes_per_user},
    {"Max", "RunMinsPerAccount", LimitKind::running_minutes_per_account},
    {"Max", "PerJob", LimitKind::per_job},
    {"Max", "PerNode", LimitKind::per_node},
    {"Max", "MinutesPerJob", LimitKind::minutes_per_job},
    {"Min", "", LimitKind::least_per_job},
});

bool take_prefix(std::string_view& text, std::string_view prefix) {
    const bool has_it = text.starts_with(prefix);
    text.remove_prefix(has_it ? prefix.size() : 0);
    return has_it;
}

Message scope_text(const LimitScope& scope, const Message& holder, MessageId noun) {
    switch (scope.kind) {
    case LimitKind::minutes:
        return "too_few_hours_left"_msg(holder, noun);
    case LimitKind::running_minutes:
        return "committed_too_many_hours_running"_msg(holder, noun);
    case LimitKind::per_user:
        return scope.suffix.empty() ? "reached_limit_on"_msg(holder, noun)
                                    : "user_reached_limit_on"_msg(holder, noun);
    case LimitKind::per_account:
        return "account_reached_limit_on"_msg(holder, noun);
    case LimitKind::running_minutes_per_user:
        return "user_reached_limit_on"_msg(holder, "hours_committed_running_jobs"_msg(noun));
    case LimitKind::running_minutes_per_account:
        return "account_reached_limit_on"_msg(holder, "hours_committed_running_jobs"_msg(noun));
    case LimitKind::per_job:
        return "over_limit_on_for_one"_msg(holder, noun);
    case LimitKind::per_node:
        return "over_limit_on_for_one_node"_msg(holder, noun);
    case LimitKind::minutes_per_job:
        return "over_limit_on_for_one"_msg(holder, "hours"_msg(noun));
    case LimitKind::least_per_job:
        return "below_minimum"_msg(holder, noun);
    default:
        return "reached_limit_on"_msg(holder, noun);
    }
}

WaitReason limit_reason(std::string_view code, const LimitScope& scope, std::string_view resource,
                        MessageId noun) {
    const LimitKind kind = resource == "Wall"           ? LimitKind::minutes
                           : resource == "WallDuration" ? LimitKind::wall_time
                                                        : scope.kind;
    const bool passes = kind >= LimitKind::per_user;
    return {std::string(code),
            passes ? limit : never,
            scope_text(scope, code.starts_with("Assoc") ? "association"_msg : verbatim("QOS"), noun),
            passes ? Message() : "cancel_and_submit_again_within"_msg,
            {},
            kind,
            true,
            passes,
            true};
}

std::optional<WaitReason> read_limit_code(std::string_view code) {
    std::string_view rest = code;
    if (!take_prefix(rest, "Assoc")) {
        take_prefix(rest, "QOS");
    }
    for (const std::string_view ending : {"Limit", "NotSatisfied"}) {
        rest.remove_suffix(rest.ends_with(ending) ? ending.size() : 0);
    }
    for (const LimitScope& scope : k_limit_scopes) {
        for (const auto& [resource, noun] : k_limited_resources) {
            if (std::string_view tail = rest;
                take_prefix(tail, scope.bound) && take_prefix(tail, resource) && tail == scope.suffix) {
                return limit_reason(code, scope, resource, noun);
            }
        }
    }
    return std::nullopt;
}

}  // namespace

WaitReason read_wait_reason(std::string_view text) {
    // Slurm prints a sentence in place of these two.
    if (text.starts_with("Reservation ")) {
        return read_wait_reason(text.ends_with(" is invalid") ? "ReservationInvalid" : "ReservationDeleted");
    }
    const bool names_nodes = text.starts_with("ReqNodeNotAvail,");
    // squeue joins the reasons of an array's tasks. That of the tasks that were never split off comes first.
    if (const size_t comma = text.find(',');
        comma != std::string_view::npos && !names_nodes && text.find(' ') > comma) {
        WaitReason first = read_wait_reason(text.substr(0, comma));
        first.text = "some_tasks"_msg(first.text, text.substr(comma + 1));
        return first;
    }
    for (const KnownReason& known : k_known_reasons) {
        const bool is_sentence = names_nodes || known.start.find(' ') != std::string_view::npos;
        if (is_sentence ? text.starts_with(known.start) : text == known.start) {
            const size_t colon = names_nodes ? text.find(':') : std::string_view::npos;
            const std::string nodes(colon == std::string_view::npos ? "" : text.substr(colon + 1));
            return {std::string(names_nodes ? text.substr(0, text.find(',')) : text),
                    known.kind,
                    nodes.empty() ? known.text : "with_particulars"_msg(known.text, nodes),
                    known.fix.advice,
                    known.fix.command,
                    {},
                    true,
                    known.kind == resources || (known.kind == blocked && known.fix.advice.name.empty()),
                    known.start.starts_with("Partition") || known.fix.advice == k_ask_for_less.advice ||
                        known.start.ends_with("NotAllowed") || known.start.ends_with("not permitted")};
        }
    }
    if (auto of_limit = read_limit_code(text)) {
        return std::move(*of_limit);
    }
    return {.code = std::string(text), .text = "slurm_reason"_msg(text), .is_known = false};
}

}  // namespace gpu_report
