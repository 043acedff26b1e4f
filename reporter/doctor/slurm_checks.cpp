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

Diagnostic nothing_is_recorded(std::string_view cause, std::string fix) {
    return {Level::problem,
            fmt::format(
                "under PrologFlags=RunInJob, {} records nothing. Only sync then records jobs: without UUIDs, "
                "and without indices for a job that it did not see running",
                cause),
            std::move(fix)};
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
        found.push_back(
            {Level::problem,
             fmt::format("it was built for Slurm {}, and this host has {}, which will not load it", built_for,
                         here),
             "Build it against this release's headers, install it on every host, and restart slurmd."});
        return;
    }
    const std::string others = nodes_where(site, [&](const Node& node) {
        const std::string& release = site.daemons.at(node.name).release;
        return !release.empty() && release != built_for;
    });
    if (!others.empty()) {
        found.push_back(
            {Level::warning,
             fmt::format("this host's is for Slurm {}, and {} run another release", built_for, others),
             "They need a build of their own; run doctor on one of them."});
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
        return {
            {Level::problem, site.slurm_problem, "The checks that need Slurm are skipped until it answers."}};
    }
    if (site.cluster.nodes.empty()) {
        return {{Level::problem, "no node has GPUs",
                 "Give the nodes Gres=gpu:N in slurm.conf, and their devices in gres.conf."}};
    }
    return or_ok({}, fmt::format("{} runs Slurm {}, with {}", site.cluster.name,
                                 KeyValues(site.config).text("SLURM_VERSION"),
                                 counted(std::ssize(site.cluster.nodes), "GPU node")));
}

Diagnostics check_plugin(const Installation& site) {
    if (site.plugin_line.empty()) {
        return {{Level::problem,
                 plugstack_path().empty() ? "there is no slurm.conf here"
                                          : plugstack_path() + " does not load it",
                 "Add `optional /usr/lib/gpu-report/spank_gpu_report.so state_dir=DIR user=gpu-report` to "
                 "plugstack.conf, and restart slurmd."}};
    }
    Diagnostics found;
    if (!equals_ignoring_case(split_words(site.plugin_line).front(), "optional")) {
        found.push_back({Level::problem, "it is not optional, so after a Slurm upgrade no job could start",
                         "Begin its line in " + plugstack_path() + " with `optional`."});
    }
    for (const std::string& problem : site.option_problems) {
        found.push_back({Level::problem, problem, "Mend its line in " + plugstack_path() + "."});
    }
    const std::string path = plugin_path(site);
    const auto file = read_file(path);
    const std::string built_for = release_of_plugin(file.value_or(""));
    if (built_for.empty()) {
        found.push_back({Level::problem, path + (file ? " is not a Slurm plugin" : " cannot be read here"),
                         "Install the plugin on every host that reads plugstack.conf, submit hosts too."});
    } else {
        check_release(site, built_for, found);
    }
    return or_ok(std::move(found), path + " is in plugstack.conf, and built for Slurm " + built_for);
}

Diagnostics check_slurm_conf(const Installation& site) {
    const KeyValues config(site.config);
    Diagnostics found;
    const std::string mixed = nodes_where(site, [](const Node& node) {
        return node.units_per_gpu ||
               std::ranges::count(node.gpus, node.gpus.front().type, &Gpu::type) < std::ssize(node.gpus);
    });
    if (!mixed.empty() && !has_prolog_flag(site, "alloc")) {
        found.push_back({Level::problem,
                         "on " + mixed +
                             ", with several GPU types or shards, a job that runs no step there is recorded "
                             "without its indices",
                         "Set PrologFlags=Alloc in slurm.conf."});
    }
    if (!site.plugin.lookup && has_prolog_flag(site, "runinjob")) {
        found.push_back(
            nothing_is_recorded("a plugin with lookup=no", "Take lookup=no off the plugin's line."));
    } else if (!mixed.empty() && !site.plugin.lookup) {
        found.push_back({Level::warning, "with lookup=no, only sync can find the indices on " + mixed,
                         "Take lookup=no off the plugin's line."});
    }
    if (site.cluster.config.has_database &&
        config.text("AccountingStorageTRES").find("gres/gpu") == std::string_view::npos) {
        found.push_back({Level::warning,
                         "slurmdbd does not count GPUs, so it cannot stand in for a lost record",
                         "Add gres/gpu to AccountingStorageTRES in slurm.conf."});
    }
    if (const auto age = config.number("MinJobAge");
        !site.cluster.config.has_database && age > 0 && age < k_least_job_age) {
        found.push_back({Level::warning, "with no slurmdbd, Slurm may forget a job before sync sees it",
                         "Set MinJobAge=300 in slurm.conf."});
    }
    return or_ok(std::move(found), has_prolog_flag(site, "runinjob")
                                       ? "under PrologFlags=RunInJob, the plugin asks the controller for "
                                         "each job's GPUs as its extern step begins"
                                       : "it has what exact records need");
}

Diagnostics check_gres_conf(const Installation& site) {
    const std::string path = path_beside(slurm_conf_path(), "gres.conf");
    if (!can_read(path)) {
        return {{Level::skipped, path + " cannot be read here; run doctor on a GPU node"}};
    }
    const std::vector<std::string> lines = read_conf_lines(path);
    const auto autodetect = [&](const Node& node) {
        return spank::Layout::parse({}, lines, node.name).autodetect();
    };
    const auto typed = std::ranges::find_if_not(site.cluster.nodes, &std::vector<Gpu>::empty, &Node::gpus);
    const VendorNames& vendor =
        vendor_of_model(typed == site.cluster.nodes.end() ? "" : typed->gpus.front().type, gpu_vendors())
            .names();
    const std::string advice = "Set AutoDetect=" + vendor.autodetect + " in " + path;
    const std::string undetected =
        nodes_where(site, [&](const Node& node) { return autodetect(node).empty(); });
    if (undetected.empty()) {
        const std::string by_file = nodes_where(site, [&](const Node& node) {
            return std::ranges::count(vendor.other_autodetects, autodetect(node)) > 0;
        });
        return or_ok({}, by_file.empty()
                             ? "AutoDetect numbers the GPUs as their driver does"
                             : "AutoDetect finds the GPUs; on " + by_file + " its indices can differ from " +
                                   vendor.tool + "'s, so compare by UUID");
    }
    if (std::ranges::none_of(lines, [](const std::string& line) {
            return conf_value(line, "File") || conf_value(line, "MultipleFiles") ||
                   conf_value(line, "AutoDetect");
        })) {
        return {{Level::problem,
                 "it names no device files, so Slurm has no indices and tells the plugin nothing",
                 advice + ", or give each GPU its File=."}};
    }
    return {
        {Level::warning,
         "without AutoDetect, Slurm's indices on " + undetected + " can differ from " + vendor.tool + "'s",
         advice + ", or name GPUs by UUID when you compare."}};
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
        return or_ok({}, "there are readings for " + counted(std::ssize(nodes), "node"));
    }
    return {{Level::warning, join(warnings, "; "),
             "Utilisation, --idle and --waste need the service gpu-report-sample on the nodes, or " +
                 exporter_names() + ", whose place is the config's [telemetry]."}};
}

}  // namespace gpu_report
