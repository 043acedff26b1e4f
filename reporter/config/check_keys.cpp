#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "reporter/config/keys.h"
#include "reporter/config/values.h"
#include "reporter/util/display_text.h"
#include "reporter/util/files.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Entry = const IniEntry&;

// unity-gpu-checker's files leave many values empty, which keeps the default.
void take_flag(Entry entry, bool& flag) {
    flag = entry.value.empty() ? flag : boolean_in(entry);
}

template <typename Number>
void take_number(Entry entry, Number& number, Number least, Number most) {
    number = entry.value.empty() ? number : number_in(entry, least, most);
}

void take_log_size(Entry entry, Settings& settings) {
    take_number(entry, settings.check.logger.max_megabytes, 0.0, 1e6);
}

void note_smtp(Entry entry, Settings& settings) {
    settings.check.email.names_smtp = settings.check.email.names_smtp || !entry.value.empty();
}

// As in unity-gpu-checker, a relative path starts from the current directory.
std::string file_in(Entry entry) {
    return expand_home(entry.value);
}

std::vector<std::string> lower_words_in(Entry entry) {
    return words_in(to_lower(entry.value), true);
}

std::vector<std::string> nodes_in(Entry entry) {
    auto names = expand_hostlist(join(lower_words_in(entry), ","));
    if (!names) {
        throw entry.error("setting_not_node_list"_msg(entry.key, quote(entry.value)));
    }
    return std::move(*names);
}

std::vector<std::string> addresses_in(Entry entry) {
    std::string text = entry.value;
    std::ranges::replace(text, '\n', ',');
    const auto addresses = split_list(text);
    return {addresses.begin(), addresses.end()};
}

std::vector<int> codes_in(Entry entry) {
    const std::string text = join(lower_words_in(entry), ",");
    auto codes = text.empty() || text == "none" ? std::vector<int>{} : parse_indices(text);
    if (!codes) {
        throw entry.error("setting_not_codes"_msg(entry.key, quote(entry.value)));
    }
    return std::move(*codes);
}

std::vector<std::string> conditions_in(Entry entry) {
    const std::vector<std::string> known{"overheating", "hw_slowdown", "nvlink_degraded", "pcie_degraded"};
    std::vector<std::string> kinds = lower_words_in(entry);
    std::erase(kinds, "none");
    for (const std::string& kind : kinds) {
        if (std::ranges::count(known, kind) == 0) {
            throw entry.error(
                with_suggestion("no_such_condition"_msg(quote(kind), join(known, ", ")), kind, known));
        }
    }
    return kinds;
}

constexpr auto k_check_keys = std::to_array<Key>({
    {"nodes", "partitions_to_check",
     [](Entry entry, Settings& settings) { settings.check.nodes.partitions = lower_words_in(entry); }},
    {"nodes", "include_nodes",
     [](Entry entry, Settings& settings) { settings.check.nodes.included = nodes_in(entry); }},
    {"nodes", "exclude_nodes",
     [](Entry entry, Settings& settings) { settings.check.nodes.excluded = nodes_in(entry); }},
    {"nodes", "states_to_check",
     [](Entry entry, Settings& settings) { settings.check.nodes.states = lower_words_in(entry); }},
    {"nodes", "states_not_to_check",
     [](Entry entry, Settings& settings) { settings.check.nodes.states_not = lower_words_in(entry); }},
    {"ssh", "user", [](Entry entry, Settings& settings) { settings.check.ssh.user = entry.value; }},
    {"ssh", "keyfile", [](Entry entry, Settings& settings) { settings.check.ssh.keyfile = file_in(entry); }},
    {"ssh", "host",
     [](Entry entry, Settings& settings) {
         settings.check.ssh.host = entry.value.empty() ? "{node}" : entry.value;
     }},
    {"ssh", "options",
     [](Entry entry, Settings& settings) { settings.check.ssh.options = words_in(entry.value, false); }},
    {"email", "enabled",
     [](Entry entry, Settings& settings) { take_flag(entry, settings.check.email.is_enabled); }},
    {"email", "to", [](Entry entry, Settings& settings) { settings.check.email.to = addresses_in(entry); }},
    {"email", "from",
     [](Entry entry, Settings& settings) { settings.check.email.from = join(addresses_in(entry), ", "); }},
    {"email", "signature",
     [](Entry entry, Settings& settings) { settings.check.email.signature = entry.value; }},
    {"email", "sendmail",
     [](Entry entry, Settings& settings) { settings.check.email.sendmail = entry.value; }},
    {"email", "smtp_server", note_smtp},
    {"email", "smtp_port", note_smtp},
    {"email", "smtp_user", note_smtp},
    {"email", "smtp_password", note_smtp},
    {"email", "smtp_is_ssl", note_smtp},
    {"logger", "info_filename",
     [](Entry entry, Settings& settings) { settings.check.logger.info_file = file_in(entry); }},
    {"logger", "error_filename",
     [](Entry entry, Settings& settings) { settings.check.logger.error_file = file_in(entry); }},
    {"logger", "max_filesize_megabytes", take_log_size},
    {"logger", "max_filesize_mb", take_log_size},
    {"logger", "backup_count",
     [](Entry entry, Settings& settings) { take_number(entry, settings.check.logger.backups, 0, 1000); }},
    {"misc", "post_check_wait_time_s",
     [](Entry entry, Settings& settings) { take_number(entry, settings.check.pause_seconds, 0.0, 1e7); }},
    {"misc", "do_drain_nodes",
     [](Entry entry, Settings& settings) { take_flag(entry, settings.check.drains); }},
    {"misc", "do_resume_nodes",
     [](Entry entry, Settings& settings) { take_flag(entry, settings.check.resumes); }},
    {"misc", "max_drains_per_round",
     [](Entry entry,
        Settings& settings) { take_number(entry, settings.check.max_drains_a_round, 0, 100000); }},
    {"misc", "max_drained_nodes",
     [](Entry entry, Settings& settings) { take_number(entry, settings.check.max_drained, 0, 100000); }},
    {"misc", "timeout_s",
     [](Entry entry,
        Settings& settings) { take_number(entry, settings.check.timeout_seconds, 3.0, 3600.0); }},
    {"misc", "drain_xids",
     [](Entry entry, Settings& settings) { settings.check.drain_xids = codes_in(entry); }},
    {"misc", "xid_window",
     [](Entry entry, Settings& settings) { settings.check.xid_window = duration_in(entry); }},
    {"misc", "max_temperature",
     [](Entry entry,
        Settings& settings) { take_number(entry, settings.check.max_temperature, 40.0, 150.0); }},
    {"misc", "drain_conditions",
     [](Entry entry, Settings& settings) { settings.check.drain_conditions = conditions_in(entry); }},
});

}  // namespace

std::span<const Key> check_keys() {
    return k_check_keys;
}

}  // namespace gpu_report
