#include "reporter/enforcer/enforcer.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "reporter/enforcer/exemptions.h"
#include "reporter/enforcer/findings.h"
#include "reporter/enforcer/journal.h"
#include "reporter/enforcer/mails.h"
#include "reporter/ledger/writers/forgotten.h"
#include "reporter/model/idle_time.h"
#include "reporter/query/history.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

namespace {

Json action_json(const WasteAction& action, const std::string& error, const TimeZone& zone) {
    Json line = Json::object();
    line.set("action", action.action)
        .set("outcome", action.outcome)
        .set("user", action.user)
        .set("job", text_or_null(action.job))
        .set("error", text_or_null(error));
    if (const auto& evidence = action.evidence) {
        line.set("gpus", evidence->gpus)
            .set("idle_from", format_iso(evidence->idle.from, zone))
            .set("idle_to", format_iso(evidence->idle.to, zone))
            .set("counted_seconds", evidence->counted);
    }
    return line;
}

class EnforcerRound {
public:
    EnforcerRound(const Settings& settings, Warnings& warnings)
        : m_settings(settings),
          m_rules(settings.waste),
          m_warnings(warnings),
          m_slurm(settings.slurm_timeout),
          m_config(parse_config(m_slurm.ask({config_request()}).front())),
          m_cluster(m_config.cluster),
          m_journal(open_journal()) {}

    std::vector<WasteAction> run() {
        std::vector<Job> jobs =
            parse_jobs(m_slurm.ask({jobs_request(JobQuery::accounting, m_slurm.token())}).front(),
                       JobQuery::accounting, m_slurm.token(), m_cluster);
        const Time now = std::time(nullptr);
        const Exemptions exemptions(m_rules, m_slurm, m_config, jobs);
        for (const Message& problem : exemptions.problems()) {
            m_warnings.push_back("exemption_not_understood"_msg(problem));
            m_rules.cancel_after.reset();
        }
        if (m_rules.warn_after) {
            judge_jobs(std::move(jobs), now, exemptions);
        }
        if (m_rules.mails_weekly) {
            mail_last_week(exemptions);
        }
        return std::move(m_actions);
    }

private:
    WasteJournal open_journal() const {
        const AsOwner owner(required_state_dir(m_settings));
        return {required_state_dir(m_settings), m_cluster};
    }

    void save() const {
        if (!m_rules.is_dry_run) {
            const AsOwner owner(required_state_dir(m_settings));
            m_journal.save();
        }
    }

    void read_ledger(const HistoryNeeds& needs, const HistoryReader& reader) {
        std::ranges::copy(
            read_history(QueryContext::unrestricted(m_settings), current_time(), needs, reader).warnings,
            std::back_inserter(m_warnings));
    }

    // Returns whether it was done. What fails uses up no place, so that one bad address cannot block the
    // rest.
    bool act(WasteAction action, int& places, const std::function<void()>& work) {
        // A mailer that hangs must not hold up the sidecar's next sync for hours.
        const bool is_late = std::chrono::steady_clock::now() > m_began + std::chrono::minutes(1);
        action.outcome = places <= 0 || is_late ? "capped" : m_rules.is_dry_run ? "dry_run" : "done";
        try {
            if (action.outcome == "done") {
                work();
            }
            --places;
        } catch (const SourceError& error) {
            action.outcome = "failed";
            action.error = message_of(error);
            m_warnings.push_back(action.describe(m_settings));
        }
        if (action.outcome != "capped") {
            const AsOwner owner(required_state_dir(m_settings));
            // The error has no ids beside it, because `ledger forget` would not take a name out of those.
            m_journal.log(action_json(action, action.error.english(), m_settings.zone)
                              .set("time", format_iso(std::time(nullptr), m_settings.zone)));
        }
        return m_actions.emplace_back(std::move(action)).outcome == "done";
    }

    // The mail is noted before it is sent, so that a crash can lose it but never repeat it.
    void send_once(const UserMail& mail, const std::function<void()>& take_back) {
        save();
        try {
            send_to_user(mail, m_settings);
        } catch (const SourceError&) {
            take_back();
            save();
            throw;
        }
    }

