#include "reporter/scheduler/queue/wait_reason.h"

#include <fmt/core.h>

#include <array>

namespace gpu_report {
namespace {

struct KnownReason {
    std::string_view start;  // of Slurm's text, if that is a sentence; else all of it
    WaitReason::Kind kind;
    const char* text;
    const char* fix = "";
};

using enum WaitReason::Kind;

constexpr const char* k_release = "let it go with: scontrol release {}";
constexpr const char* k_ask_for_less = "cancel it, and ask for what a node of the partition has";
constexpr const char* k_other_account = "choose another with: scontrol update JobId={} Account=NAME";
constexpr const char* k_other_qos = "choose another with: scontrol update JobId={} QOS=NAME";
constexpr const char* k_other_partition = "move it with: scontrol update JobId={} Partition=NAME";
constexpr const char* k_other_reservation = "cancel it, and submit it with another reservation or none";

constexpr auto k_known_reasons = std::to_array<KnownReason>({
    {"None", resources, "the scheduler has not looked at it yet"},
    {"Priority", resources, "jobs of a higher priority go first"},
    {"Resources", resources, "it waits for running jobs to make room"},
    {"SchedDefer", resources, "the scheduler starts jobs only in its next round"},
    {"Cleaning", resources, "its last run is still being cleaned up"},
    {"Prolog", resources, "the controller's prolog is running for it"},
    {"Nodes required for job are DOWN", resources,
     "the nodes that it could use are down, drained, or kept for a partition of a higher priority"},
    {"ReqNodeNotAvail, Reserved for maintenance", resources,
     "it would not end before its nodes go into maintenance"},
    {"ReqNodeNotAvail, May be reserved for other job", resources,
     "the nodes that it needs are reserved or planned for other jobs"},
    {"ReqNodeNotAvail", resources, "a node that it needs is down, drained, reserved or in use"},
    {"Constraints", resources, "no node with the features that it asks for is available"},
    {"Reservation", resources, "its reservation has not begun, or has no room"},
    {"Dependency", not_yet, "it waits for another job"},
    {"BeginTime", not_yet, "it may not begin yet"},
    {"JobArrayTaskLimit", not_yet, "its array runs as many tasks at once as it may",
     "raise that with: scontrol update JobId={} ArrayTaskThrottle=N"},
    {"JobHeldUser", blocked, "it is held by its user", k_release},
    {"JobHeldAdmin", blocked, "it is held by an admin", "ask an admin to release it"},
    {"JobHoldMaxRequeue", blocked, "it was requeued too often, and is held", k_release},
    {"launch failed requeued held", blocked, "it failed to launch, and is held", k_release},
    {"job requeued in held state", blocked, "it was requeued, and is held", k_release},
    {"job requeued in special exit state", blocked, "it ended with a code for which it is requeued and held",
     k_release},
    {"user env retrieval failed requeued held", blocked,
     "its user's environment could not be read, and it is held", k_release},
    {"PartitionDown", blocked, "its partition is down", k_other_partition},
    {"PartitionInactive", blocked, "its partition is inactive", k_other_partition},
    {"NodeDown", blocked, "a node that it needs is down"},
    {"FrontEndDown", blocked, "the front-end node is down"},
    {"Licenses", blocked, "it waits for a license"},
    {"NvidiaImexChannels", blocked, "it waits for an NVIDIA IMEX channel"},
    {"MpiPortsBusy", blocked, "it waits for MPI ports"},
    {"MaxPoweredUpNodes", blocked, "as many nodes are powered up as the site allows"},
    {"PowerNotAvail", blocked, "it would take the cluster over its power cap"},
    {"PowerReserved", blocked, "the power that it needs is reserved"},
    {"BurstBufferResources", blocked, "it waits for room in the burst buffer"},
    {"BurstBufferStageIn", blocked, "its files are being copied into the burst buffer"},
    {"BurstBufferOperation", blocked, "an operation on its burst buffer failed"},
    {"FedJobLock", blocked, "the clusters of the federation are settling which one runs it"},
    {"QOSUsageThreshold", blocked, "its fair-share is below what its QOS demands"},
    {"AccountingPolicy", blocked, "a limit of its account or QOS holds it back"},
    {"AssociationJobLimit", blocked, "its association has as many jobs as it may"},
    {"AssociationResourceLimit", blocked, "its association has reached a limit on resources"},
    {"AssociationTimeLimit", blocked, "its association has reached a limit on time"},
    {"QOSJobLimit", blocked, "its QOS has as many jobs as it may"},
    {"QOSResourceLimit", blocked, "its QOS has reached a limit on resources"},
    {"QOSTimeLimit", blocked, "its QOS has reached a limit on time"},
    {"SystemFailure", blocked, "Slurm, a file system or the network failed"},
    {"JobLaunchFailure", blocked, "it could not be launched"},
    {"NonZeroExitCode", blocked, "its last run ended with an error"},
    {"RaisedSignal", blocked, "its last run was ended by a signal"},
    {"OutOfMemory", blocked, "its last run ran out of memory"},
    {"TimeLimit", blocked, "its last run reached its time limit"},
    {"InactiveLimit", blocked, "its last run was inactive for too long"},
    {"DependencyNeverSatisfied", never, "a job that it depends on did not end as it demands",
     "cancel it, or free it with: scontrol update JobId={} Dependency="},
    {"PartitionTimeLimit", never, "its time limit is longer than its partition allows",
     "shorten it with: scontrol update JobId={} TimeLimit=TIME"},
    {"PartitionNodeLimit", never, "it asks for a number of nodes that its partition does not allow",
     k_other_partition},
    {"PartitionConfig", never, "it asks for more than its partition has or allows", k_ask_for_less},
    {"BadConstraints", never, "no node can give what it asks for", k_ask_for_less},
    {"MaxMemPerLimit", never, "it asks for more memory than its partition allows", k_ask_for_less},
    {"InvalidAccount", never, "its account does not exist, or is not its user's", k_other_account},
    {"AccountNotAllowed", never, "its account may not use its partition", k_other_account},
    {"Job's account not permitted", never, "its account may not use its partition", k_other_account},
    {"InvalidQOS", never, "its QOS does not exist, or is not its user's", k_other_qos},
    {"QOSNotAllowed", never, "its QOS may not use its partition", k_other_qos},
    {"Job's QOS not permitted", never, "its QOS may not use its partition", k_other_qos},
    {"ReservationDeleted", never, "its reservation was deleted", k_other_reservation},
    {"ReservationInvalid", never, "it may not use its reservation", k_other_reservation},
    {"DeadLine", never, "it cannot end before its deadline", "submit it again with a later one"},
});

// The codes of limits are made of a holder, Grp, Max or Min, a resource and a scope. The longer words come
// first.
constexpr auto k_limited_resources = std::to_array<std::pair<std::string_view, const char*>>({
    {"Cpu", "CPUs"},
    {"CPU", "CPUs"},
    {"Memory", "memory"},
    {"Mem", "memory"},
    {"Node", "nodes"},
    {"Energy", "energy"},
    {"GRES", "GPUs or other generic resources"},
    {"License", "licenses"},
    {"BB", "burst buffer space"},
    {"Billing", "billing units"},
    {"Unknown", "a resource"},
    {"SubmitJobs", "submitted jobs"},
    {"SubmitJob", "submitted jobs"},
    {"Jobs", "running jobs"},
    {"WallDuration", "time"},
    {"Wall", "time"},
});

struct LimitScope {
    std::string_view bound;
    std::string_view suffix;
    LimitKind kind;
    const char* text;
};

constexpr auto k_limit_scopes = std::to_array<LimitScope>({
    {"Grp", "", LimitKind::in_all, "its {} has reached its limit on {}"},
    {"Grp", "Minutes", LimitKind::minutes, "its {} has too few hours of {} left"},
    {"Grp", "RunMinutes", LimitKind::running_minutes,
     "its {} has committed too many hours of {} to running jobs"},
    {"Max", "", LimitKind::per_user, "its {} has reached its limit on {}"},
    {"Max", "PerUser", LimitKind::per_user, "its user has reached the {}'s limit on {}"},
    {"Max", "PerAccount", LimitKind::per_account, "its account has reached the {}'s limit on {}"},
    {"Max", "RunMinsPerUser", LimitKind::running_minutes_per_user,
     "its user has reached the {}'s limit on the hours of {} committed to running jobs"},
    {"Max", "RunMinsPerAccount", LimitKind::running_minutes_per_account,
     "its account has reached the {}'s limit on the hours of {} committed to running jobs"},
    {"Max", "PerJob", LimitKind::per_job, "it is over its {}'s limit on {} for one job"},
    {"Max", "PerNode", LimitKind::per_node, "it is over its {}'s limit on {} for one node"},
    {"Max", "MinutesPerJob", LimitKind::minutes_per_job,
     "it is over its {}'s limit on the hours of {} for one job"},
    {"Min", "", LimitKind::least_per_job, "it is below its {}'s minimum of {}"},
});

bool take_prefix(std::string_view& text, std::string_view prefix) {
    const bool has_it = text.starts_with(prefix);
    text.remove_prefix(has_it ? prefix.size() : 0);
    return has_it;
}

WaitReason limit_reason(std::string_view code, const LimitScope& scope, std::string_view resource,
                        const char* noun) {
    const LimitKind kind = resource == "Wall"           ? LimitKind::minutes
                           : resource == "WallDuration" ? LimitKind::wall_time
                                                        : scope.kind;
    const bool passes = kind >= LimitKind::per_user;
    return {std::string(code),
            passes ? limit : never,
            fmt::format(fmt::runtime(scope.text), code.starts_with("Assoc") ? "association" : "QOS", noun),
            passes ? "" : "cancel it, and submit it again within that limit",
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
        first.text += " (some of its tasks: " + std::string(text.substr(comma + 1)) + ")";
        return first;
    }
    for (const KnownReason& known : k_known_reasons) {
        const bool is_sentence = names_nodes || known.start.find(' ') != std::string_view::npos;
        if (is_sentence ? text.starts_with(known.start) : text == known.start) {
            const size_t colon = names_nodes ? text.find(':') : std::string_view::npos;
            const std::string nodes(colon == std::string_view::npos ? "" : text.substr(colon + 1));
            return {std::string(names_nodes ? text.substr(0, text.find(',')) : text),
                    known.kind,
                    known.text + (nodes.empty() ? "" : " (" + nodes + ")"),
                    known.fix,
                    {},
                    true,
                    known.kind == resources || (known.kind == blocked && *known.fix == 0),
                    known.start.starts_with("Partition") || known.fix == k_ask_for_less ||
                        known.start.ends_with("NotAllowed") || known.start.ends_with("not permitted")};
        }
    }
    return read_limit_code(text).value_or(
        WaitReason{std::string(text), blocked, "Slurm's reason is " + std::string(text), {}, {}, false});
}

}  // namespace gpu_report
