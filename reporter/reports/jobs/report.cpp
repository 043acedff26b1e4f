#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "reporter/accounting/jobs/live_runs.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/jobs/active_view.h"
#include "reporter/reports/jobs/judge.h"
#include "reporter/reports/jobs/last_job.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/views/job_end_view.h"
#include "reporter/views/jobs_view.h"
#include "reporter/views/pending_view.h"

namespace gpu_report {
namespace {

// Asks the ledger, and Slurm only where the ledger may not have the whole story.
class JobLookup {
public:
    explicit JobLookup(const ReportContext& context) : m_context(context), m_filter(usage_filter(context)) {
        m_filter.cpu_jobs_too = true;
    }

    Answer answer() {
        choose_jobs();
        find_all();
        for (const JobInfo& asked : m_asked) {
            if (!m_is_of_active && !is_found(asked)) {
                refuse(asked);
            }
        }
        if (m_ledger_problem && m_context.settings.state_dir) {
            m_result.warnings.emplace_back("ledger_could_not_be_read"_msg);
        }
        if (!m_slurm_problem.empty()) {
            m_result.notes.push_back("part_may_be_pending"_msg(m_slurm_problem));
        }
        if (m_is_of_active) {
            std::erase_if(m_jobs.runs, [](const RunUsage& entry) { return !is_going_on(entry); });
        }
        judge_runs(m_jobs.runs, std::move(m_faults), m_slurm_problem.empty(), m_context);
        if (m_wants_now) {
            add_readings(m_jobs.runs, m_context, m_result.warnings);
        }
        list_jobs();
        return draw();
    }

private:
    static bool is_going_on(const RunUsage& entry) {
        return is_open(entry.run.ending) && !entry.has_lost_end;
    }

    std::string whose_jobs() const {
        if (m_filter.users.empty() && m_context.user.empty()) {
            throw AccessError("me_needs_you_be_logged"_msg);
        }
        return m_filter.users.empty() ? m_context.user : m_filter.users.front();
    }

    void choose_jobs() {
        for (const std::string& text : m_context.options.list("job")) {
            if (const auto job = parse_job_id(text)) {
                m_asked.push_back(*job);
            } else if (equals_ignoring_case(text, "last")) {
                ask_controller();
                m_asked.push_back(last_job_of(whose_jobs(), m_poll, m_context));
            } else if (equals_ignoring_case(text, "active") && m_context.options.list("job").size() == 1) {
                choose_active_jobs();
            } else {
                throw InputError("cannot_read_job_write_id"_msg(quote(text)));
            }
        }
    }

    void choose_active_jobs() {
        m_is_of_active = m_wants_now = true;
        const std::string user = whose_jobs();
        m_filter.users = {user};
        ask_controller();
        if (m_poll.empty()) {
            throw SourceError(m_slurm_problem.empty() ? "no_slurm_to_ask"_msg : m_slurm_problem);
        }
        std::vector<JobId> ids;
        for (const PollResult& polled : m_poll) {
            for (const Job& job : polled.cluster->jobs) {
                if (job.info.user == user && !job.is_over()) {
                    ids.push_back(job.array() != 0 ? job.array() : job.info.id);
                }
            }
        }
        for (const JobId id : distinct(std::move(ids))) {
            m_asked.emplace_back().id = id;
        }
    }

    bool lacks_any() const {
        return !std::ranges::all_of(m_asked, [&](const JobInfo& asked) { return is_found(asked); });
    }

    // Until the next sync, the ledger lacks the steps of a job that has ended.
    bool lacks_steps() const {
        return std::ranges::any_of(m_jobs.runs, [&](const RunUsage& entry) {
            const Run& run = entry.run;
            return run.ending == Ending::recorded && !run.steps && run.end > m_context.now - k_day;
        });
    }

