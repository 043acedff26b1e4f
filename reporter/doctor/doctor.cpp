#include "reporter/doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <optional>

#include "reporter/config/slurm_files.h"
#include "reporter/doctor/tariff_checks.h"
#include "reporter/doctor/waste_checks.h"
#include "reporter/slurm/fields.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/timed_task.h"
#include "reporter/views/cluster_view.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Level = Diagnostic::Level;

constexpr std::array k_level_names = {"ok", "skipped", "warning", "problem"};
constexpr std::chrono::seconds k_check_wait{120};

struct Check {
    std::string_view name;
    Diagnostics (*run)(const Installation& site);
    bool needs_slurm = false;
    bool needs_ledger = false;
};

constexpr auto k_checks = std::to_array<Check>({{"slurm", check_controller},
                                                {"plugin", check_plugin},
                                                {"slurm.conf", check_slurm_conf, true},
                                                {"gres.conf", check_gres_conf, true},
                                                {"state", check_state_directory},
                                                {"spool", check_spool},
                                                {"recording", check_recording, true, true},
                                                {"indices", check_indices, true, true},
                                                {"clocks", check_clocks, true, true},
                                                {"index", check_index, false, true},
                                                {"prices", check_tariff, false, true},
                                                {"exemptions", check_exemptions, true},
                                                {"exporters", check_exporters, true}});

void ask_controller(Installation& site) {
    LocalSlurm slurm(site.settings.slurm_timeout);
    const std::string& token = slurm.token();
    Cluster& cluster = site.cluster;
    cluster.time = std::time(nullptr);
    const auto answers = slurm.ask({config_request(), nodes_request(),
                                    jobs_request(JobQuery::accounting, token), job_details_request(token)});
    Warnings unreadable;
    site.config = config_as_record(answers[0]);
    cluster.config = parse_config(answers[0]);
    cluster.name = cluster.config.cluster;
    cluster.nodes = parse_nodes(answers[1], unreadable);
    cluster.jobs = parse_jobs(answers[2], JobQuery::accounting, token, cluster.name);
    site.details = parse_job_details(answers[3], token, cluster.jobs);
    for (const Node& node : cluster.nodes) {
        site.daemons[node.name];
    }
    for (const auto record : scontrol_records(answers[1], "NodeName")) {
        const KeyValues fields(record);
        if (const auto daemon = site.daemons.find(std::string(fields.text("NodeName")));
            daemon != site.daemons.end()) {
            daemon->second = {release_in(fields.text("Version")),
                              parse_epoch(fields.text("SlurmdStartTime")).value_or(0)};
        }
    }
}

Installation read_files(const Settings& settings) {
    Installation site;
    site.settings = settings;
    site.plugin_line = plugin_line();
    if (const auto words = split_words(site.plugin_line); !words.empty()) {
        site.plugin = spank::parse_options({words.begin() + 2, words.end()}, site.option_problems);
    }
    return site;
}

void prepare(Installation& site) {
    try {
        ask_controller(site);
    } catch (const SourceError& error) {
        site.slurm_problem = message_of(error);
    }
    site.recent_jobs = std::async(std::launch::deferred, read_recent_jobs, site);
}

// Nothing if it hangs.
std::optional<bool> is_readable(const Settings& settings) {
    try {
        return settings.state_dir && can_read_directory(*settings.state_dir, settings.state_dir_breakers);
    } catch (const SourceError&) {
        return std::nullopt;
    }
}

Diagnostics outcome_of(const Check& check, const Installation& site, std::optional<bool> ledger_is_readable) {
    if (check.run == check_state_directory && !ledger_is_readable) {
        return {{Level::problem, "doctor_directory_silent"_msg(site.settings.state_dir.value_or("")),
                 "fix_mount"_msg}};
    }
    if (check.needs_slurm && !site.slurm_problem.empty()) {
        return {{Level::skipped, "doctor_slurm_silent"_msg}};
    }
    if (check.needs_ledger && !ledger_is_readable.value_or(false)) {
        return {{Level::skipped, "doctor_state_unreadable"_msg}};
    }
    try {
        return TimedTask<Diagnostics>([run = check.run, site] { return run(site); }, k_check_wait,
                                      site.settings.state_dir_breakers.of("run a check"))
            .get();
    } catch (const std::runtime_error& error) {
        return {{Level::problem, "doctor_check_failed"_msg(message_of(error)), "fix_and_run_again"_msg}};
    }
}

