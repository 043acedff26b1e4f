// What the waste policy tells users.
#pragma once

#include "reporter/accounting/usage/usage.h"
#include "reporter/config/settings.h"
#include "reporter/enforcer/policy.h"

namespace gpu_report {

struct UserMail {
    std::string user;
    Message subject;
    std::vector<Message> lines;
};

// "all of its GPUs (gpu01:0) stayed under 5% use from ... to ..."
Message evidence_text(const IdleEvidence& evidence, const Settings& settings);

UserMail warning_mail(const Job& job, const IdleEvidence& evidence, std::optional<Time> cancel_at,
                      const Settings& settings);
UserMail cancellation_mail(const Job& job, const IdleEvidence& evidence, const Settings& settings);
UserMail findings_mail(const Job& job, const std::vector<JobVerdict::Remark>& findings);
UserMail weekly_mail(const std::string& cluster, const std::string& user, const Usage& usage,
                     const std::vector<Message>& gaps, Window week, const TimeZone& zone);

// Returns once the mailer has taken it. Throws SourceError.
void send_to_user(const UserMail& mail, const Settings& settings);

}  // namespace gpu_report
