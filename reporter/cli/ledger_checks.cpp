#include <fmt/core.h>

#include "reporter/cli/comparison_view.h"
#include "reporter/cli/ledger_commands.h"
#include "reporter/ledger/inspect/sacct_comparison.h"
#include "reporter/ledger/inspect/status.h"
#include "reporter/ledger/inspect/verify.h"
#include "reporter/model/names.h"
#include "reporter/render/table.h"
#include "reporter/slurm/sacct.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr size_t k_quiet_nodes_shown = 20;

Json time_json(std::optional<Time> time, const TimeZone& zone) {
    return time ? Json(format_iso(*time, zone)) : Json(nullptr);
}

std::string quiet_nodes_text(const std::vector<QuietNode>& nodes, const TimeZone& zone, const Style& style) {
    if (nodes.empty()) {
        return {};
    }
    std::vector<std::string> names;
    Table table({{"indented"_msg("title_node"_msg)},
                 {"title_jobs_missed"_msg, Table::Column::right},
                 {"title_latest_job"_msg, Table::Column::right},
                 {"title_last_record"_msg}});
    for (const QuietNode& node : nodes) {
        if (names.emplace_back(node.name); names.size() <= k_quiet_nodes_shown) {
            table.add(
                {"  " + node.name, (node.may_have_missed_more ? ">=" : "") + with_commas(node.missed_jobs),
                 std::to_string(node.latest_job),
                 node.last_record ? verbatim(format_local(*node.last_record, zone)) : "none_lately"_msg});
        }
    }
    return "\n" + whole_line("plugin_gone_quiet_on"_msg(nodes.size(), compress_hostlist(names))) +
           whole_line("run_doctor_there"_msg) + table.draw(style);
}

std::string cluster_text(const std::string& name, const ClusterStatus& cluster, const TimeZone& zone,
                         const Style& style) {
    const MonthStatus total = cluster.total();
    const Message size = "ledger_cluster_size"_msg(name, total.jobs, format_bytes(total.bytes));
    const Message span = total.jobs > 0 ? "ledger_cluster_span"_msg(describe(cluster.span, zone)) : Message();
    std::string text = style.paint(printable(size.text()), ink::k_bold) + whole_line(span);
    constexpr auto k_right = Table::Column::right;
    Table table({{"indented"_msg("title_month"_msg)},
                 {"title_jobs"_msg, k_right},
                 {"title_records"_msg, k_right},
                 {"title_files"_msg, k_right},
                 {"title_size"_msg, k_right},
                 {"title_sealed"_msg}});
    for (const auto& [month, held] : cluster.months) {
        table.add({"  " + month, with_commas(held.jobs), with_commas(held.records), with_commas(held.files),
                   format_bytes(held.bytes), held.is_sealed ? "yes"_msg : Message()});
    }
    text += table.draw(style);
    for (const Gap& gap : cluster.gaps) {
        text += "\n" + whole_line("ledger_gap"_msg(describe(gap.during, zone), gap.cause_with_writers()));
    }
    return text + quiet_nodes_text(cluster.quiet_nodes, zone, style) + "\n";
}

std::string status_text(const LedgerStatus& status, const TimeZone& zone, const Style& style) {
    std::string text = status.clusters.empty() ? whole_line("ledger_is_empty"_msg) : "";
    for (const auto& [name, cluster] : status.clusters) {
        text += cluster_text(name, cluster, zone, style);
    }
    if (status.pruned_before) {
        text += whole_line("ledger_pruned_before"_msg(format_local(*status.pruned_before, zone)));
    }
    return text + whole_line(status.indexed_at
                                 ? "index_size_and_last_sync"_msg(format_bytes(status.index_bytes),
                                                                  format_local(*status.indexed_at, zone))
                                 : "no_usable_index"_msg);
}

Json& add_sizes(Json& object, const MonthStatus& held) {
    return object.set("jobs", held.jobs)
        .set("records", held.records)
        .set("files", held.files)
        .set("bytes", held.bytes);
}

Json cluster_json(const std::string& name, const ClusterStatus& cluster, const TimeZone& zone) {
    Json months = Json::array();
    for (const auto& [month, held] : cluster.months) {
        months.add(add_sizes(Json::object().set("month", month), held).set("sealed", held.is_sealed));
    }
    Json gaps = Json::array();
    for (const Gap& gap : cluster.gaps) {
        gaps.add(Json::object()
                     .set("from", format_iso(gap.during.from, zone))
                     .set("to", format_iso(gap.during.to, zone))
                     .set("cause", gap.cause_with_writers()));
    }
    Json nodes = Json::array();
    for (const QuietNode& node : cluster.quiet_nodes) {
        nodes.add(Json::object()
                      .set("node", node.name)
                      .set("missed_jobs", node.missed_jobs)
                      .set("lower_bound", node.may_have_missed_more)
                      .set("latest_job", node.latest_job)
                      .set("last_record", time_json(node.last_record, zone)));
    }
    const MonthStatus total = cluster.total();
    const auto if_any = [&](Time time) {
        return time_json(total.jobs > 0 ? std::optional(time) : std::nullopt, zone);
    };
    Json object = Json::object();
    add_sizes(object.set("name", name), total)
        .set("from", if_any(cluster.span.from))
        .set("to", if_any(cluster.span.to));
    return std::move(object.set("months", months).set("gaps", gaps).set("quiet_nodes", nodes));
}

