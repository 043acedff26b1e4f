#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/config/check_settings.h"
#include "reporter/config/sidecar_settings.h"
#include "reporter/config/waste_settings.h"
#include "reporter/model/endpoints.h"
#include "reporter/model/retention.h"
#include "reporter/model/run.h"
#include "reporter/model/tariff.h"
#include "reporter/model/user_aliases.h"
#include "reporter/util/circuit_breaker.h"
#include "reporter/util/ini.h"
#include "reporter/util/time_zone.h"

namespace gpu_report {

// conf/gpu-report.conf describes each setting.
struct Settings {
    std::string config_flag;  // with which they can be loaded again
    // The two that may exist. A site's own languages are beside the first.
    std::vector<std::string> config_files;
    std::string language = "en";  // in lower case
    std::string language_place;   // where it is set
    std::optional<std::string> state_dir;
    bool state_dir_is_sites = false;     // from a config or plugstack.conf, and so perhaps a mount
    CircuitBreakers state_dir_breakers;  // for the work on it, should it hang
    Seconds max_open_run = k_default_max_open_run;
    std::string compact_after;  // ages, as in Retention
    std::string keep_for;
    std::chrono::seconds slurm_timeout{15};
    std::vector<std::string> admins;  // users and @groups
    bool only_mine = false;
    std::optional<bool> keep_private;  // absent: as Slurm's PrivateData says
    std::string sidecar_url;           // the sidecar to ask
    std::string munge_socket;
    SidecarSettings serve;
    CheckSettings check;
    WasteSettings waste;
    Seconds sample_every = 5;
    std::string sample_listen;  // empty for nowhere
    std::optional<double> co2_kg_per_kwh;

    std::string hosts_file;
    bool hosts_file_is_named = false;
    HostRules host_rules;
    std::vector<SshHost> hosts;  // from that file, for the commands that read it

    TelemetryPlace telemetry;
    Seconds exporter_lag = 2 * k_minute;
    double idle_below_percent = 5;
    std::map<std::string, int64_t> vram_mib_by_type;
    std::vector<RemoteCluster> remotes;
    bool has_own_remotes = false;       // that the site's config, and so its sidecar, does not know
    std::optional<TimeZone> site_zone;  // the config's timezone
    TimeZone zone;                      // in which times are read and shown
    bool zone_is_named = false;         // by a flag, TZ or a config, and so not merely the machine's
    UserAliases user_aliases;
    PriceList prices;
    std::vector<Budget> budgets;
    std::vector<int> budget_thresholds;  // in percent, ascending
    std::map<std::string, std::vector<std::string>> account_addresses;
    std::string bill_issuer;
};

struct SettingFlags {
    std::string config;
    std::string state_dir;
    std::string timezone;
    std::optional<std::string> sidecar_url = {};
    std::string hosts_file = {};
};

// A flag outranks the environment, then the user's config, then the site's. Throws InputError.
Settings load_settings(const SettingFlags& flags);

// Applies one file's entries, over those of earlier files.
void apply_config(const std::vector<IniEntry>& entries, Settings& settings);

// Adds each languages/NAME.mo beside the first config file, and beside the other only if `language` is still
// unknown. Then it makes `language` the default. Call it before any thread starts. Throws InputError.
void use_languages(const Settings& settings);

// Where `import` keeps a ledger on a machine that has none.
std::string personal_state_dir();

// Where the jobs of plain servers' queues are recorded: the state directory if the caller may write it, and
// else the personal one.
std::string queue_state_dir(const Settings& settings);

// A sidecar's URL, or an empty string for "none". Throws InputError, which begins with `place`.
std::string sidecar_named(const std::string& text, const std::string& place);

// The socket of the munged that Slurm uses.
std::string munge_socket_of(const Settings& settings);

// Throws InputError, saying how to name one, if no state directory is known.
const std::string& required_state_dir(const Settings& settings);

Retention retention_in(const Settings& settings);

// The same for every caller: the config's, or else the machine's.
TimeZone zone_of_site(const Settings& settings);

}  // namespace gpu_report