Json gpu_json(const ExaminedGpu& gpu) {
    const auto json_of = [](const std::optional<Reading>& reading) {
        Fields fields;
        return reading ? add_reading(fields, *reading).json() : Json(nullptr);
    };
    Fields fields;
    fields.add("vendor", gpu.vendor->names().maker)
        .add_text("model", gpu.model)
        .add_text("driver", gpu.driver);
    fields.add_text("uuid", gpu.names.uuid).add_text("bus_id", gpu.names.bus_id).add_text("file", gpu.file);
    fields.add("index", std::optional<int64_t>(gpu.by_tool ? gpu.by_tool->name.index : std::nullopt))
        .add("slurm_index", std::optional<int64_t>(gpu.slurm_index))
        .add("status", k_level_names.at(static_cast<size_t>(gpu.result.level)));
    return std::move(
        fields.json()
            .set("sampler", json_of(gpu.by_sampler))
            .set("tool", json_of(gpu.by_tool ? std::optional(gpu.by_tool->reading) : std::nullopt)));
}

}  // namespace

SiteExamination examine_site(const Settings& settings, const std::string& node) {
    Installation site = read_files(settings);
    GpuExamination cards = examine_gpus(node, site.plugin);
    std::vector<CheckResult> results;
    if (!cards.gpus.empty() && !can_read(slurm_conf_path())) {
        results.push_back({"slurm", {Level::skipped, "doctor_machine_has_no_slurm"_msg}});
    } else {
        prepare(site);
        const std::optional<bool> ledger_is_readable = is_readable(settings);
        for (const Check& check : k_checks) {
            for (Diagnostic& advice : outcome_of(check, site, ledger_is_readable)) {
                results.push_back({check.name, std::move(advice)});
            }
        }
    }
    std::ranges::transform(cards.gpus, std::back_inserter(cards.of_machine), &ExaminedGpu::result);
    for (Diagnostic& advice : cards.of_machine) {
        results.push_back({"gpus", std::move(advice)});
    }
    return {std::move(results), std::move(cards.gpus)};
}

int64_t count_of(const std::vector<CheckResult>& results, Level level) {
    return std::ranges::count(results, level, [](const CheckResult& result) { return result.advice.level; });
}

std::string doctor_text(const std::vector<CheckResult>& results, const Style& style) {
    constexpr std::array k_inks = {ink::k_green, ink::k_dim, ink::k_yellow, ink::k_red};
    constexpr std::array k_level_words = {"level_ok"_msg, "level_skipped"_msg, "level_warning"_msg,
                                          "level_problem"_msg};
    const std::string margin(21, ' ');
    const auto indented = [&](const Message& message) {
        const std::string lines =
            wrap(printable(message.text()), std::max<size_t>(style.page_width(), 60) - margin.size(), "");
        const auto parts = split(trim(lines), "\n");
        return join({parts.begin(), parts.end()}, "\n" + margin) + "\n";
    };
    std::string text;
    for (const auto& [name, advice] : results) {
        const auto level = static_cast<size_t>(advice.level);
        text += style.paint(fmt::format("{:9}", Message(k_level_words.at(level)).text()), k_inks.at(level)) +
                fmt::format("{:12}", name) + indented(advice.text);
        text += advice.fix.empty() ? "" : margin + indented("doctor_fix"_msg(advice.fix));
    }
    const Message summary =
        "doctor_summary"_msg(count_of(results, Level::problem), count_of(results, Level::warning));
    return text + "\n" + summary.text() + "\n";
}

Json doctor_json(const SiteExamination& found) {
    const std::vector<CheckResult>& results = found.results;
    Json checks = Json::array();
    for (const auto& [name, advice] : results) {
        Json item = Json::object();
        item.set("name", name)
            .set("status", k_level_names.at(static_cast<size_t>(advice.level)))
            .set("text", advice.text_for_others.empty() ? advice.text : advice.text_for_others);
        checks.add(item.set("fix", text_or_null(advice.fix.text())));
    }
    Json gpus = Json::array();
    for (const ExaminedGpu& gpu : found.gpus) {
        gpus.add(gpu_json(gpu));
    }
    return std::move(Json::object()
                         .set("version", GPU_REPORT_VERSION)
                         .set("problems", count_of(results, Level::problem))
                         .set("checks", checks)
                         .set("gpus", gpus));
}

}  // namespace gpu_report
