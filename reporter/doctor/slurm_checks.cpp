#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/config/slurm_files.h"
#include "reporter/doctor/checks.h"
#include "reporter/doctor/plugin_file.h"
#include "reporter/gpu/exporters/telemetry.h"
#include "reporter/gpu/makes.h"
#include "reporter/live/devices.h"
#include "reporter/live/readings.h"
#include "reporter/slurm/fields.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/timed_task.h"
#include "spank/base/file.h"
#include "spank/base/text.h"
#include "spank/node/layout.h"
#include "spank/record/hostlist.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {
namespace {

using Level = Diagnostic::Level;

constexpr int64_t k_least_job_age = 120;

template <typename Test>
std::string nodes_where(const Installation& site, Test test) {
    std::vector<std::string> names;
    for (const Node& node : site.cluster.nodes) {
        if (test(node)) {
            names.push_back(node.name);
        }
    }
    return compress_hostlist(names);
}

bool has_prolog_flag(const Installation& site, std::string_view flag) {
    return to_lower(KeyValues(site.config).text("PrologFlags")).find(flag) != std::string::npos;
}

// A bare name is looked for in PluginDir.
std::string plugin_path(const Installation& site) {
    std::string name(split_words(site.plugin_line).at(1));
    for (const auto directory : split(KeyValues(site.config).text("PluginDir"), ":")) {
        if (std::string path = fmt::format("{}/{}", directory, name);
            !name.starts_with('/') && path_exists(path)) {
            return path;
        }
    }
    return name;
}

void check_release(const Installation& site, const std::string& built_for, Diagnostics& found) {
    const std::string here =
        release_in(run_command({{"scontrol", "--version"}, {}, {}, {}}, site.settings.slurm_timeout).output);
    if (!here.empty() && here != built_for) {
        found.push_back({Level::problem, "plugin_built_for_other_release"_msg(built_for, here),
                         "fix_rebuild_plugin"_msg});
        return;
    }
    const std::string others = nodes_where(site, [&](const Node& node) {
        const std::string& release = site.daemons.at(node.name).release;
        return !release.empty() && release != built_for;
    });
    if (!others.empty()) {
        found.push_back(
            {Level::warning, "nodes_run_other_release"_msg(built_for, others), "fix_own_build"_msg});
    }
}

}  // namespace

std::string release_in(std::string_view text) {
    for (const auto word : split_words(text)) {
        if (const auto parts = split(word, "."); parts.size() >= 2 && is_digit(word[0])) {
            return fmt::format("{}.{}", parts[0], parts[1]);
        }
    }
    return {};
}

Diagnostics check_controller(const Installation& site) {
    if (!site.slurm_problem.empty()) {
        return {{Level::problem, site.slurm_problem, "checks_skipped_until_slurm_answers"_msg}};
    }
    if (site.cluster.nodes.empty()) {
        return {{Level::problem, "doctor_no_gpu_nodes"_msg, "fix_give_nodes_gres"_msg}};
    }
    return or_ok({}, "cluster_runs_slurm"_msg(site.cluster.name, KeyValues(site.config).text("SLURM_VERSION"),
                                              site.cluster.nodes.size()));
}

Diagnostics check_plugin(const Installation& site) {
    if (site.plugin_line.empty()) {
        return {{Level::problem,
                 plugstack_path().empty() ? "doctor_no_slurm_conf"_msg
                                          : "plugstack_does_not_load_plugin"_msg(plugstack_path()),
                 "fix_add_plugin_line"_msg}};
    }
    Diagnostics found;
    if (!equals_ignoring_case(split_words(site.plugin_line).front(), "optional")) {
        found.push_back(
            {Level::problem, "plugin_not_optional"_msg, "fix_make_optional"_msg(plugstack_path())});
    }
    for (const std::string& problem : site.option_problems) {
        found.push_back({Level::problem, verbatim(problem), "fix_plugin_line"_msg(plugstack_path())});
    }
    const std::string path = plugin_path(site);
    const auto file = read_file(path);
    const std::string built_for = release_of_plugin(file.value_or(""));
    if (built_for.empty()) {
        found.push_back({Level::problem,
                         file ? "not_a_slurm_plugin"_msg(path) : "plugin_unreadable"_msg(path),
                         "fix_install_plugin"_msg});
    } else {
        check_release(site, built_for, found);
    }
    return or_ok(std::move(found), "plugin_in_order"_msg(path, built_for));
}

