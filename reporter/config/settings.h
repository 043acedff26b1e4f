#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/places.h"
#include "reporter/model/run.h"
#include "reporter/model/tariff.h"
#include "reporter/support/ini.h"

namespace gpu_report {

// conf/gpu-report.conf describes each setting.
struct Settings {
    std::optional<std::string> state_dir;
    bool state_dir_is_sites = false;  // from a config or plugstack.conf, and so perhaps a mount
    Seconds max_open_run = k_default_max_open_run;
    std::chrono::seconds slurm_timeout{15};
    std::vector<std::string> admins;  // users and @groups
    bool only_mine = false;
    TelemetryPlace telemetry;
    double idle_below_percent = 5;
    std::map<std::string, int64_t> vram_mib_by_type;
    std::vector<RemoteCluster> remotes;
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

// Where `import` keeps a ledger on a machine that has none.
std::string personal_state_dir();

// "200G", "1.5TB" or a number of MiB. Nothing unless it is above 0.
std::optional<int64_t> parse_size_mib(std::string_view text);

// Throws InputError, saying how to name one, if no state directory is known.
const std::string& required_state_dir(const Settings& settings);

}  // namespace gpu_report
