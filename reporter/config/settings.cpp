#include "reporter/config/settings.h"

#include <cstdlib>
#include <cstring>

#include "reporter/config/keys.h"
#include "reporter/config/slurm_files.h"
#include "reporter/config/tariff_sections.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/timed_task.h"
#include "reporter/util/zone_lookup.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_site_config = "/etc/gpu-report/gpu-report.conf";

// Returns whether there is one.
bool apply_file(const std::string& path, bool required, Settings& settings) {
    const auto text = read_file(path, k_max_ini_bytes);
    if (text) {
        apply_config(parse_ini(*text, path), settings);
    } else if (required ||
               (errno != ENOENT && errno != ENOTDIR && (errno != EACCES || path == k_site_config))) {
        throw InputError("cannot_read_config"_msg(
            path, errno == EFBIG ? "config_too_large"_msg : verbatim(std::strerror(errno))));
    }
    return text.has_value();
}

std::optional<TimeZone> zone_of_caller(const SettingFlags& flags) {
    const std::string name = flags.timezone.empty() ? environment_variable("TZ") : flags.timezone;
    if (name.empty()) {
        return std::nullopt;
    }
    auto zone = find_time_zone(name);
    if (!zone) {
        throw InputError(about(flags.timezone.empty() ? "TZ" : "--timezone", no_such_zone(name)));
    }
    return zone;
}

}  // namespace

void apply_config(const std::vector<IniEntry>& entries, Settings& settings) {
    std::vector<IniEntry> tariff;
    for (const IniEntry& entry : entries) {
        if (is_tariff_section(entry.section)) {
            tariff.push_back(entry);
        } else {
            apply_key(entry, settings);
        }
    }
    // Last, because their dates are in the config's own zone or else the machine's, whatever the caller's is.
    if (!tariff.empty()) {
        apply_tariff_sections(tariff, zone_of_site(settings), settings.prices, settings.budgets);
    }
}

Settings load_settings(const SettingFlags& flags) {
    const std::optional<TimeZone> callers_zone = zone_of_caller(flags);
    Settings settings;
    settings.config_flag = flags.config;
    const bool has_site_config = has_site_files() && apply_file(k_site_config, false, settings);
    const Settings site = settings;
    const std::string own_config = flags.config.empty() ? default_path_of("gpu-report.conf") : flags.config;
    const bool has_own_config = apply_file(own_config, !flags.config.empty(), settings);
    settings.config_files = {own_config};
    if (has_site_files()) {
        const bool is_second = !flags.config.empty() || (has_own_config && !has_site_config);
        settings.config_files.emplace(settings.config_files.begin() + (is_second ? 1 : 0), k_site_config);
    }
    const bool has_tz = std::getenv("TZ") != nullptr;  // an empty one means UTC
    settings.zone_is_named = callers_zone || settings.site_zone || has_tz;
    settings.zone = callers_zone         ? *callers_zone
                    : settings.site_zone ? *settings.site_zone
                    : has_tz             ? TimeZone()
                                         : machine_time_zone();
    if (site.only_mine) {
        settings.only_mine = true;
        settings.admins = site.admins;
    }

    for (Budget& budget : settings.budgets) {
        if (budget.holder == Budget::Holder::user) {
            budget.name = settings.user_aliases.present_name(budget.name);
        }
    }

    settings.has_own_remotes = settings.remotes.size() > site.remotes.size();
    if (!flags.hosts_file.empty()) {
        settings.hosts_file = flags.hosts_file;
    }
    settings.hosts_file_is_named = !flags.hosts_file.empty();
    if (settings.hosts_file.empty()) {
        settings.hosts_file = default_path_of("servers.json");
    }
    if (flags.sidecar_url) {
        settings.sidecar_url = sidecar_named(*flags.sidecar_url, "--sidecar");
    }

    const std::string state_dir =
        flags.state_dir.empty() ? environment_variable("GPU_REPORT_STATE_DIR") : flags.state_dir;
    if (!state_dir.empty()) {
        settings.state_dir = state_dir;
        // Whoever names a ledger wants that one read.
        settings.sidecar_url = flags.sidecar_url ? settings.sidecar_url : "";
    } else if (!settings.state_dir) {
        settings.state_dir = plugin_state_dir();
    }
    settings.state_dir_is_sites = state_dir.empty() && settings.state_dir;
    if (!settings.state_dir && path_exists(personal_state_dir())) {
        settings.state_dir = personal_state_dir();
    }
    return settings;
}

std::string personal_state_dir() {
    const std::string base = environment_variable("XDG_STATE_HOME");
    return (base.empty() ? home_dir() + "/.local/state" : base) + "/gpu-report";
}

std::string queue_state_dir(const Settings& settings) {
    const bool is_ours =
        settings.state_dir && (!settings.state_dir_is_sites ||
                               (can_read_directory(*settings.state_dir, settings.state_dir_breakers) &&
                                can_write(*settings.state_dir)));
    return is_ours ? settings.state_dir.value() : personal_state_dir();
}

std::string sidecar_named(const std::string& text, const std::string& place) {
    const std::string lower = to_lower(text);
    if (lower.empty() || lower == "none") {
        return {};
    }
    const bool has_scheme = lower.find("://") != std::string::npos;
    if (split_words(text).size() != 1 ||
        (has_scheme && !lower.starts_with("http://") && !lower.starts_with("https://"))) {
        throw InputError("sidecar_must_be_url"_msg(place));
    }
    return has_scheme ? text : "http://" + text;
}

std::string munge_socket_of(const Settings& settings) {
    return settings.munge_socket.empty() ? slurm_munge_socket() : settings.munge_socket;
}

const std::string& required_state_dir(const Settings& settings) {
    if (!settings.state_dir) {
        throw InputError("ledger_place_not_known_because"_msg(k_site_config));
    }
    return *settings.state_dir;
}

TimeZone zone_of_site(const Settings& settings) {
    return settings.site_zone ? *settings.site_zone : machine_time_zone();
}

Retention retention_in(const Settings& settings) {
    const bool is_set = !settings.compact_after.empty() || !settings.keep_for.empty();
    return {settings.compact_after, settings.keep_for,
            settings.site_zone ? *settings.site_zone
            : is_set           ? machine_time_zone()
                               : TimeZone()};
}

}  // namespace gpu_report
