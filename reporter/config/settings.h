#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/run.h"
#include "reporter/model/tariff.h"
#include "reporter/support/ini.h"

namespace gpu_report {

// conf/gpu-report.conf describes each setting.
struct Settings {
    std::optional<std::string> state_dir;
    std::string timezone;
    Seconds max_open_run = k_default_max_open_run;
    std::chrono::seconds slurm_timeout{15};
    PriceList prices;
    std::vector<Budget> budgets;
};

struct SettingFlags {
    std::string config;
    std::string state_dir;
    std::string timezone;
};

// A flag outranks the environment, then the user's config, then the site's. Also sets the process's time
// zone. Throws InputError.
Settings load_settings(const SettingFlags& flags);

// Applies one file's entries, over those of earlier files.
void apply_config(const std::vector<IniEntry>& entries, Settings& settings);

// Throws InputError, saying how to name one, if no state directory is known.
const std::string& required_state_dir(const Settings& settings);

}  // namespace gpu_report