    // A job that the ledger lacks is most likely pending. With no ledger, it has most likely ended.
    void find_all() {
        find();
        if (m_ledger_problem && !m_is_of_active && ask_sacct()) {
            find();
        }
        const bool lacks_present =
            lacks_any() ||
            std::ranges::any_of(m_asked, [&](const JobInfo& asked) { return may_go_on(asked); }) ||
            ((m_wants_now || m_ledger_problem) && std::ranges::any_of(m_jobs.runs, is_going_on));
        if (lacks_present && ask_controller()) {
            find();
        }
        if (!m_is_of_active && (lacks_any() || lacks_steps()) && ask_sacct()) {
            find();
        }
    }

    void find_in(History* history, const UsageContext& usage, Warnings& warnings) {
        const auto is_visible = [&](const JobInfo& job, const std::string& cluster,
                                    const std::string& caller) {
            return (!m_context.shows_only_mine || job.user == caller) &&
                   (m_filter.users.empty() || std::ranges::count(m_filter.users, job.user) > 0) &&
                   (!usage.scope.user || usage.scope.has_job(usage.site(), cluster, job.user, job.account));
        };
        std::vector<Run> live_runs;
        // Only the controller can tell a running job from a row that slurmdbd never closed.
        std::ranges::copy_if(m_of_sacct, std::back_inserter(live_runs), [&](const Run& run) {
            return (m_poll.empty() || !is_open(run.ending)) &&
                   is_visible(run.job, run.job.cluster, m_context.user);
        });
        m_pending.clear();
        m_never_started.clear();
        for (const PollResult& polled : m_poll) {
            const Cluster& cluster = *polled.cluster;
            const auto wants = [&](const Job& job) {
                return std::ranges::any_of(m_asked,
                                           [&](const JobInfo& asked) { return is_meant(asked, job); }) &&
                       is_visible(job.info, cluster.name, cluster.caller.user);
            };
            for (const Job& job : cluster.jobs) {
                if (job.is_waiting() || !wants(job)) {
                    continue;
                }
                m_goes_on_in_slurm = m_goes_on_in_slurm || !job.is_over();
                if (job.start && !job.nodes.empty()) {
                    live_runs.push_back(run_of(job, cluster));
                } else {
                    m_never_started.push_back(&job);
                }
            }
            const PendingRequest request{[&](const QueuedJob& entry) { return wants(*entry.job); },
                                         !m_context.shows_only_mine && !m_context.options.has("user"),
                                         m_context.settings.vram_mib_by_type};
            std::ranges::move(
                find_pending(m_schedulers.emplace_back(cluster, m_context.zone, wants), request),
                std::back_inserter(m_pending));
        }
        m_jobs = find_jobs(history, m_asked, std::move(live_runs), m_filter, usage, warnings);
        m_is_private = usage.scope.user.has_value();
    }

    void read_faults(const UsageContext& usage, Warnings& warnings) {
        std::vector<std::string> nodes;
        for (const RunUsage& entry : m_jobs.runs) {
            std::ranges::transform(entry.run.holdings, std::back_inserter(nodes), &Holding::node);
        }
        m_faults =
            nodes.empty() ? std::vector<FaultEpisode>{} : usage.faults(distinct(std::move(nodes)), warnings);
    }

