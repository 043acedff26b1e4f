// Limits in words.
#pragma once

#include "reporter/scheduler/limits/limit_check.h"

namespace gpu_report {

// "8 GPUs", "4 a100 GPUs", "2 running jobs"
Message amount_text(std::string_view resource, double amount);

// "the account vision allows 8 GPUs in all". `user` is empty for the one who asks.
Message limit_text(const Limit& limit, const std::string& user = {});

// Why a job that is yet to be submitted is refused.
Message breach_text(const Breach& breach, const std::string& user = {});

// Why a job waits: "account vision holds 8 of its 8 GPUs; job 41 ends by 14:10".
Message wait_text(const Breach& breach, const JobOwner& owner, bool names_job, Time now,
                  const TimeZone& zone);

}  // namespace gpu_report