Diagnostics check_slurm_conf(const Installation& site) {
    const KeyValues config(site.config);
    Diagnostics found;
    const std::string mixed = nodes_where(site, [](const Node& node) {
        return node.units_per_gpu ||
               std::ranges::count(node.gpus, node.gpus.front().type, &Gpu::type) < std::ssize(node.gpus);
    });
    if (!mixed.empty() && !has_prolog_flag(site, "alloc")) {
        found.push_back({Level::problem, "mixed_nodes_lose_indices"_msg(mixed), "fix_prolog_flags"_msg});
    }
    if (!site.plugin.lookup && has_prolog_flag(site, "runinjob")) {
        found.push_back({Level::problem, "run_in_job_records_nothing"_msg, "fix_lookup"_msg});
    } else if (!mixed.empty() && !site.plugin.lookup) {
        found.push_back({Level::warning, "only_sync_finds_indices"_msg(mixed), "fix_lookup"_msg});
    }
    if (site.cluster.config.has_database &&
        config.text("AccountingStorageTRES").find("gres/gpu") == std::string_view::npos) {
        found.push_back({Level::warning, "slurmdbd_counts_no_gpus"_msg, "fix_accounting_tres"_msg});
    }
    if (const auto age = config.number("MinJobAge");
        !site.cluster.config.has_database && age > 0 && age < k_least_job_age) {
        found.push_back({Level::warning, "slurm_may_forget_jobs"_msg, "fix_min_job_age"_msg});
    }
    return or_ok(std::move(found), has_prolog_flag(site, "runinjob") ? "run_in_job_asks_controller"_msg
                                                                     : "slurm_conf_in_order"_msg);
}

Diagnostics check_gres_conf(const Installation& site) {
    const std::string path = path_beside(slurm_conf_path(), "gres.conf");
    if (!can_read(path)) {
        return {{Level::skipped, "gres_conf_unreadable"_msg(path)}};
    }
    const std::vector<std::string> lines = read_conf_lines(path);
    const auto autodetect = [&](const Node& node) {
        return spank::Layout::parse({}, lines, node.name).autodetect();
    };
    const auto typed = std::ranges::find_if_not(site.cluster.nodes, &std::vector<Gpu>::empty, &Node::gpus);
    const VendorNames& vendor =
        vendor_of_model(typed == site.cluster.nodes.end() ? "" : typed->gpus.front().type, gpu_vendors())
            .names();
    const std::string undetected =
        nodes_where(site, [&](const Node& node) { return autodetect(node).empty(); });
    if (undetected.empty()) {
        const std::string by_file = nodes_where(site, [&](const Node& node) {
            return std::ranges::count(vendor.other_autodetects, autodetect(node)) > 0;
        });
        return or_ok({}, by_file.empty() ? "autodetect_numbers_as_driver"_msg
                                         : "autodetect_indices_can_differ"_msg(by_file, vendor.tool));
    }
    if (std::ranges::none_of(lines, [](const std::string& line) {
            return conf_value(line, "File") || conf_value(line, "MultipleFiles") ||
                   conf_value(line, "AutoDetect");
        })) {
        return {{Level::problem, "gres_conf_names_no_files"_msg,
                 "fix_autodetect_or_files"_msg(vendor.autodetect, path)}};
    }
    return {{Level::warning, "indices_can_differ_without_autodetect"_msg(undetected, vendor.tool),
             "fix_autodetect_or_uuids"_msg(vendor.autodetect, path)}};
}

Diagnostics check_exporters(const Installation& site) {
    Cluster cluster = site.cluster;
    if (const auto& directory = site.settings.state_dir) {
        TimedTask<OpenRuns> uuids(
            [directory] { return read_open_runs(*directory, {.with_holders = false}, true); },
            site.settings.slurm_timeout, site.settings.state_dir_breakers.of("read the open runs"));
        add_devices(uuids.get(), cluster);
    }
    std::vector<Node*> nodes;
    for (Node& node : cluster.nodes) {
        if (node.state.is_running()) {
            nodes.push_back(&node);
        }
    }
    Warnings warnings;
    read_all_telemetry(cluster, nodes, site.settings.telemetry,
                       {{}, false, site.settings.state_dir, site.settings.state_dir_breakers}, warnings);

    if (warnings.empty()) {
        return or_ok({}, "readings_for_nodes"_msg(nodes.size()));
    }
    return {{Level::warning, joined(warnings, "; "), "fix_telemetry"_msg(exporter_names())}};
}

}  // namespace gpu_report
