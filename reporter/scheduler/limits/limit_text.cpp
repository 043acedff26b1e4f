#include "reporter/scheduler/limits/limit_text.h"

#include <fmt/core.h>

#include <cmath>

#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

std::string noun_of(std::string_view resource) {
    if (resource.starts_with("gres/gpu")) {
        return resource.size() > 9 ? std::string(resource.substr(9)) + " GPU" : "GPU";
    }
    return resource == "cpu"              ? "CPU"
           : resource == k_running_jobs   ? "running job"
           : resource == k_submitted_jobs ? "submitted job"
           : resource == "billing"        ? "billing unit"
           : resource == "mem"            ? "MiB"
                                          : std::string(resource);
}

std::string hours_text(std::string_view resource, double minutes) {
    return format_count(minutes / 60) + " " + (resource == k_wall_time ? "job" : noun_of(resource)) +
           "-hours";
}

std::string holder_text(const Limit& limit, const std::string& user) {
    return limit.holder == Limit::qos       ? "the QOS " + limit.name
           : limit.holder == Limit::account ? "the account " + limit.name
           : user.empty()                   ? "your association"
                                            : user + "'s association with " + limit.name;
}

std::string minutes_taken_text(const Breach& breach) {
    const Limit& limit = *breach.limit;
    const double used = limit.kind == LimitKind::minutes ? limit.used_minutes().value_or(0) : 0;
    const double committed = limit.committed_minutes().value_or(0);
    if (used >= limit.most) {
        return breach.is_temporary ? ", which are used up until Slurm's count decays or is reset"
                                   : ", which are used up";
    }
    return (used > 0 ? ", with " + format_count(used / 60) + " used" : "") +
           (committed > 0 ? (used > 0 ? " and " : ", with ") + format_count(committed / 60) +
                                " committed to running jobs"
                          : "") +
           ", and the job's time limit needs " + format_count(breach.wanted / 60);
}

}  // namespace

std::string amount_text(std::string_view resource, double amount) {
    const auto count = static_cast<int64_t>(std::min(amount, 1e18));
    return resource == "mem" ? fmt::format("{}M of memory", count) : counted(count, noun_of(resource));
}

std::string limit_text(const Limit& limit, const std::string& user) {
    constexpr auto k_scopes = std::to_array<const char*>(
        {"", "a node", "a job", "a job", "a job", "a user", "an account", "in all", "in all",
         "for the jobs that run", "for the jobs that a user runs", "for the jobs that an account runs"});
    if (limit.kind == LimitKind::wall_time) {
        return holder_text(limit, user) + " allows at most " +
               format_duration(std::llround(limit.most * k_minute));
    }
    return fmt::format("{} {} {} {}", holder_text(limit, user),
                       limit.kind == LimitKind::least_per_job ? "needs at least" : "allows",
                       (counts_minutes(limit.kind) ? hours_text : amount_text)(limit.resource, limit.most),
                       k_scopes.at(static_cast<size_t>(limit.kind)));
}

std::string breach_text(const Breach& breach, const std::string& user) {
    const Limit& limit = *breach.limit;
    return limit_text(limit, user) +
           (counts_minutes(limit.kind) ? minutes_taken_text(breach)
            : breach.is_temporary
                ? fmt::format(", with {} in use", amount_of(limit.count->held, limit.resource))
                : "");
}

std::string wait_text(const Breach& breach, const JobOwner& owner, bool names_job, Time now,
                      const TimeZone& zone) {
    const Limit& limit = *breach.limit;
    if (counts_minutes(limit.kind)) {
        return breach_text(breach, owner.user);
    }
    if (!breach.is_temporary) {
        return limit_text(limit, owner.user) + ", and the job asks for " +
               (limit.kind == LimitKind::wall_time ? format_duration(std::llround(breach.wanted * k_minute))
                                                   : format_count(breach.wanted));
    }
    const double held = amount_of(limit.count->held, limit.resource);
    const std::string most = amount_text(limit.resource, limit.most);
    std::string text =
        limit.holder == Limit::user ? fmt::format("{} holds {} of the {} that they may have in account {}",
                                                  owner.user, held, most, limit.name)
        : limit.kind == LimitKind::in_all
            ? fmt::format("{} {} holds {} of its {}", limit.holder == Limit::qos ? "QOS" : "account",
                          limit.name, held, most)
            : fmt::format("{} holds {} of the {} that QOS {} allows {}",
                          limit.kind == LimitKind::per_user ? owner.user : "account " + owner.account, held,
                          most, limit.name, limit.kind == LimitKind::per_user ? "a user" : "an account");
    text += held < limit.most ? fmt::format(", and the job needs {}", breach.wanted) : "";
    if (const Job* last = breach.lasts_until()) {
        text += fmt::format("; {} ends by {}",
                            names_job || last->info.user == owner.user ? "job " + last->label() : "a job",
                            format_moment(last->end.value(), now, zone));
    }
    return text;
}

}  // namespace gpu_report