    void read_ledger() {
        HistoryNeeds needs{.filter = m_filter,
                           .with_tariff = true,
                           .needs_budget = [](const Budget&) { return false; },
                           .is_total = false,
                           .running_figures = HistoryNeeds::Freshness::needed};
        std::ranges::transform(m_asked, std::back_inserter(needs.jobs),
                               [](const JobInfo& asked) { return asked.het ? asked.het->parent : asked.id; });
        try {
            m_result = m_context.read_history(needs, [&](History& history, const UsageContext& usage,
                                                         Warnings& warnings) {
                find_in(&history, usage, warnings);
                read_faults(usage, warnings);
                if (lacks_any()) {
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

    // These two ask once, and return whether there is something new.
    bool ask_sacct() {
        try {
            if (m_context.ask_sacct && !std::exchange(m_has_asked_sacct, true)) {
                m_of_sacct = m_context.ask_sacct(m_asked, "");
                return !m_of_sacct.empty();
            }
        } catch (const SourceError&) {
            // Many sites have no slurmdbd.
            m_of_sacct.clear();
        }
        return false;
    }

    bool ask_controller() {
        if (std::exchange(m_has_asked_controller, true)) {
            return false;
        }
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
        return !m_poll.empty();
    }

    void find() {
        if (!m_ledger_problem) {
            read_ledger();
        }
        if (!m_ledger_problem) {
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

    void list_jobs() {
        std::vector<JobInAnswer>& jobs = m_result.jobs;
        for (const RunUsage* entry : last_runs(m_jobs.runs)) {
            const Run& run = entry->run;
            jobs.push_back({display_id(run.job), run.job.cluster, run.job.user,
                            std::string(name_of(entry->verdict.value().end.cause)), !is_going_on(*entry),
                            run.job.id, run.job.name, run.holdings.empty() ? "" : run.holdings.front().node,
                            run.start.value_or(run.end), run.end});
        }
        for (const PendingJob& row : m_pending) {
            jobs.push_back({row.display_id, row.cluster->name, row.job().info.user});
        }
        for (const Job* job : m_never_started) {
            if (job->is_over() && !m_is_of_active) {
                jobs.push_back({display_id(job->info), job->info.cluster, job->info.user, "", true});
            }
        }
        const bool is_in_doubt =
            !m_slurm_problem.empty() &&
            std::ranges::any_of(m_asked, [&](const JobInfo& asked) { return may_go_on(asked); });
        m_result.is_worth_waiting =
            m_goes_on_in_slurm || is_in_doubt || !std::ranges::all_of(jobs, &JobInAnswer::is_over);
    }

    Answer draw() {
        const bool is_priced = !m_context.settings.prices.prices.empty();
        const TimeZone& zone = m_context.zone;
        const auto text = [&] {
            if (m_is_of_active) {
                return active_text(m_jobs.runs, m_pending, m_context.now, m_context.style);
            }
            std::vector<std::string> parts;
            if (!m_jobs.runs.empty()) {
                parts.push_back(jobs_text(m_jobs, is_priced, zone, m_context.style));
            }
            for (const PendingJob& row : m_pending) {
                parts.push_back(pending_in_full(row, zone, m_context.style));
            }
            return arrays_text(m_jobs.runs, m_pending, m_context.style) + join(parts, "\n");
        };
        const auto csv = [&] {
            if (!m_jobs.runs.empty() && !m_pending.empty()) {
                m_result.notes.emplace_back("pending_has_other_columns"_msg);
            }
            return m_jobs.runs.empty() ? pending_csv(m_pending, zone)
                                       : RunCsv(is_priced, zone).table(m_jobs.runs);
        };
        return m_result.draw(format_in(m_context.options),
                             {text,
                              [&] {
                                  return std::move(jobs_json(m_jobs, is_priced, zone)
                                                       .set("pending", pending_json(m_pending, zone))
                                                       .set("arrays", arrays_json(m_jobs.runs, m_pending)));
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
    bool m_has_asked_controller = false;
    bool m_has_asked_sacct = false;
    std::vector<Run> m_of_sacct;
    std::vector<FaultEpisode> m_faults;
    bool m_wants_now = m_context.options.has("now");
    bool m_is_of_active = false;
    bool m_goes_on_in_slurm = false;
};

}  // namespace

Report job_report() {
    return {.title = title_for_flag("job"),
            .uses_both_sources = true,
            .flags = report_flags({SharedFlags::people}, {{"-j,--job"},
                                                          {"--now", Flag::on_off},
                                                          {"--log-cause"},
                                                          {"--no-log", Flag::on_off, true},
                                                          {"--wait", Flag::on_off, true},
                                                          {"-l,--loop", Flag::value, true}}),
            .chosen_by = {"job"},
            .routes = {{"job", "job"}},
            .answer = [](const ReportContext& context) { return JobLookup(context).answer(); }};
}

}  // namespace gpu_report
