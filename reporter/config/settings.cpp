#include "reporter/config/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "reporter/config/slurm_files.h"
#include "reporter/config/tariff_sections.h"
#include "reporter/support/subprocess.h"
#include "reporter/support/words.h"
#include "spank/record/file.h"
#include "spank/record/slurm_conf.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_site_config = "/etc/gpu-report/gpu-report.conf";

std::string no_such_zone(const std::string& name) {
    return quote(name) + " is not a time zone; give one such as Europe/Oslo or UTC";
}

Seconds duration_in(const IniEntry& entry) {
    const auto bare_seconds =
        entry.key.ends_with("timeout") ? parse_number<Seconds>(entry.value) : std::nullopt;
    const auto duration = bare_seconds ? bare_seconds : parse_duration(entry.value);
    if (!duration || *duration <= 0 || *duration > k_max_time) {
        throw entry.error(fmt::format("{} = {} is not a length of time; write one such as 30s, 12h or 14d",
                                      entry.key, quote(entry.value)));
    }
    return *duration;
}

// A relative path starts from the config file's own directory.
std::string path_in(const IniEntry& entry) {
    if (entry.value.empty() || entry.value.find('\n') != std::string::npos) {
        throw entry.error(entry.key + " needs one path");
    }
    return entry.value.starts_with("~/")
               ? environment_variable("HOME") + entry.value.substr(1)
               : path_beside(entry.place.substr(0, entry.place.rfind(':')), entry.value);
}

struct Key {
    std::string_view section;
    std::string_view name;
    void (*apply)(const IniEntry& entry, Settings& settings);
};

using Entry = const IniEntry&;

constexpr auto k_keys = std::to_array<Key>({
    {"general", "state_dir", [](Entry entry, Settings& settings) { settings.state_dir = path_in(entry); }},
    {"general", "timezone",
     [](Entry entry, Settings& settings) {
         if (!use_time_zone(entry.value)) {
             throw entry.error(no_such_zone(entry.value));
         }
         settings.timezone = entry.value;
     }},
    {"general", "max_open_run",
     [](Entry entry, Settings& settings) { settings.max_open_run = duration_in(entry); }},
    {"general", "slurm_timeout",
     [](Entry entry, Settings& settings) {
         settings.slurm_timeout = std::chrono::seconds(duration_in(entry));
     }},
});

void apply_key(const IniEntry& entry, Settings& settings) {
    const std::string section = entry.section.empty() ? "general" : to_lower(entry.section);
    std::vector<std::string> sections{"prices", "budget"};
    std::vector<std::string> keys;
    for (const Key& key : k_keys) {
        if (key.section == section && key.name == entry.key) {
            key.apply(entry, settings);
            return;
        }
        if (key.section == section) {
            keys.emplace_back(key.name);
        }
        if (sections.back() != key.section) {
            sections.emplace_back(key.section);
        }
    }
    if (keys.empty()) {
        throw entry.error(fmt::format("there is no section [{}]; the sections are {}.{}", entry.section,
                                      join(sections, ", "), suggestion(section, sections)));
    }
    throw entry.error(fmt::format("[{}] has no setting {}; it has {}.{}", section, quote(entry.key),
                                  join(keys, ", "), suggestion(entry.key, keys)));
}

void apply_file(const std::string& path, bool required, Settings& settings) {
    const auto text = read_file(path, k_max_ini_bytes);
    if (text) {
        apply_config(parse_ini(*text, path), settings);
    } else if (required ||
               (errno != ENOENT && errno != ENOTDIR && (errno != EACCES || path == k_site_config))) {
        throw InputError(
            fmt::format("cannot read the config {}: {}", path,
                        errno == EFBIG ? "it is larger than the limit of 1 MiB" : std::strerror(errno)));
    }
}

std::string user_config_path() {
    const std::string base = environment_variable("XDG_CONFIG_HOME");
    return (base.empty() ? environment_variable("HOME") + "/.config" : base) + "/gpu-report/gpu-report.conf";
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
    // Last, because their dates are in the config's own zone, whatever the caller's is.
    apply_tariff_sections(tariff, settings.prices, settings.budgets);
}

Settings load_settings(const SettingFlags& flags) {
    const std::string callers_zone = flags.timezone.empty() ? environment_variable("TZ") : flags.timezone;
    const auto use_callers_zone = [&] {
        if (!callers_zone.empty() && !use_time_zone(callers_zone)) {
            throw InputError((flags.timezone.empty() ? "TZ: " : "--timezone: ") + no_such_zone(callers_zone));
        }
    };
    use_callers_zone();
    Settings settings;
    apply_file(k_site_config, false, settings);
    apply_file(flags.config.empty() ? user_config_path() : flags.config, !flags.config.empty(), settings);
    use_callers_zone();

    const std::string state_dir =
        flags.state_dir.empty() ? environment_variable("GPU_REPORT_STATE_DIR") : flags.state_dir;
    if (!state_dir.empty()) {
        settings.state_dir = state_dir;
    } else if (!settings.state_dir) {
        settings.state_dir = plugin_state_dir();
    }
    return settings;
}

const std::string& required_state_dir(const Settings& settings) {
    if (!settings.state_dir) {
        throw InputError(
            "the ledger's place is not known, because plugstack.conf does not load the plugin here. Name its "
            "directory with --state-dir, GPU_REPORT_STATE_DIR or state_dir in " +
            std::string(k_site_config));
    }
    return *settings.state_dir;
}

}  // namespace gpu_report
