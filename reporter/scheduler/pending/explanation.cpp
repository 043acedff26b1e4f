#include "reporter/scheduler/pending/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "reporter/scheduler/limits/limit_text.h"
#include "reporter/scheduler/request/sbatch_options.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

std::string shorten_to(Seconds time, JobId id) {
    return fmt::format("shorten it with: scontrol update JobId={} TimeLimit={}", id, slurm_duration(time));
}

std::string fix_for(const Breach& breach, const LimitRequest& request, const PendingJob& row) {
    const Limit& limit = *breach.limit;
    const Seconds time = limit.kind == LimitKind::wall_time
                             ? std::llround(limit.most * k_minute)
                             : time_left_under(limit, request, *row.cluster).value_or(0);
    if (time > 0) {
        return shorten_to(time, row.id());
    }
    if (counts_minutes(limit.kind)) {
        return fmt::format(
            "ask an admin for more, or choose another account or QOS with: scontrol update JobId={} {}=NAME",
            row.id(), limit.holder == Limit::qos ? "QOS" : "Account");
    }
    return fmt::format(
        "cancel it, and ask for at {} {}{}", limit.kind == LimitKind::least_per_job ? "least" : "most",
        amount_text(limit.resource, limit.most), limit.kind == LimitKind::per_node ? " a node" : "");
}

}  // namespace

bool Explainer::explain_by_limit(PendingJob& row) {
    const WaitReason& reason = *row.entry.reason;
    const bool slurm_names_a_limit = reason.limit_kind.has_value();
    // Slurm gives the first reason that it meets, so a job that waits its turn may be past a limit as well.
    if (!slurm_names_a_limit && reason.kind > WaitReason::not_yet) {
        return false;
    }
    if (m_limits.limits_of(row.entry.owner()).empty()) {
        return false;
    }
    const LimitRequest request = row.entry.limit_request();
    std::vector<Breach> breaches = find_breaches(request, m_limits);
    std::erase_if(breaches, [&](const Breach& breach) {
        const LimitKind kind = breach.limit->kind;
        const bool is_named = kind == reason.limit_kind || (slurm_names_a_limit && counts_holdings(kind) &&
                                                            counts_holdings(*reason.limit_kind));
        // Slurm settles the time, CPUs and memory of a job that names none only when it starts it.
        const bool is_certain = !breach.is_temporary && breach.limit->resource.starts_with("gres/gpu") &&
                                !counts_minutes(kind) && kind != LimitKind::least_per_job;
        return !is_named && !is_certain;
    });
    if (breaches.empty()) {
        return false;
    }
    const Breach& breach = breaches.front();
    row.explanation = wait_text(breach, request.owner, m_request.names_others_jobs, m_cluster.time, m_zone);
    row.can_start = breach.is_temporary;
    row.fix = breach.is_temporary ? "" : fix_for(breach, request, row);
    row.is_understood = reason.kind != WaitReason::not_yet;
    return true;
}

void Explainer::add_partition_numbers(PendingJob& row) const {
    const Job& job = row.job();
    const Partition* partition = m_cluster.find_partition(job.info.partition);
    const std::string& code = row.entry.reason->code;
    if (partition == nullptr || row.entry.reason->kind == WaitReason::resources) {
        return;
    }
    if (code == "PartitionTimeLimit" && partition->max_time &&
        job.time_limit.value_or(k_max_time) > *partition->max_time) {
        row.explanation = fmt::format("partition {} allows at most {}, and the job asks for {}",
                                      partition->name, format_duration(*partition->max_time),
                                      job.time_limit ? format_duration(*job.time_limit) : "no limit");
        row.fix = shorten_to(*partition->max_time, row.id());
        row.is_understood = true;
    } else if (code == "PartitionNodeLimit" &&
               (job.request.nodes < partition->min_nodes ||
                job.request.nodes > partition->max_nodes.value_or(INT64_MAX))) {
        const bool has_too_few = job.request.nodes < partition->min_nodes;
        row.explanation = fmt::format(
            "partition {} {} {}, and the job asks for {}", partition->name,
            has_too_few ? "needs at least" : "allows at most",
            counted(has_too_few ? partition->min_nodes : partition->max_nodes.value_or(0), "node"),
            job.request.nodes);
        row.is_understood = true;
    } else if ((code == "PartitionDown" || code == "PartitionInactive") && partition->state != "up") {
        row.explanation = "partition " + partition->name + " is " + partition->state;
        row.is_understood = true;
    }
}

const std::string& Explainer::gpus_text(const Candidates& candidates) {
    const auto [text, is_new] = m_gpus_texts.try_emplace(candidates.number);
    if (!is_new || candidates.node_list.empty()) {
        return text->second;
    }
    int64_t all = 0;
    int64_t held = 0;
    int64_t unavailable = 0;
    for (const size_t place : candidates.node_list) {
        const Node& node = m_cluster.nodes[place];
        for (const Gpu& gpu : node.gpus) {
            if (candidates.type.empty() || gpu.type == candidates.type) {
                ++all;
                held += gpu.is_allocated() ? 1 : 0;
                unavailable += !gpu.is_allocated() && (gpu.is_sick || node.state.condition >=
                                                                          NodeState::Condition::maintenance)
                                   ? 1
                                   : 0;
            }
        }
    }
    return text->second = fmt::format(
               "jobs hold {} of the {} that it could use{}", with_commas(held), counted(all, "GPU"),
               unavailable > 0 ? fmt::format(", with {} more out of service", with_commas(unavailable)) : "");
}

// What follows Slurm's reason, with its own punctuation.
std::string Explainer::detail_of(const PendingJob& row) {
    const Job& job = row.job();
    const WaitReason& reason = *row.entry.reason;
    const auto when = [&](Time time) { return format_moment(time, m_cluster.time, m_zone); };
    if (reason.code.starts_with("Dependency") || reason.code == "Licenses") {
        const std::string& what = reason.code == "Licenses" ? job.request.licenses : job.request.dependency;
        return what.empty() ? "" : ": " + what;
    }
    if (reason.code == "BeginTime" && job.eligible > m_cluster.time) {
        return ", but from " + when(job.eligible.value());
    }
    if (reason.code == "JobArrayTaskLimit" && job.request.most_tasks_running) {
        return fmt::format(", which is {}", *job.request.most_tasks_running);
    }
    if (const Reservation* own = m_cluster.find_reservation(job.reservation);
        reason.code == "Reservation" && own != nullptr && !own->is_active(m_cluster.time)) {
        return ": " + own->name + " begins at " + when(own->window_at(m_cluster.time, m_cluster.time).from);
    }
    if (reason.kind != WaitReason::resources) {
        return {};
    }
    const std::string& gpus = gpus_text(*row.entry.candidates);
    const int64_t jobs = row.ahead ? row.ahead->jobs : 0;
    return (gpus.empty() ? "" : "; " + gpus) +
           (jobs == 0
                ? ""
                : fmt::format("; {} ahead of it {} for {}", counted(jobs, "job"), jobs == 1 ? "asks" : "ask",
                              counted(std::llround(row.ahead.value().gpus), "GPU")));
}

void Explainer::explain(PendingJob& row) {
    if (explain_by_limit(row)) {
        return;
    }
    const WaitReason& reason = *row.entry.reason;
    row.explanation = reason.text + detail_of(row);
    row.fix = fmt::format(fmt::runtime(reason.fix), row.id());
    row.can_start = reason.kind != WaitReason::never;
    row.is_understood = reason.kind == WaitReason::resources;
    add_partition_numbers(row);
}

}  // namespace gpu_report
