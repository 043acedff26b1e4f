#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/checker/check_history.h"
#include "reporter/checker/round.h"
#include "reporter/checker/selection.h"
#include "reporter/cli/commands.h"
#include "reporter/config/slurm_files.h"
#include "reporter/mail/mail.h"
#include "reporter/util/accounts.h"
#include "reporter/util/file_system.h"
#include "reporter/util/log.h"
#include "reporter/util/stop_signals.h"
#include "reporter/util/subprocess.h"
#include "spank/base/embedded.h"
#include "spank/base/file.h"

namespace gpu_report {

std::vector<EmbeddedFile> health_files();

namespace {

constexpr const char* k_config_name = "gpu_checker_config.ini";

ExitCode write_example(const std::string& path) {
    const std::string text = embedded_text(health_files(), k_config_name);
    if (!create_private_file(path, text)) {
        throw InputError("cannot_write_example_config"_msg(path, std::strerror(errno)));
    }
    log_note("wrote_example_config"_msg(path));
    return ExitCode::answered;
}

// The config names programs to run, and the caller is often root, in a directory such as /tmp.
void apply_local_config(Settings& settings) {
    if (!info_of_link(k_config_name)) {
        return;
    }
    const auto text = read_own_file(k_config_name, k_max_ini_bytes);
    if (!text && errno == EPERM) {
        throw InputError("refusing_local_config"_msg(k_config_name));
    }
    if (!text) {
        throw InputError("cannot_read"_msg(k_config_name, std::strerror(errno)));
    }
    apply_config(parse_ini(*text, k_config_name), settings);
}

// A signal ends it between rounds, so that a drain is never left without its mail.
ExitCode keep_checking(const Settings& settings, const CheckLog& log) {
    const StopSignals stop;
    const std::chrono::milliseconds pause(
        std::max<int64_t>(std::lround(settings.check.pause_seconds * 1000), 100));
    do {
        try {
            check_round(settings, std::nullopt, log);
        } catch (const SourceError& error) {
            log.error(message_of(error));
        }
    } while (!stop.come_within(pause));
    return ExitCode::answered;
}

void check_settings(const CheckSettings& rules, bool is_local) {
    require_mailable(rules.email);
    if (rules.email.is_enabled && rules.email.names_smtp) {
        log_note("smtp_settings_not_used"_msg);
    }
    if (is_local) {
        return;
    }
    require_selectable(rules.nodes);
    if (!rules.ssh.keyfile.empty() && !can_read(rules.ssh.keyfile)) {
        throw InputError("cannot_read_keyfile"_msg(rules.ssh.keyfile, std::strerror(errno)));
    }
}

ExitCode run_check(Invocation& call) {
    const Options& flags = call.options;
    if (flags.has("init")) {
        for (const char* other : {"once", "local", "resume", "json", "nhc"}) {
            flags.refuse_both("init", other);
        }
        return write_example(flags.text("config").value_or(k_config_name));
    }
    if (!flags.has("config")) {
        apply_local_config(call.settings);
    }
    CheckSettings& rules = call.settings.check;
    rules.resumes = rules.resumes || flags.has("resume");
    // nhc drains and resumes by itself.
    const bool is_for_nhc = flags.has("nhc");
    rules.drains = rules.drains && !is_for_nhc;
    rules.resumes = rules.resumes && !is_for_nhc;
    // It takes a check that outlasts its own time-out for a failure.
    rules.waits_for_slow_drivers = !is_for_nhc;
    const bool is_local = flags.has("local") || is_for_nhc;
    check_settings(rules, is_local);
    const bool is_loop = !is_local && !flags.has("once") && !flags.has("json");
    start_launcher();
    const CheckLog log(rules.logger, call.settings.zone, is_loop);
    if (is_loop) {
        return keep_checking(call.settings, log);
    }
    CheckReport report;
    try {
        report =
            check_round(call.settings, is_local ? std::optional(name_of_this_node()) : std::nullopt, log);
    } catch (const std::runtime_error& error) {
        log.error(message_of(error));
        throw;
    }
    if (!is_local) {
        CheckHistory(call.settings, report.cluster, report.warnings).add_suspects(report.nodes);
    }
    call.warnings = report.warnings;
    const ExitCode code =
        call.print({[&] { return is_for_nhc ? check_line(report) : check_text(report, call.style); },
                    [&] { return check_json(report); }, nullptr});
    return report.count("sick") > 0        ? ExitCode::no
           : report.count("unchecked") > 0 ? ExitCode::source_failed
                                           : code;
}

}  // namespace

Verb check_verb() {
    return {"check",
            {{"--init", Flag::on_off},
             {"--once", Flag::on_off},
             {"--local", Flag::on_off},
             {"--nhc", Flag::on_off},
             {"--resume", Flag::on_off},
             {"--json"},
             {"--strict"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            0,
            run_check};
}

}  // namespace gpu_report
