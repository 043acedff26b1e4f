#include "reporter/config/keys.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "reporter/config/values.h"
#include "reporter/util/display_text.h"
#include "reporter/util/zone_lookup.h"

namespace gpu_report {
namespace {

// That of the entry's [cluster NAME].
RemoteCluster& remote_of(const IniEntry& entry, Settings& settings) {
    const auto words = split_words(entry.section);
    if (words.size() != 2 || words[1] == "all" || words[1] == "local") {
        throw entry.error("bad_cluster_section"_msg(entry.section));
    }
    const auto known = std::ranges::find(settings.remotes, words[1], &RemoteCluster::name);
    // ssh's own config may well know the name.
    return known != settings.remotes.end()
               ? *known
               : settings.remotes.emplace_back(RemoteCluster{std::string(words[1]), std::string(words[1])});
}

void add_user_alias(const IniEntry& entry, Settings& settings) {
    const auto words = split_words(entry.section);
    if (words.size() != 2 || !equals_ignoring_case(words[1], "aliases")) {
        throw entry.error("bad_aliases_section"_msg(entry.section));
    }
    const std::string& old_name = entry.written_key;
    if (old_name.empty() || entry.value.empty() ||
        (old_name + entry.value).find_first_of(",\n") != std::string::npos) {
        throw entry.error("alias_has_one_name_a_side"_msg);
    }
    if (const std::string* known = settings.user_aliases.next_after(old_name);
        known != nullptr && *known != entry.value) {
        throw entry.error("already_old_name"_msg(quote(old_name), quote(*known)));
    }
    if (!settings.user_aliases.add(old_name, entry.value)) {
        throw entry.error("alias_leads_back"_msg(old_name, entry.value, quote(old_name)));
    }
}

using Entry = const IniEntry&;

constexpr auto k_general_keys = std::to_array<Key>({
    {"general", "state_dir", [](Entry entry, Settings& settings) { settings.state_dir = path_in(entry); }},
    {"general", "timezone",
     [](Entry entry, Settings& settings) {
         settings.site_zone = entry.value.empty() ? std::nullopt : find_time_zone(entry.value);
         if (!settings.site_zone) {
             throw entry.error(no_such_zone(entry.value));
         }
     }},
    {"general", "language",
     [](Entry entry, Settings& settings) {
         settings.language = to_lower(entry.value);
         settings.language_place = entry.place;
     }},
    {"general", "max_open_run",
     [](Entry entry, Settings& settings) { settings.max_open_run = duration_in(entry); }},
    {"general", "compact_after",
     [](Entry entry, Settings& settings) { settings.compact_after = age_in(entry); }},
    {"general", "keep_for", [](Entry entry, Settings& settings) { settings.keep_for = age_in(entry); }},
    {"general", "slurm_timeout",
     [](Entry entry, Settings& settings) {
         settings.slurm_timeout = std::chrono::seconds(duration_in(entry));
     }},
    {"general", "admins",
     [](Entry entry, Settings& settings) { settings.admins = words_in(entry.value, true); }},
    {"general", "only_mine", [](Entry entry, Settings& settings) { settings.only_mine = boolean_in(entry); }},
    {"general", "private",
     [](Entry entry, Settings& settings) {
         settings.keep_private =
             to_lower(entry.value) == "auto" ? std::nullopt : std::optional(boolean_in(entry));
     }},
    {"general", "sidecar",
     [](Entry entry, Settings& settings) {
         settings.sidecar_url = sidecar_named(entry.value, entry.place + ": sidecar");
     }},
    {"general", "munge_socket",
     [](Entry entry, Settings& settings) { settings.munge_socket = path_in(entry); }},
    {"user", "*", add_user_alias},
});

constexpr auto k_serve_keys = std::to_array<Key>({
    {"serve", "listen", [](Entry entry, Settings& settings) { settings.serve.listen = entry.value; }},
    {"serve", "url", [](Entry entry, Settings& settings) { settings.serve.url = url_in(entry); }},
    {"serve", "socket", [](Entry entry, Settings& settings) { settings.serve.socket = path_in(entry); }},
    {"serve", "frame_origins",
     [](Entry entry, Settings& settings) { settings.serve.frame_origins = origins_in(entry); }},
    {"serve", "public",
     [](Entry entry, Settings& settings) { settings.serve.is_public = boolean_in(entry); }},
    {"serve", "login",
     [](Entry entry, Settings& settings) {
         settings.serve.login =
             static_cast<LoginMethod>(choice_in(entry, {k_login_methods.begin(), k_login_methods.end() - 1}));
     }},
    {"serve", "pam_service",
     [](Entry entry, Settings& settings) { settings.serve.pam_service = entry.value; }},
    {"serve", "login_host", [](Entry entry, Settings& settings) { settings.serve.login_host = entry.value; }},
    {"serve", "ssh_options",
     [](Entry entry, Settings& settings) { settings.serve.ssh_options = words_in(entry.value, false); }},
    {"serve", "proxy_header",
     [](Entry entry, Settings& settings) { settings.serve.proxy_header = entry.value; }},
    {"serve", "proxy_addresses",
     [](Entry entry, Settings& settings) { settings.serve.proxy_addresses = words_in(entry.value, true); }},
    {"serve", "proxy_users",
     [](Entry entry, Settings& settings) { settings.serve.proxy_users = words_in(entry.value, true); }},
    {"serve", "proxy_secret_file",
     [](Entry entry, Settings& settings) { settings.serve.proxy_secret_file = path_in(entry); }},
    {"serve", "proxy_logout_url",
     [](Entry entry, Settings& settings) { settings.serve.proxy_logout_url = url_in(entry); }},
    {"serve", "token_file",
     [](Entry entry, Settings& settings) { settings.serve.token_file = path_in(entry); }},
    {"serve", "session_length",
     [](Entry entry, Settings& settings) { settings.serve.session_length = duration_in(entry); }},
    {"serve", "poll_every",
     [](Entry entry, Settings& settings) { settings.serve.poll_every = duration_in(entry); }},
    {"serve", "sync_every",
     [](Entry entry, Settings& settings) { settings.serve.sync_every = duration_in(entry); }},
    {"serve", "telemetry",
     [](Entry entry, Settings& settings) { settings.serve.with_telemetry = boolean_in(entry); }},
    {"serve", "banner", [](Entry entry, Settings& settings) { settings.serve.banner = entry.value; }},
});

bool is_no_time(Entry entry) {
    return entry.value == "0" || entry.value == "0s";
}

constexpr auto k_telemetry_keys = std::to_array<Key>({
    {"telemetry", "port",
     [](Entry entry, Settings& settings) { settings.telemetry.port = number_in(entry, 1, 65535); }},
    {"telemetry", "url", [](Entry entry, Settings& settings) { settings.telemetry.url = url_in(entry); }},
    {"telemetry", "prometheus",
     [](Entry entry, Settings& settings) { settings.telemetry.prometheus = url_in(entry); }},
    {"telemetry", "timeout",
     [](Entry entry, Settings& settings) {
         settings.telemetry.timeout = std::chrono::seconds(std::min(duration_in(entry), k_hour));
     }},
    {"telemetry", "lag",
     [](Entry entry, Settings& settings) {
         settings.exporter_lag = is_no_time(entry) ? 0 : duration_in(entry);
     }},
    {"telemetry", "idle_below",
     [](Entry entry, Settings& settings) { settings.idle_below_percent = number_in(entry, 0.1, 100.0); }},
    {"telemetry", "exporters",
     [](Entry entry, Settings& settings) { settings.telemetry.asks_exporters = boolean_in(entry); }},
    {"sample", "every",
     [](Entry entry, Settings& settings) {
         settings.sample_every = duration_in(entry);
         if (settings.sample_every > 20) {
             throw entry.error("sample_every_too_long"_msg);
         }
     }},
    {"sample", "listen",
     [](Entry entry, Settings& settings) {
         settings.sample_listen = to_lower(entry.value) == "none" ? "" : entry.value;
     }},
    {"energy", "co2_kg_per_kwh",
     [](Entry entry, Settings& settings) { settings.co2_kg_per_kwh = number_in(entry, 0.0, 3.0); }},
});

// No line, and no later config, takes away the protection that another gives.
template <std::vector<std::string> WasteSettings::*List>
void take_exemptions(Entry entry, Settings& settings) {
    std::ranges::move(words_in(entry.value, true), std::back_inserter(settings.waste.*List));
}

// A bare number would be seconds, and a site that meant hours would cancel every job.
Seconds idle_time_in(Entry entry) {
    if (!entry.value.empty() && is_digit(entry.value.back())) {
        throw entry.error("setting_needs_unit"_msg(entry.key, quote(entry.value)));
    }
    return duration_in(entry);
}

template <std::optional<Seconds> WasteSettings::*Time>
void take_idle_time(Entry entry, Settings& settings) {
    settings.waste.*Time = entry.value.empty() || to_lower(entry.value) == "never"
                               ? std::nullopt
                               : std::optional(idle_time_in(entry));
}

constexpr auto k_waste_keys = std::to_array<Key>({
    {"waste", "warn_after", take_idle_time<&WasteSettings::warn_after>},
    {"waste", "cancel_after", take_idle_time<&WasteSettings::cancel_after>},
    {"waste", "grace",
     [](Entry entry, Settings& settings) {
         settings.waste.grace = is_no_time(entry) ? 0 : idle_time_in(entry);
     }},
    {"waste", "exempt_users", take_exemptions<&WasteSettings::exempt_users>},
    {"waste", "exempt_accounts", take_exemptions<&WasteSettings::exempt_accounts>},
    {"waste", "exempt_partitions", take_exemptions<&WasteSettings::exempt_partitions>},
    {"waste", "exempt_qos", take_exemptions<&WasteSettings::exempt_qos>},
    {"waste", "exempt_reservations", take_exemptions<&WasteSettings::exempt_reservations>},
    {"waste", "max_mails_per_round",
     [](Entry entry, Settings& settings) { settings.waste.max_mails_a_round = number_in(entry, 0, 100000); }},
    {"waste", "max_cancels_per_round",
     [](Entry entry, Settings& settings) {
         settings.waste.max_cancels_a_round = number_in(entry, 0, 100000);
     }},
    {"waste", "dry_run",
     [](Entry entry, Settings& settings) { settings.waste.is_dry_run = boolean_in(entry); }},
    {"waste", "weekly_mail",
     [](Entry entry, Settings& settings) { settings.waste.mails_weekly = boolean_in(entry); }},
    {"waste", "mail_domain",
     [](Entry entry, Settings& settings) {
         settings.waste.mail_domain = entry.value.substr(entry.value.starts_with('@') ? 1 : 0);
     }},
});

void take_account_addresses(Entry entry, Settings& settings) {
    const auto words = split_words(entry.section);
    if (words.size() != 2) {
        throw entry.error("bad_account_section"_msg(entry.section));
    }
    settings.account_addresses[to_lower(words[1])] = words_in(entry.value, true);
}

constexpr auto k_billing_keys = std::to_array<Key>({
    {"billing", "issuer", [](Entry entry, Settings& settings) { settings.bill_issuer = entry.value; }},
    {"billing", "warn_at",
     [](Entry entry, Settings& settings) {
         settings.budget_thresholds.clear();
         IniEntry one = entry;
         for (const std::string& word : words_in(entry.value, true)) {
             one.value = word;
             settings.budget_thresholds.push_back(number_in(one, 1, 1000));
         }
         std::ranges::sort(settings.budget_thresholds);
     }},
    {"account", "mail", take_account_addresses},
});

constexpr auto k_host_keys = std::to_array<Key>({
    {"servers", "file", [](Entry entry, Settings& settings) { settings.hosts_file = path_in(entry); }},
    {"servers", "busy_utilisation",
     [](Entry entry, Settings& settings) {
         settings.host_rules.busy_percent = number_in(entry, 1.0, 101.0);
     }},
    {"servers", "busy_memory",
     [](Entry entry, Settings& settings) { settings.host_rules.busy_memory_mib = size_in(entry); }},
    {"servers", "timeout",
     [](Entry entry, Settings& settings) {
         settings.host_rules.timeout = std::chrono::seconds(std::min(duration_in(entry), k_hour));
     }},
    {"servers", "patience",
     [](Entry entry, Settings& settings) {
         settings.host_rules.patience = std::chrono::seconds(std::min(duration_in(entry), k_hour));
     }},
    {"servers", "keep_open",
     [](Entry entry, Settings& settings) {
         settings.host_rules.keep_open = std::chrono::seconds(std::min(duration_in(entry), 30 * k_day));
     }},
    {"servers", "ssh_options",
     [](Entry entry, Settings& settings) { settings.host_rules.ssh_options = words_in(entry.value, false); }},
    {"vram", "*",
     [](Entry entry, Settings& settings) {
         const auto mib = parse_size_mib(entry.value);
         if (!mib || *mib < 1024) {
             throw entry.error("setting_not_gpu_memory"_msg(entry.key, quote(entry.value)));
         }
         settings.vram_mib_by_type[entry.key] = *mib;
     }},
});

constexpr auto k_cluster_keys = std::to_array<Key>({
    {"cluster", "ssh",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).destination = entry.value; }},
    {"cluster", "ssh_options",
     [](Entry entry, Settings& settings) {
         remote_of(entry, settings).ssh_options = words_in(entry.value, false);
     }},
    {"cluster", "url",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).url = url_in(entry); }},
    {"cluster", "token",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).token = entry.value; }},
    {"cluster", "token_file",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).token_file = path_in(entry); }},
    {"cluster", "setup",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).setup = entry.value; }},
    {"cluster", "prometheus",
     [](Entry entry, Settings& settings) { remote_of(entry, settings).prometheus = url_in(entry); }},
});

}  // namespace

