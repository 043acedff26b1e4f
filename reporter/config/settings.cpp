#include "reporter/config/settings.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "reporter/config/slurm_files.h"
#include "reporter/config/tariff_sections.h"
#include "reporter/support/subprocess.h"
#include "reporter/support/words.h"
#include "spank/record/file.h"
#include "spank/record/gres.h"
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

bool boolean_in(const IniEntry& entry) {
    const std::string word = to_lower(entry.value);
    const bool is_yes = word == "yes" || word == "true" || word == "on" || word == "1";
    if (!is_yes && word != "no" && word != "false" && word != "off" && word != "0") {
        throw entry.error(fmt::format("{} must be yes or no, not {}", entry.key, quote(entry.value)));
    }
    return is_yes;
}

template <typename Number>
Number number_in(const IniEntry& entry, Number most) {
    const auto number =
        parse_number<Number>(trim(std::string_view(entry.value).substr(0, entry.value.find('%'))));
    if (!number || !(*number > 0 && *number <= most)) {
        throw entry.error(fmt::format("{} must be a number above 0 and at most {}, not {}", entry.key, most,
                                      quote(entry.value)));
    }
    return *number;
}

std::string url_in(const IniEntry& entry) {
    if (const std::string url = to_lower(entry.value);
        !url.starts_with("http://") && !url.starts_with("https://")) {
        throw entry.error(entry.key + " must be a URL that begins with http:// or https://");
    }
    return entry.value;
}

std::vector<std::string> words_in(std::string text, bool at_commas_too) {
    std::ranges::replace(text, at_commas_too ? ',' : ' ', ' ');
    const auto words = split_words(text);
    return {words.begin(), words.end()};
}

// That of the entry's [cluster NAME].
RemoteCluster& remote_of(const IniEntry& entry, Settings& settings) {
    const auto words = split_words(entry.section);
    if (words.size() != 2 || words[1] == "all" || words[1] == "local") {
        throw entry.error(fmt::format(
            "cannot read [{}]; write [cluster NAME], with a name other than all and local", entry.section));
    }
    const auto known = std::ranges::find(settings.remotes, words[1], &RemoteCluster::name);
    // ssh's own config may well know the name.
    return known != settings.remotes.end() ? *known
                                           : settings.remotes.emplace_back(RemoteCluster{
                                                 std::string(words[1]), std::string(words[1]), {}, {}, {}});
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
     [](Entry entry, Settings&) {
         if (!use_time_zone(entry.value)) {
             throw entry.error(no_such_zone(entry.value));
         }
     }},
    {"general", "max_open_run",
     [](Entry entry, Settings& settings) { settings.max_open_run = duration_in(entry); }},
    {"general", "slurm_timeout",
     [](Entry entry, Settings& settings) {
         settings.slurm_timeout = std::chrono::seconds(duration_in(entry));
     }},
    {"general", "admins",
     [](Entry entry, Settings& settings) { settings.admins = words_in(entry.value, true); }},
    {"general", "only_mine", [](Entry entry, Settings& settings) { settings.only_mine = boolean_in(entry); }},
    {"telemetry", "port",
     [](Entry entry, Settings& settings) { settings.telemetry.port = number_in(entry, 65535); }},
    {"telemetry", "url", [](Entry entry, Settings& settings) { settings.telemetry.url = url_in(entry); }},
    {"telemetry", "prometheus",
     [](Entry entry, Settings& settings) { settings.telemetry.prometheus = url_in(entry); }},
    {"telemetry", "timeout",
     [](Entry entry, Settings& settings) {
         settings.telemetry.timeout = std::chrono::seconds(std::min(duration_in(entry), k_hour));
     }},
    {"telemetry", "idle_below",
     [](Entry entry, Settings& settings) { settings.idle_below_percent = number_in(entry, 100.0); }},
    {"vram", "*",
     [](Entry entry, Settings& settings) {
         const auto mib = parse_size_mib(entry.value);
         if (!mib || *mib < 1024) {
             throw entry.error(fmt::format("{} = {} is not a GPU's memory; write one such as 80G", entry.key,
                                           quote(entry.value)));
         }
         settings.vram_mib_by_type[entry.key] = *mib;
     }},
    {"cluster", "ssh",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).destination = entry.value; }},
    {"cluster", "ssh_options",
     [](Entry entry, Settings& settings) {
         remote_of(entry, settings).ssh_options = words_in(entry.value, false);
     }},
    {"cluster", "setup",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).setup = entry.value; }},
    {"cluster", "prometheus",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).prometheus = url_in(entry); }},
});

void apply_key(const IniEntry& entry, Settings& settings) {
    const std::string section =
        entry.section.empty() ? "general" : to_lower(split_words(entry.section).front());
    std::vector<std::string> sections{"prices", "budget"};
    std::vector<std::string> keys;
    for (const Key& key : k_keys) {
        if (key.section == section && (key.name == entry.key || key.name == "*")) {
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
    const Settings site = settings;
    apply_file(flags.config.empty() ? user_config_path() : flags.config, !flags.config.empty(), settings);
    use_callers_zone();
    if (site.only_mine) {
        settings.only_mine = true;
        settings.admins = site.admins;
    }

    const std::string state_dir =
        flags.state_dir.empty() ? environment_variable("GPU_REPORT_STATE_DIR") : flags.state_dir;
    if (!state_dir.empty()) {
        settings.state_dir = state_dir;
    } else if (!settings.state_dir) {
        settings.state_dir = plugin_state_dir();
    }
    settings.state_dir_is_sites = state_dir.empty() && settings.state_dir;
    if (!settings.state_dir && access(personal_state_dir().c_str(), F_OK) == 0) {
        settings.state_dir = personal_state_dir();
    }
    return settings;
}

std::string personal_state_dir() {
    const std::string base = environment_variable("XDG_STATE_HOME");
    return (base.empty() ? environment_variable("HOME") + "/.local/state" : base) + "/gpu-report";
}

std::optional<int64_t> parse_size_mib(std::string_view text) {
    std::string size = to_lower(text);
    std::erase(size, ' ');
    size.resize(size.size() - (size.ends_with("ib") ? 2
                               : size.size() > 2 && size.ends_with('b') && !is_digit(size[size.size() - 2])
                                   ? 1
                                   : 0));
    const auto mib = parse_memory_mib(size);
    return mib > 0 ? mib : std::nullopt;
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
