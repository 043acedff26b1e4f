#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/util/calendar.h"

namespace gpu_report {

// The config's [waste] section. conf/gpu-report.conf describes each setting.
struct WasteSettings {
    std::optional<Seconds> warn_after;
    std::optional<Seconds> cancel_after;  // the warning
    Seconds grace = 15 * k_minute;
    std::vector<std::string> exempt_users;  // and @groups
    std::vector<std::string> exempt_accounts;
    std::vector<std::string> exempt_partitions;
    std::vector<std::string> exempt_qos;
    std::vector<std::string> exempt_reservations;
    int max_mails_a_round = 50;
    int max_cancels_a_round = 3;
    bool is_dry_run = false;
    bool mails_weekly = false;
    std::string mail_domain;

    bool is_on() const { return warn_after || mails_weekly; }
};

}  // namespace gpu_report