    void warn(const Job& job, const Judgement& judged) {
        act({"warn", "", job.info.user, display_id(job.info), judged.evidence}, m_mails_left, [&] {
            const Time now = current_time();
            IdleWarning& warning = m_journal.warnings[job.info.id] = {
                job.start.value(), judged.evidence.idle.from, judged.evidence.busy_seconds, now};
            warning.cancel_at =
                judged.may_cancel ? std::optional(now + m_rules.cancel_after.value()) : std::nullopt;
            send_once(warning_mail(job, judged.evidence, warning.cancel_at, m_settings),
                      [&] { m_journal.warnings.erase(job.info.id); });
            warning.is_delivered = true;
            warning.sent = current_time();
            save();
        });
    }

    // The raw id of an array's last task would cancel the whole array.
    bool cancel(const Job& job, const Judgement& judged) {
        return act({"cancel", "", job.info.user, display_id(job.info), judged.evidence}, m_cancels_left, [&] {
            const CommandResult result = m_slurm.run({{"cancel", {"scancel", display_id(job.info)}}}).front();
            if (!result.ok() || result.errors.find("Kill job error") != std::string::npos) {
                throw SourceError("scancel_failed"_msg(result.failure()));
            }
        });
    }

    RunsGoingOn open_runs_of(const std::vector<Job>& jobs) {
        std::vector<JobId> ids;
        std::ranges::transform(jobs, std::back_inserter(ids), [](const Job& job) { return job.info.id; });
        RunsGoingOn open;
        read_ledger({.is_total = false, .running_figures = HistoryNeeds::Freshness::needed},
                    [&](History& history, const UsageContext& context, Warnings& warnings) {
                        open = runs_going_on(history, ids);
                        m_faults = context.faults({}, warnings);
                    });
        return open;
    }

    void judge_jobs(std::vector<Job> jobs, Time now, const Exemptions& exemptions) {
        std::erase_if(jobs, [](const Job& job) { return !job.is_running(); });
        const RunsGoingOn runs = open_runs_of(jobs);
        std::vector<std::pair<const Job*, Judgement>> due;
        const std::map<JobId, IdleWarning> earlier = std::exchange(m_journal.warnings, {});
        for (const Job& job : jobs) {
            const auto known = earlier.find(job.info.id);
            const auto run = runs.find({m_cluster, job.info.id});
            const bool stands = known != earlier.end() && known->second.job_start == job.start &&
                                (run == runs.end() || !has_worked_since(known->second, run->second));
            const auto warning = stands ? std::optional(known->second) : std::nullopt;
            Judgement judged =
                run == runs.end() ? Judgement{} : judge_idleness(job, run->second, warning, m_rules, now);
            if (warning) {
                m_journal.warnings[job.info.id] = *warning;
            }
            if (judged.step != Judgement::Step::none && !exemptions.cover(job)) {
                due.emplace_back(&job, std::move(judged));
            }
        }
        save();
        // Cancelling comes first, while the evidence is fresh. A mailer can be slow.
        std::ranges::stable_sort(due, std::greater{}, [](const auto& entry) {
            return std::pair(entry.second.step, entry.second.evidence.counted);
        });
        std::vector<UserMail> notices;
        for (const auto& [job, judged] : due) {
            if (judged.step == Judgement::Step::warn) {
                warn(*job, judged);
            } else if (cancel(*job, judged)) {
                notices.push_back(cancellation_mail(*job, judged.evidence, m_settings));
            }
        }
        for (const UserMail& notice : notices) {
            try {
                send_to_user(notice, m_settings);
            } catch (const SourceError& error) {
                m_warnings.push_back("not_told_of_cancellation"_msg(notice.user, message_of(error)));
            }
        }
        tell_of_findings(jobs, runs, now, exemptions);
    }

    void tell_of_findings(const std::vector<Job>& jobs, const RunsGoingOn& runs, Time now,
                          const Exemptions& exemptions) {
        std::erase_if(m_journal.told, [&](const std::string& key) {
            return find_job(jobs, parse_number<JobId>(key.substr(0, key.find(' '))).value_or(0)) == nullptr;
        });
        const FaultHits faults(std::move(m_faults), now);
        for (const Job& job : jobs) {
            const auto run = runs.find({m_cluster, job.info.id});
            if (run == runs.end() || exemptions.cover(job)) {
                continue;
            }
            const auto key_of = [&](const JobVerdict::Remark& finding) {
                return join(
                    {std::to_string(job.info.id), std::to_string(job.start.value_or(0)), finding.kind}, " ");
            };
            auto findings = findings_to_mail(job, run->second, faults, m_settings, now);
            std::erase_if(findings,
                          [&](const auto& finding) { return m_journal.told.contains(key_of(finding)); });
            if (findings.empty()) {
                continue;
            }
            act({"tell", "", job.info.user, display_id(job.info)}, m_mails_left, [&] {
                std::ranges::transform(findings, std::inserter(m_journal.told, m_journal.told.end()), key_of);
                send_once(findings_mail(job, findings), [&] {
                    std::ranges::for_each(
                        findings, [&](const auto& finding) { m_journal.told.erase(key_of(finding)); });
                });
            });
        }
    }

