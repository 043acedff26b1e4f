#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "reporter/accounting/jobs/live_runs.h"
#include "reporter/diagnosis/verdict.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/scheduler/fit/free.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/views/jobs_view.h"
#include "reporter/views/pending_view.h"

namespace gpu_report {
namespace {

// Asks the ledger, and Slurm only where the ledger may not have the whole story.
class JobLookup {
public:
    explicit JobLookup(const ReportContext& context) : m_context(context), m_filter(usage_filter(context)) {
        for (const std::string& text : context.options.list("job")) {
            const auto job = parse_job_id(text);
            if (!job) {
                throw InputError("cannot_read_job_write_id"_msg(quote(text)));
            }
            m_asked.push_back(*job);
        }
        m_filter.cpu_jobs_too = true;
    }

    Answer answer() {
        read_ledger();
        if (std::ranges::any_of(m_asked,
                                [&](const JobInfo& asked) { return !is_found(asked) || may_go_on(asked); })) {
            ask_slurm();
        }
        for (const JobInfo& asked : m_asked) {
            if (!is_found(asked)) {
                refuse(asked);
            }
        }
        if (m_ledger_problem && m_context.settings.state_dir) {
            m_result.warnings.emplace_back("ledger_could_not_be_read"_msg);
        }
        if (!m_slurm_problem.empty()) {
            m_result.notes.push_back("part_may_be_pending"_msg(m_slurm_problem));
        }
        judge_runs();
        return draw();
    }

private:
    void find_in(History* history, const UsageContext& usage, Warnings& warnings) {
        const auto is_visible = [&](const Job& job, const Cluster& cluster) {
            return (!m_context.shows_only_mine || job.info.user == cluster.caller.user) &&
                   (!usage.scope.user ||
                    usage.scope.has_job(usage.site(), cluster.name, job.info.user, job.info.account));
        };
        std::vector<Run> live_runs;
        m_pending.clear();
        for (const PollResult& polled : m_poll) {
            const Cluster& cluster = *polled.cluster;
            const auto wants = [&](const Job& job) {
                return std::ranges::any_of(m_asked,
                                           [&](const JobInfo& asked) { return is_meant(asked, job); }) &&
                       is_visible(job, cluster);
            };
            for (const Job& job : cluster.jobs) {
                if (job.is_waiting() || !wants(job)) {
                    continue;
                }
                if (job.start && !job.nodes.empty()) {
                    live_runs.push_back(run_of(job, cluster));
                } else {
                    m_never_started.push_back(&job);
                }
            }
            const PendingRequest request{[&](const QueuedJob& entry) { return wants(*entry.job); },
                                         !m_context.shows_only_mine, m_context.settings.vram_mib_by_type};
            std::ranges::move(
                find_pending(m_schedulers.emplace_back(cluster, m_context.zone, wants), request),
                std::back_inserter(m_pending));
        }
        m_jobs = find_jobs(history, m_asked, std::move(live_runs), m_filter, usage, warnings);
        m_is_private = usage.scope.user.has_value();
    }

    void read_ledger() {
        HistoryNeeds needs{.filter = m_filter,
                           .with_tariff = true,
                           .is_total = false,
                           .running_figures = HistoryNeeds::Freshness::needed};
        std::ranges::transform(m_asked, std::back_inserter(needs.jobs),
                               [](const JobInfo& asked) { return asked.het ? asked.het->parent : asked.id; });
        try {
            m_result = m_context.read_history(needs, [&](History& history, const UsageContext& usage,
                                                         Warnings& warnings) {
                find_in(&history, usage, warnings);
                if (!std::ranges::all_of(m_asked, [&](const JobInfo& asked) { return is_found(asked); })) {
                    Coverage all = history.coverage({0, k_max_time}, m_filter.clusters, usage.open_runs);
                    std::erase_if(all.gaps, [](const Gap& gap) { return gap.kind == Gap::Kind::unrecorded; });
                    m_gaps = all.describe_gaps(usage.zone);
                }
            });
        } catch (const AccessError&) {
            throw;
        } catch (const std::runtime_error&) {
            m_ledger_problem = std::current_exception();
        }
    }

    void ask_slurm() {
        Warnings of_other_things;
        try {
            m_poll = m_context.poll(
                {.jobs = JobQuery::recent, .limits = LimitQuery::of_everyone, .only_slurm = true},
                of_other_things);
        } catch (const std::runtime_error& error) {
            m_slurm_problem = message_of(error);
        }
        for (const PollResult& polled : m_poll) {
            m_slurm_problem = polled.problem.empty() ? m_slurm_problem : polled.problem;
        }
        std::erase_if(m_poll, [](const PollResult& polled) {
            return !polled.cluster || polled.cluster->is_host || polled.cluster->is_stale;
        });
        if (m_poll.empty()) {
            return;
        }
        if (!m_ledger_problem) {
            read_ledger();
            return;
        }
        const Settings& settings = m_context.settings;
        const Site no_site({});
        find_in(nullptr,
                {{m_context.now, settings.max_open_run},
                 m_context.zone,
                 settings.prices,
                 settings.budgets,
                 [&]() -> const Site& { return no_site; },
                 groups_of},
                m_result.warnings);
    }

    bool is_found(const JobInfo& asked) const {
        const auto is_in_slurm = [&](const PendingJob& row) {
            return is_meant(asked, row.job()) ||
                   (asked.array && asked.array->parent == row.id() && row.tasks > row.job().request.tasks);
        };
        return std::ranges::any_of(m_jobs.runs,
                                   [&](const RunUsage& entry) { return is_meant(asked, entry.run.job); }) ||
               std::ranges::any_of(m_pending, is_in_slurm);
    }

