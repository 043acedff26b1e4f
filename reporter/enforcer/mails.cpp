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

std::string job_text(const Job& job) {
    return fmt::format("Your job {} ({}) on {}", display_id(job.info), shorten(printable(job.info.name), 80),
                       job.info.cluster);
}

}  // namespace

std::string evidence_text(const IdleEvidence& evidence, const Settings& settings) {
    return fmt::format("all of its GPUs ({}) stayed under {}% use from {} to {}", listed(evidence.gpus, 16),
                       settings.idle_below_percent, format_local(evidence.idle.from, settings.zone),
                       format_local(evidence.idle.to, settings.zone));
}

UserMail warning_mail(const Job& job, const IdleEvidence& evidence, std::optional<Time> cancel_at,
                      const Settings& settings) {
    const std::string id = display_id(job.info);
    return {job.info.user,
            fmt::format("[gpu-report] Job {} is not using its GPUs", id),
            {job_text(job) + " is idle:", evidence_text(evidence, settings) + ".", "",
             cancel_at ? fmt::format("It will be cancelled after {} ({}), unless it uses a GPU before then.",
                                     format_local(*cancel_at, settings.zone), settings.zone.name())
                       : "Others could use those GPUs.",
             "", "To see its use over time:  gpu-report --job " + id,
             "To end it:                 scancel " + id}};
}

UserMail cancellation_mail(const Job& job, const IdleEvidence& evidence, const Settings& settings) {
    return {job.info.user,
            fmt::format("[gpu-report] Job {} was cancelled", display_id(job.info)),
            {job_text(job) + " was cancelled, because it stayed idle after the warning:",
             evidence_text(evidence, settings) + "."}};
}

UserMail weekly_mail(const std::string& cluster, const std::string& user, const Usage& usage,
                     const std::vector<std::string>& gaps, Window week, const TimeZone& zone) {
    UserMail mail{user,
                  "[gpu-report] Your GPU use on " + cluster + " last week",
                  {"From " + describe(week, zone) + " you had:", "", "  " + summary_text(usage),
                   "  " + (usage.is_measured() ? utilisation_text(usage)
                                               : "none of it was measured, so its waste is unknown")}};
    if (usage.figures[k_energy]) {
        mail.lines.push_back("  " + energy_text(usage));
    }
    for (const std::string& gap : gaps) {
        mail.lines.push_back("  Incomplete: " + gap + ".");
    }
    if (usage.certainty.is_estimate()) {
        mail.lines.emplace_back(
            "  Incomplete: the end of a job was not recorded, so its hours may be too high.");
    }
    mail.lines.insert(
        mail.lines.end(),
        {"", fmt::format(
                 "To see the jobs with the most idle time:  gpu-report --me --waste --since {} --until {}",
                 name_of(CalendarUnit::day, week.from, zone), name_of(CalendarUnit::day, week.to, zone))});
    return mail;
}

void send_to_user(const UserMail& mail, const Settings& settings) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("._-@+").find(c) != std::string_view::npos;
    };
    if (mail.user.empty() || !std::ranges::all_of(mail.user, is_plain)) {
        throw SourceError("cannot make an address of the user name " + quote(mail.user) +
                          "; put it in exempt_users");
    }
    const std::string& domain = settings.waste.mail_domain;
    CheckSettings::Email email = settings.check.email;
    email.to = {domain.empty() || mail.user.find('@') != std::string::npos ? mail.user
                                                                           : mail.user + "@" + domain};
    send_mail(email, mail.subject, mail.lines);
}

}  // namespace gpu_report
