#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/util/calendar.h"

namespace gpu_report {

// The config's sections for `check`. conf/gpu_checker_config.ini describes each setting.
struct CheckSettings {
    struct Nodes {
        std::vector<std::string> partitions;
        std::vector<std::string> included;
        std::vector<std::string> excluded;
        std::vector<std::string> states;
        std::vector<std::string> states_not;
    } nodes;

    struct Ssh {
        std::string user;
        std::string keyfile;
        std::string host = "{node}";
        std::vector<std::string> options;
    } ssh;

    struct Email {
        bool is_enabled = false;
        std::vector<std::string> to;
        std::string from;
        std::string signature;
        std::string sendmail;
        bool names_smtp = false;
    } email;

    struct Logger {
        std::string info_file;
        std::string error_file;
        double max_megabytes = 100;
        int backups = 1;
    } logger;

    double pause_seconds = 60;
    double timeout_seconds = 50;
    bool waits_for_slow_drivers = true;  // beyond that time
    bool drains = false;
    bool resumes = false;
    int max_drains_a_round = 3;
    int max_drained = 20;
    std::optional<std::vector<int>> drain_xids;  // the vendor's own choice if absent
    Seconds xid_window = k_day;
    double max_temperature = 90;
    std::vector<std::string> drain_conditions;
};

}  // namespace gpu_report