    // An array may have more tasks, and a job that did not end by itself may have been requeued.
    bool may_go_on(const JobInfo& asked) const {
        const Run* last = nullptr;
        for (const RunUsage& entry : m_jobs.runs) {
            last = is_meant(asked, entry.run.job) ? &entry.run : last;
        }
        if (last == nullptr ||
            (!is_open(last->ending) && last->end < m_context.now - k_default_max_open_run)) {
            return false;
        }
        return (last->job.array && !asked.array) ||
               (!is_open(last->ending) && (stage_of(last->state) != JobStage::over ||
                                           last->state == "PREEMPTED" || last->state == "NODE_FAIL"));
    }

    [[noreturn]] void refuse(const JobInfo& asked) const {
        const std::string id = display_id(asked);
        for (const Job* job : m_never_started) {
            if (is_meant(asked, *job)) {
                throw InputError(joined(
                    {"job_not_in_ledger"_msg(id), "because_never_started_and_used"_msg(job->state)}, ", "));
            }
        }
        if (m_ledger_problem && (m_context.settings.state_dir || !m_slurm_problem.empty())) {
            std::rethrow_exception(m_ledger_problem);
        }
        const Message absent = m_is_private ? "job_not_among_those_you"_msg(id) : "job_not_in_ledger"_msg(id);
        const bool has_slurm_answered = m_slurm_problem.empty();
        throw InputError(
            joined({has_slurm_answered ? joined({absent, "and_slurm_does_not_show"_msg}, ", ") : absent,
                    "may_have_held_no_gpu"_msg, m_gaps.empty() ? Message() : "also"_msg(m_gaps.front()),
                    has_slurm_answered ? Message() : "or_may_be_pending_but"_msg(m_slurm_problem)},
                   ". "));
    }

    // Slurm is not asked about a job that ended long ago, and its failure only shortens the advice.
    const std::vector<std::pair<std::string, GpuCounts>>& types_for(const Run& run) {
        const bool is_recent = is_open(run.ending) || run.end > m_context.now - k_default_max_open_run;
        if (is_recent && m_slurm_problem.empty() && !std::exchange(m_has_asked_what_is_free, true)) {
            try {
                Warnings of_other_things;
                for (const PollResult& polled :
                     m_context.poll({.limits = LimitQuery::if_they_decide_access, .only_slurm = true},
                                    of_other_things)) {
                    if (polled.cluster && !polled.cluster->is_stale) {
                        m_types[polled.cluster->name] = find_free(*polled.cluster).by_type;
                    }
                }
            } catch (const std::runtime_error&) {
                m_types.clear();
            }
        }
        return m_types[run.job.cluster];
    }

    void judge_runs() {
        const auto free_gpus = [&](const Run& run) {
            std::vector<std::pair<std::string, int64_t>> free;
            for (const auto& [type, counts] : types_for(run)) {
                free.emplace_back(type, counts.free);
            }
            return free;
        };
        const VerdictContext context{m_context.now, m_context.zone, m_context.settings.idle_below_percent,
                                     m_context.settings.vram_mib_by_type, free_gpus};
        for (RunUsage& entry : m_jobs.runs) {
            entry.verdict = judge_run(entry.run, context);
        }
    }

    Answer draw() {
        const bool is_priced = !m_context.settings.prices.prices.empty();
        const TimeZone& zone = m_context.zone;
        const auto text = [&] {
            std::vector<std::string> parts;
            if (!m_jobs.runs.empty()) {
                parts.push_back(jobs_text(m_jobs, is_priced, zone, m_context.style));
            }
            for (const PendingJob& row : m_pending) {
                parts.push_back(pending_in_full(row, zone, m_context.style));
            }
            return join(parts, "\n");
        };
        const auto csv = [&] {
            if (!m_jobs.runs.empty() && !m_pending.empty()) {
                m_result.notes.emplace_back("pending_has_other_columns"_msg);
            }
            return m_jobs.runs.empty() ? pending_csv(m_pending, zone)
                                       : runs_csv(m_jobs.runs, is_priced, zone);
        };
        return m_result.draw(
            format_in(m_context.options),
            {text,
             [&] {
                 return std::move(
                     jobs_json(m_jobs, is_priced, zone).set("pending", pending_json(m_pending, zone)));
             },
             csv});
    }

    const ReportContext& m_context;
    UsageFilter m_filter;
    std::vector<JobInfo> m_asked;
    PollResults m_poll;
    std::deque<Scheduler> m_schedulers;
    JobList m_jobs;
    std::vector<PendingJob> m_pending;
    std::vector<const Job*> m_never_started;
    Answer m_result;
    bool m_is_private = false;
    std::vector<Message> m_gaps;
    std::exception_ptr m_ledger_problem;
    Message m_slurm_problem;
    bool m_has_asked_what_is_free = false;
    std::map<std::string, std::vector<std::pair<std::string, GpuCounts>>> m_types;  // by cluster
};

}  // namespace

Report job_report() {
    return {.title = title_for_flag("job"),
            .uses_both_sources = true,
            .flags = report_flags({}, {{"-j,--job"}}),
            .chosen_by = {"job"},
            .routes = {{"job", "job"}},
            .answer = [](const ReportContext& context) { return JobLookup(context).answer(); }};
}

}  // namespace gpu_report
