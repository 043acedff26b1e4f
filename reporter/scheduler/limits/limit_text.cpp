#include "reporter/scheduler/limits/limit_text.h"

#include <fmt/core.h>

#include <cmath>

#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

// Empty for GPUs of any type.
std::string_view gpu_type_in(std::string_view resource) {
    return resource.substr(std::min(resource.size(), std::string_view("gres/gpu:").size()));
}

Message hours_text(std::string_view resource, double minutes) {
    const std::string hours = format_count(minutes / 60);
    if (is_gpu_resource(resource)) {
        const std::string type(gpu_type_in(resource));
        return "n_hours"_msg(hours, type.empty() ? "GPU" : type + " GPU");
    }
    return resource == k_wall_time ? "n_job_hours"_msg(hours)
           : resource == "node"    ? "n_node_hours"_msg(hours)
           : resource == "billing" ? "n_billing_hours"_msg(hours)
                                   : "n_hours"_msg(hours, resource == "cpu"   ? "CPU"
                                                          : resource == "mem" ? "MiB"
                                                                              : resource);
}

Message holder_text(const Limit& limit, const std::string& user) {
    return limit.holder == Limit::qos       ? "qos"_msg(limit.name)
           : limit.holder == Limit::account ? "account"_msg(limit.name)
           : user.empty()                   ? "your_association"_msg
                                            : "association_with"_msg(user, limit.name);
}

Message minutes_taken_text(const Breach& breach) {
    const Limit& limit = *breach.limit;
    const double used = limit.kind == LimitKind::minutes ? limit.used_minutes().value_or(0) : 0;
    const double committed = limit.committed_minutes().value_or(0);
    if (used >= limit.most) {
        return breach.is_temporary ? "which_used_up_until_slurm"_msg : "which_used_up"_msg;
    }
    const auto hours = [](double minutes) { return format_count(minutes / 60); };
    const Message taken = used > 0 && committed > 0
                              ? "with_used_and_committed_running"_msg(hours(used), hours(committed))
                          : used > 0      ? "with_used"_msg(hours(used))
                          : committed > 0 ? "with_committed_running_jobs"_msg(hours(committed))
                                          : Message();
    return joined({taken, "and_job_time_limit_needs"_msg(hours(breach.wanted))}, ", ");
}

Message holdings_text(const Limit& limit, const JobOwner& owner, const std::string& held) {
    const Message most = amount_text(limit.resource, limit.most);
    if (limit.holder == Limit::user) {
        return "holds_they_may_have_in"_msg(owner.user, held, most, limit.name);
    }
    if (limit.kind == LimitKind::in_all) {
        return "holds"_msg(
            limit.holder == Limit::qos ? verbatim("QOS " + limit.name) : "account_2"_msg(limit.name), held,
            most);
    }
    return limit.kind == LimitKind::per_user
               ? "holds_qos_allows_user"_msg(owner.user, held, most, limit.name)
               : "holds_qos_allows_account"_msg("account_2"_msg(owner.account), held, most, limit.name);
}

}  // namespace

Message amount_text(std::string_view resource, double amount) {
    const auto count = static_cast<int64_t>(std::min(amount, 1e18));
    if (is_gpu_resource(resource)) {
        const std::string_view type = gpu_type_in(resource);
        return type.empty() ? "n_gpu"_msg(count) : "n_gpu_2"_msg(count, type);
    }
    return resource == "mem"              ? "n_m_memory"_msg(count)
           : resource == "cpu"            ? "n_cpu"_msg(count)
           : resource == "node"           ? "n_node"_msg(count)
           : resource == k_running_jobs   ? "n_running_job"_msg(count)
           : resource == k_submitted_jobs ? "n_submitted_job"_msg(count)
           : resource == "billing"        ? "n_billing_unit"_msg(count)
                                          : "n_of_resource"_msg(count, resource);
}

Message limit_text(const Limit& limit, const std::string& user) {
    const Message holder = holder_text(limit, user);
    const Message most = limit.kind == LimitKind::wall_time
                             ? verbatim(format_duration(std::llround(limit.most * k_minute)))
                         : counts_minutes(limit.kind) ? hours_text(limit.resource, limit.most)
                                                      : amount_text(limit.resource, limit.most);
    switch (limit.kind) {
    case LimitKind::wall_time:
        return "allows_at_most_2"_msg(holder, most);
    case LimitKind::per_node:
        return "allows_node"_msg(holder, most);
    case LimitKind::per_job:
    case LimitKind::minutes_per_job:
        return "allows_job"_msg(holder, most);
    case LimitKind::least_per_job:
        return "needs_at_least_job"_msg(holder, most);
    case LimitKind::per_user:
        return "allows_user"_msg(holder, most);
    case LimitKind::per_account:
        return "allows_account"_msg(holder, most);
    case LimitKind::running_minutes:
        return "allows_for_jobs_run"_msg(holder, most);
    case LimitKind::running_minutes_per_user:
        return "allows_for_jobs_of_user"_msg(holder, most);
    case LimitKind::running_minutes_per_account:
        return "allows_for_jobs_of_account"_msg(holder, most);
    case LimitKind::in_all:
    case LimitKind::minutes:
        break;
    }
    return "allows_in_all"_msg(holder, most);
}

Message breach_text(const Breach& breach, const std::string& user) {
    const Limit& limit = *breach.limit;
    const Message taken =
        counts_minutes(limit.kind) ? minutes_taken_text(breach)
        : breach.is_temporary
            ? "with_in_use"_msg(fmt::format("{}", amount_of(limit.count->held, limit.resource)))
            : Message();
    return joined({limit_text(limit, user), taken}, ", ");
}

Message wait_text(const Breach& breach, const JobOwner& owner, bool names_job, Time now,
                  const TimeZone& zone) {
    const Limit& limit = *breach.limit;
    if (counts_minutes(limit.kind)) {
        return breach_text(breach, owner.user);
    }
    if (!breach.is_temporary) {
        const std::string wanted = limit.kind == LimitKind::wall_time
                                       ? format_duration(std::llround(breach.wanted * k_minute))
                                       : format_count(breach.wanted);
        return joined({limit_text(limit, owner.user), "and_job_asks_for"_msg(wanted)}, ", ");
    }
    const double held = amount_of(limit.count->held, limit.resource);
    Message text =
        joined({holdings_text(limit, owner, fmt::format("{}", held)),
                held < limit.most ? "and_job_needs"_msg(fmt::format("{}", breach.wanted)) : Message()},
               ", ");
    const Job* last = breach.lasts_until();
    if (last == nullptr) {
        return text;
    }
    const Message end = format_moment(last->end.value(), now, zone);
    const bool is_named = names_job || last->info.user == owner.user;
    return joined({text, is_named ? "job_ends_by"_msg(last->label(), end) : "job_ends_by_2"_msg(end)}, "; ");
}

}  // namespace gpu_report