std::optional<SacctComparison> compare_if_asked(Invocation& call) {
    const Options& flags = call.options;
    if (!flags.has("against-sacct")) {
        for (const char* flag : {"since", "until", "period", "cluster"}) {
            if (flags.has(flag)) {
                throw InputError("flag_needs_against_sacct"_msg(flag));
            }
        }
        return std::nullopt;
    }
    if (flags.list("cluster").size() > 1) {
        throw InputError("takes_one_cluster"_msg("--against-sacct"));
    }
    const Time now = current_time();
    Window window = window_in(flags, now, call.settings.zone);
    window.to = std::min(window.to, now);
    LocalSlurm controller(call.settings.slurm_timeout);
    LocalSlurm database(k_database_timeout);
    return compare_with_sacct(required_state_dir(call.settings), controller, database,
                              join(flags.list("cluster"), ""), window, zone_of_site(call.settings),
                              call.warnings);
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
    auto size = static_cast<double>(bytes);
    for (const char* unit : {"kB", "MB", "GB"}) {
        if (size /= 1000; bytes >= 1000 && size < 1000) {
            return fmt::format("{:.1f} {}", size, unit);
        }
    }
    return bytes < 1000 ? fmt::format("{} B", bytes) : fmt::format("{:.1f} TB", size / 1000);
}

ExitCode show_ledger_status(Invocation& call) {
    const std::string state_dir = required_state_dir(call.settings);
    const TimeZone& zone = call.settings.zone;
    LedgerStatus status;
    const Message problem = with_ledger(state_dir, {.depth = ScanDepth::all_files}, [&](Ledger& ledger) {
        status = read_status(ledger, state_dir);
        ledger.add_warnings(call.warnings);
    });
    if (!problem.empty()) {
        call.warnings.push_back("index_not_used"_msg(problem));
    }
    const auto clusters = call.options.list("cluster");
    std::erase_if(status.clusters,
                  [&](const auto& cluster) { return !is_selected(clusters, cluster.first); });
    if (status.clusters.empty() && !clusters.empty()) {
        throw InputError("ledger_has_no_cluster"_msg(quote(clusters.front())));
    }
    const auto json = [&] {
        Json list = Json::array();
        for (const auto& [name, cluster] : status.clusters) {
            list.add(cluster_json(name, cluster, zone));
        }
        return std::move(Json::object()
                             .set("clusters", list)
                             .set("pruned_before", time_json(status.pruned_before, zone))
                             .set("index_bytes", status.index_bytes)
                             .set("indexed_at", time_json(status.indexed_at, zone)));
    };
    return call.print({[&] { return status_text(status, zone, call.style); }, json, nullptr});
}

ExitCode run_ledger_verify(Invocation& call) {
    const TimeZone& zone = call.settings.zone;
    const auto comparison = compare_if_asked(call);
    const Verification found = verify_ledger(required_state_dir(call.settings));
    const bool is_sound = found.problems.empty() && (!comparison || comparison->differences.empty());
    const auto text = [&] {
        const Message verdict = !found.problems.empty() ? "verify_found_problems"_msg(found.problems.size())
                                : found.has_index       ? "verify_index_agrees"_msg
                                : found.has_index_of_another_release ? "verify_index_of_another_release"_msg
                                                                     : "verify_no_index"_msg;
        std::string all = whole_line("verify_read_records"_msg(found.records, found.jobs, verdict));
        for (const Message& problem : found.problems) {
            all += "  " + whole_line(problem);
        }
        return comparison ? all + comparison_text(*comparison, zone, call.style) : all;
    };
    const auto json = [&] {
        Json answer = Json::object();
        answer.set("ok", is_sound)
            .set("records", found.records)
            .set("jobs", found.jobs)
            .set("has_index", found.has_index)
            .set("problems", texts_of(found.problems));
        return std::move(
            answer.set("sacct", comparison ? comparison_json(*comparison, zone) : Json(nullptr)));
    };
    return call.print(
        Answer{{}, call.warnings, {}, !is_sound}.draw(format_in(call.options), {text, json, nullptr}));
}

}  // namespace gpu_report
