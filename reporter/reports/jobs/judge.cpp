#include "reporter/reports/jobs/judge.h"

#include <utility>

#include "reporter/diagnosis/job_end.h"
#include "reporter/diagnosis/next_time.h"
#include "reporter/scheduler/fit/free.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

PollResults poll_if_possible(const LiveNeeds& needs, const ReportContext& context) {
    try {
        Warnings of_other_things;
        PollResults poll = context.poll(needs, of_other_things);
        std::erase_if(poll,
                      [](const PollResult& polled) { return !polled.cluster || polled.cluster->is_stale; });
        return poll;
    } catch (const std::runtime_error&) {
        return {};
    }
}

// Without the clusters that hide this user's associations from the viewer.
PollResults poll_for(const std::string& user, const ReportContext& context) {
    const bool is_viewer = user == context.user;
    PollResults poll = poll_if_possible({.limits = LimitQuery::of_caller,
                                         .with_gpu_memory = true,
                                         .only_slurm = true,
                                         .user = is_viewer ? "" : user},
                                        context);
    if (!is_viewer) {
        std::erase_if(poll, [](const PollResult& polled) {
            return polled.cluster->limits && polled.cluster->limits->is_partial;
        });
        for (PollResult& polled : poll) {
            auto as_user = std::make_shared<Cluster>(*polled.cluster);
            as_user->caller = {user, groups_of(user)};
            polled.cluster = std::move(as_user);
        }
    }
    return poll;
}

const Cluster* cluster_of(const Run& run, const PollResults& poll) {
    const auto found = std::ranges::find_if(poll, [&](const PollResult& polled) {
        return equals_ignoring_case(polled.cluster->name, run.job.cluster);
    });
    return found == poll.end() ? nullptr : found->cluster.get();
}

std::map<JobId, Cause> causes_in_logs(const Options& options) {
    std::map<JobId, Cause> causes;
    for (const std::string& entry : options.list(k_log_cause)) {
        const auto parts = split(entry, "=");
        const auto id = parse_number<JobId>(parts.front());
        const auto cause =
            static_cast<Cause>(std::ranges::find(k_cause_names, parts.back()) - k_cause_names.begin());
        if (!id || cause < Cause::host_memory || cause > Cause::gpu_fault) {
            throw InputError("cannot_read_value_as"_msg(quote(entry), k_log_cause));
        }
        causes[*id] = cause;
    }
    return causes;
}

}  // namespace

void judge_runs(std::vector<RunUsage>& runs, std::vector<FaultEpisode> faults, bool slurm_answers,
                const ReportContext& context) {
    std::map<std::string, PollResults> by_owner;
    const auto live_cluster = [&](const Run& run) -> const Cluster* {
        if (!slurm_answers || (!is_open(run.ending) && run.end <= context.now - k_default_max_open_run)) {
            return nullptr;
        }
        const auto [poll, is_new] = by_owner.try_emplace(run.job.user);
        if (is_new) {
            poll->second = poll_for(run.job.user, context);
        }
        return cluster_of(run, poll->second);
    };
    std::map<const Cluster*, std::vector<std::pair<std::string, int64_t>>> free;
    const auto free_gpus = [&](const Run& run) {
        const Cluster* cluster = live_cluster(run);
        const auto [known, is_new] = free.try_emplace(cluster);
        if (is_new && cluster != nullptr) {
            for (const auto& [type, counts] : find_free(*cluster).by_type) {
                known->second.emplace_back(type, counts.free);
            }
        }
        return known->second;
    };
    const Settings& settings = context.settings;
    const VerdictContext rules{context.now, context.zone, settings.idle_below_percent,
                               settings.vram_mib_by_type, free_gpus};
    const FaultHits hits(std::move(faults), context.now);
    std::map<JobId, Cause> of_logs = causes_in_logs(context.options);
    NextTimeAdvisor advisor(live_cluster, rules);
    // The log is that of a job's last run.
    for (auto entry = runs.rbegin(); entry != runs.rend(); ++entry) {
        JobVerdict& verdict = entry->verdict.emplace(judge_run(entry->run, rules));
        verdict.end = explain_end(entry->run, verdict, hits,
                                  std::exchange(of_logs[entry->run.job.id], Cause::unknown), rules);
        // One request that was too large leaves the peak low.
        std::erase_if(verdict.findings, [&](const JobVerdict::Remark& finding) {
            return finding.kind == "low_memory" && verdict.end.cause == Cause::gpu_memory;
        });
        verdict.next_time = advisor.advise(entry->run, verdict);
    }
}

void add_readings(std::vector<RunUsage>& runs, const ReportContext& context, Warnings& warnings) {
    LiveNeeds needs{.jobs = JobQuery::holders, .with_telemetry = true, .only_slurm = true};
    for (const RunUsage& entry : runs) {
        for (const Holding& holding : entry.run.holdings) {
            needs.telemetry_nodes.insert(needs.telemetry_nodes.end(), is_open(holding.ending) ? 1 : 0,
                                         holding.node);
        }
    }
    const PollResults poll = needs.telemetry_nodes.empty() ? PollResults{} : poll_if_possible(needs, context);
    bool lacks_some = false;
    for (auto& [run, usage, verdict, has_lost_end] : runs) {
        if (!is_open(run.ending) || has_lost_end || !verdict) {
            continue;
        }
        std::vector<JobVerdict::GpuNow>& gpus = verdict->now.emplace();
        const Cluster* cluster = cluster_of(run, poll);
        const Job* job = cluster != nullptr ? find_job(cluster->jobs, run.job.id) : nullptr;
        for (const Node& node : job != nullptr ? std::span(cluster->nodes) : std::span<const Node>()) {
            for (const Gpu& gpu : node.gpus) {
                if (std::ranges::count(gpu.holders, static_cast<size_t>(job - cluster->jobs.data())) > 0) {
                    gpus.push_back({node.name, gpu.index, gpu.reading});
                    lacks_some = lacks_some || !gpu.reading.utilisation;
                }
            }
        }
    }
    for (const PollResult& polled : lacks_some ? std::span(poll) : std::span<const PollResult>()) {
        std::ranges::copy(polled.telemetry_warnings, std::back_inserter(warnings));
    }
}

}  // namespace gpu_report