    void mail_last_week(const Exemptions& exemptions) {
        UsageRequest request;
        request.window = unit_around(CalendarUnit::week, current_time(), m_settings.zone, -1);
        request.filter.clusters = {m_cluster};
        if (m_journal.week < request.window.from) {
            m_journal.week = request.window.from;
            m_journal.mailed_about_week.clear();
        }
        std::vector<UsageGroup> rows;
        std::vector<Message> gaps;
        read_ledger({}, [&](History& history, const UsageContext& context, Warnings&) {
            Warnings marked_in_the_figures;
            UsageReport report = find_usage(history, request, context, marked_in_the_figures);
            rows = std::move(report.rows);
            gaps = report.coverage.describe_gaps(m_settings.zone);
        });
        for (const UsageGroup& row : rows) {
            const std::string& user = row.values.front();
            if (!m_journal.mailed_about_week.contains(user) && user != k_unknown_user &&
                !user.starts_with(k_pseudonym_prefix) && !exemptions.cover_user(user)) {
                act({"weekly_mail", "", user}, m_mails_left, [&] {
                    m_journal.mailed_about_week.insert(user);
                    send_once(weekly_mail(m_cluster, user, row.usage, gaps, request.window, m_settings.zone),
                              [&] { m_journal.mailed_about_week.erase(user); });
                });
            }
        }
    }

    const Settings& m_settings;
    WasteSettings m_rules;
    Warnings& m_warnings;
    LocalSlurm m_slurm;
    SlurmConfig m_config;
    std::string m_cluster;
    WasteJournal m_journal;
    int m_mails_left = m_rules.max_mails_a_round;
    int m_cancels_left = m_rules.max_cancels_a_round;
    std::chrono::steady_clock::time_point m_began = std::chrono::steady_clock::now();
    std::vector<FaultEpisode> m_faults;
    std::vector<WasteAction> m_actions;
};

}  // namespace

Message WasteAction::describe(const Settings& settings) const {
    const auto by_outcome = [&](const Message& done, const Message& dry_run, const Message& capped,
                                const Message& failed) {
        if (outcome == "failed") {
            return joined({failed, error}, ": ");
        }
        const Message& what = outcome == "done" ? done : outcome == "capped" ? capped : dry_run;
        return joined({what, evidence ? evidence_text(*evidence, settings) : Message()}, ": ");
    };
    if (action == "cancel") {
        return by_outcome("cancelled_idle_job"_msg(job, user), "would_cancel_idle_job"_msg(job, user),
                          "may_cancel_later"_msg(job, user), "could_not_cancel_idle_job"_msg(job, user));
    }
    if (action == "tell") {
        return by_outcome("told_of_job"_msg(user, job), "would_tell_of_job"_msg(user, job),
                          "may_tell_later"_msg(user, job), "could_not_tell_of_job"_msg(user, job));
    }
    if (action == "warn") {
        return by_outcome("warned_of_job"_msg(user, job), "would_warn_of_job"_msg(user, job),
                          "may_warn_later"_msg(user, job), "could_not_warn_of_job"_msg(user, job));
    }
    return by_outcome("sent_weekly_mail"_msg(user), "would_send_weekly_mail"_msg(user),
                      "may_send_weekly_mail_later"_msg(user), "could_not_send_weekly_mail"_msg(user));
}

Json WasteAction::json(const TimeZone& zone) const {
    return action_json(*this, error.text(), zone);
}

std::vector<WasteAction> enforce_round(const Settings& settings, Warnings& warnings) {
    if (settings.waste.cancel_after && !settings.waste.warn_after) {
        throw InputError("cancel_after_needs_warn_after"_msg);
    }
    if (!settings.waste.is_on()) {
        throw InputError("set_a_waste_policy"_msg);
    }
    return EnforcerRound(settings, warnings).run();
}

}  // namespace gpu_report
