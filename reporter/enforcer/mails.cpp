#include "reporter/enforcer/mails.h"

#include <fmt/core.h>
#include <algorithm>
#include <cctype>

#include "reporter/mail/mail.h"
#include "reporter/util/display_text.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {

namespace {

std::string name_in_mail(const Job& job) {
    return shorten(printable(job.info.name), 80);
}

}  // namespace

Message evidence_text(const IdleEvidence& evidence, const Settings& settings) {
    return "gpus_stayed_idle"_msg(listed(evidence.gpus, 16), fmt::format("{}", settings.idle_below_percent),
                                  format_local(evidence.idle.from, settings.zone),
                                  format_local(evidence.idle.to, settings.zone));
}

UserMail warning_mail(const Job& job, const IdleEvidence& evidence, std::optional<Time> cancel_at,
                      const Settings& settings) {
    const std::string id = display_id(job.info);
    return {job.info.user,
            "mail_idle_subject"_msg(id),
            {"mail_job_is_idle"_msg(id, name_in_mail(job), job.info.cluster),
             sentence(evidence_text(evidence, settings)),
             {},
             cancel_at
                 ? "mail_will_be_cancelled"_msg(format_local(*cancel_at, settings.zone), settings.zone.name())
                 : "mail_others_could_use"_msg,
             {},
             "mail_to_see_use"_msg(id),
             "mail_to_end_job"_msg(id)}};
}

UserMail cancellation_mail(const Job& job, const IdleEvidence& evidence, const Settings& settings) {
    const std::string id = display_id(job.info);
    return {job.info.user,
            "mail_cancelled_subject"_msg(id),
            {"mail_job_was_cancelled"_msg(id, name_in_mail(job), job.info.cluster),
             sentence(evidence_text(evidence, settings))}};
}

UserMail findings_mail(const Job& job, const std::vector<JobVerdict::Remark>& findings) {
    const std::string id = display_id(job.info);
    UserMail mail{job.info.user,
                  "mail_findings_subject"_msg(id),
                  {"mail_job_needs_a_look"_msg(id, name_in_mail(job), job.info.cluster), {}}};
    for (const JobVerdict::Remark& finding : findings) {
        mail.lines.push_back("indented"_msg(sentence(capitalised(finding.text))));
    }
    mail.lines.insert(mail.lines.end(), {Message(), "mail_job_runs_on"_msg, "mail_to_see_use"_msg(id)});
    return mail;
}

UserMail weekly_mail(const std::string& cluster, const std::string& user, const Usage& usage,
                     const std::vector<Message>& gaps, Window week, const TimeZone& zone) {
    UserMail mail{
        user,
        "mail_weekly_subject"_msg(cluster),
        {"mail_in_week_you_had"_msg(describe(week, zone)),
         {},
         "indented"_msg(summary_text(usage)),
         "indented"_msg(usage.is_measured() ? utilisation_text(usage) : "mail_nothing_measured"_msg)}};
    if (usage.figures[k_energy]) {
        mail.lines.push_back("indented"_msg(energy_text(usage)));
    }
    for (const Message& gap : gaps) {
        mail.lines.push_back("indented"_msg("mail_incomplete"_msg(gap)));
    }
    if (usage.certainty.is_estimate()) {
        mail.lines.push_back("indented"_msg("mail_incomplete"_msg("mail_end_not_recorded"_msg)));
    }
    mail.lines.insert(mail.lines.end(),
                      {Message(), "mail_to_see_idle_jobs"_msg(name_of(CalendarUnit::day, week.from, zone),
                                                              name_of(CalendarUnit::day, week.to, zone))});
    return mail;
}

void send_to_user(const UserMail& mail, const Settings& settings) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("._-@+").find(c) != std::string_view::npos;
    };
    if (mail.user.empty() || !std::ranges::all_of(mail.user, is_plain)) {
        throw SourceError("user_name_makes_no_address"_msg(quote(mail.user)));
    }
    const std::string& domain = settings.waste.mail_domain;
    CheckSettings::Email email = settings.check.email;
    email.to = {domain.empty() || mail.user.find('@') != std::string::npos ? mail.user
                                                                           : mail.user + "@" + domain};
    send_mail(email, mail.subject, mail.lines);
}

}  // namespace gpu_report
