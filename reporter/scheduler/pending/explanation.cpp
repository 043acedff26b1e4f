#include "reporter/scheduler/pending/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "reporter/scheduler/limits/limit_text.h"
#include "reporter/scheduler/request/sbatch_options.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

void advise_time_limit(Seconds time, PendingJob& row) {
    row.fix = "shorten_with"_msg;
    row.fix_command = fmt::format("scontrol update JobId={} TimeLimit={}", row.id(), slurm_duration(time));
}

void add_fix(const Limit& limit, const LimitRequest& request, PendingJob& row) {
    const Seconds time = limit.kind == LimitKind::wall_time
                             ? std::llround(limit.most * k_minute)
                             : time_left_under(limit, request, *row.cluster).value_or(0);
    if (time > 0) {
        advise_time_limit(time, row);
    } else if (counts_minutes(limit.kind)) {
        row.fix = "ask_admin_for_more_or"_msg;
        row.fix_command = fmt::format("scontrol update JobId={} {}=NAME", row.id(),
                                      limit.holder == Limit::qos ? "QOS" : "Account");
    } else {
        const Message amount = amount_text(limit.resource, limit.most);
        row.fix = limit.kind == LimitKind::least_per_job
                      ? "cancel_and_ask_for_at_least"_msg(amount)
                      : "cancel_and_ask_for_at"_msg(limit.kind == LimitKind::per_node ? "node_2"_msg(amount)
                                                                                      : amount);
    }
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
        const bool is_certain = !breach.is_temporary && is_gpu_resource(breach.limit->resource) &&
                                !counts_minutes(kind) && kind != LimitKind::least_per_job;
        return !is_named && !is_certain;
    });
    if (breaches.empty()) {
        return false;
    }
    const Breach& breach = breaches.front();
    Message& text = m_wait_texts[{breach.limit, breach.wanted, breach.is_temporary}];
    if (text.empty()) {
        text = wait_text(breach, request.owner, m_request.names_others_jobs, m_cluster.time, m_zone);
    }
    row.explanation = text;
    row.can_start = breach.is_temporary;
    if (!breach.is_temporary) {
        add_fix(*breach.limit, request, row);
    }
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
        const Message asked = job.time_limit ? verbatim(format_duration(*job.time_limit)) : "no_limit"_msg;
        const Message rule =
            "allows_at_most_2"_msg("partition_2"_msg(partition->name), format_duration(*partition->max_time));
        row.explanation = joined({rule, "and_job_asks_for"_msg(asked)}, ", ");
        advise_time_limit(*partition->max_time, row);
        row.is_understood = true;
    } else if (code == "PartitionNodeLimit" &&
               (job.request.nodes < partition->min_nodes ||
                job.request.nodes > partition->max_nodes.value_or(INT64_MAX))) {
        const Message name = "partition_2"_msg(partition->name);
        const Message rule =
            job.request.nodes < partition->min_nodes
                ? "needs_at_least_2"_msg(name, "n_node"_msg(partition->min_nodes))
                : "allows_at_most_2"_msg(name, "n_node"_msg(partition->max_nodes.value_or(0)));
        row.explanation = joined({rule, "and_job_asks_for"_msg(job.request.nodes)}, ", ");
        row.is_understood = true;
    } else if ((code == "PartitionDown" || code == "PartitionInactive") && partition->state != "up") {
        row.explanation = state_refusal(*partition).named;
        row.is_understood = true;
    }
}

const Message& Explainer::gpus_text(const Candidates& candidates) {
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
    return text->second = joined({"jobs_hold_could_use"_msg(held, "n_gpu"_msg(all)),
                                  unavailable > 0 ? "with_more_out_service"_msg(unavailable) : Message()},
                                 ", ");
}

Message Explainer::reason_in_detail(const PendingJob& row) {
    const Job& job = row.job();
    const WaitReason& reason = *row.entry.reason;
    const auto when = [&](Time time) { return format_moment(time, m_cluster.time, m_zone); };
    if (reason.code.starts_with("Dependency") || reason.code == "Licenses") {
        const std::string& what = reason.code == "Licenses" ? job.request.licenses : job.request.dependency;
        return joined({reason.text, verbatim(what)}, ": ");
    }
    if (reason.code == "BeginTime" && job.eligible > m_cluster.time) {
        return joined({reason.text, "but_from"_msg(when(job.eligible.value()))}, ", ");
    }
    if (reason.code == "JobArrayTaskLimit" && job.request.most_tasks_running) {
        return joined({reason.text, "which"_msg(*job.request.most_tasks_running)}, ", ");
    }
    if (const Reservation* own = m_cluster.find_reservation(job.reservation);
        reason.code == "Reservation" && own != nullptr && !own->is_active(m_cluster.time)) {
        const Time from = own->window_at(m_cluster.time, m_cluster.time).from;
        return joined({reason.text, "begins_at"_msg(own->name, when(from))}, ": ");
    }
    if (reason.kind != WaitReason::resources) {
        return reason.text;
    }
    const Ahead ahead = row.ahead.value_or(Ahead{});
    return joined({reason.text, gpus_text(*row.entry.candidates),
                   ahead.jobs == 0 ? Message() : "ahead_ask_for"_msg(ahead.jobs, std::llround(ahead.gpus))},
                  "; ");
}

void Explainer::explain(PendingJob& row) {
    if (explain_by_limit(row)) {
        return;
    }
    const WaitReason& reason = *row.entry.reason;
    row.explanation = reason_in_detail(row);
    row.fix = reason.fix;
    row.fix_command = fmt::format(fmt::runtime(reason.fix_command), row.id());
    row.can_start = reason.kind != WaitReason::never;
    row.is_understood = reason.kind == WaitReason::resources;
    add_partition_numbers(row);
}

}  // namespace gpu_report