void apply_key(const IniEntry& entry, Settings& settings) {
    const std::string section =
        entry.section.empty() ? "general" : to_lower(split_words(entry.section).front());
    std::vector<std::string> sections{"prices", "credit", "budget"};
    std::vector<std::string> keys;
    std::vector<Key> all;
    for (const std::span<const Key> some : std::initializer_list<std::span<const Key>>{
             k_general_keys, k_serve_keys, k_telemetry_keys, k_waste_keys, k_billing_keys, k_host_keys,
             k_cluster_keys, check_keys()}) {
        all.insert(all.end(), some.begin(), some.end());
    }
    for (const Key& key : all) {
        if (key.section == section && (key.name == entry.key || key.name == "*")) {
            key.apply(entry, settings);
            return;
        }
        if (key.section == section) {
            keys.emplace_back(key.name);
        }
        const std::string_view title = key.section == "user" ? "user aliases" : key.section;
        if (sections.back() != title) {
            sections.emplace_back(title);
        }
    }
    if (keys.empty()) {
        throw entry.error(
            with_suggestion("no_such_section"_msg(entry.section, join(sections, ", ")), section, sections));
    }
    throw entry.error(
        with_suggestion("no_such_setting"_msg(section, quote(entry.key), join(keys, ", ")), entry.key, keys));
}

}  // namespace gpu_report
