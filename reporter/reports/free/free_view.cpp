#include "reporter/reports/free/free_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "reporter/views/host_view.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// With more rows than this, nodes that are alike share one.
constexpr size_t k_rows_before_folding = 30;
constexpr size_t k_hostlist_width = 24;

// The GPUs of one type on one node.
struct Pool {
    const FreeNode* node = nullptr;
    std::string type;
    GpuCounts counts;
    std::optional<std::vector<int>> free_indices = std::vector<int>{};
};

std::vector<Pool> pools_of(const FreeReport& report) {
    std::vector<Pool> pools;
    for (const FreeNode& node : report.nodes) {
        const auto first = std::ssize(pools);
        for (const auto& [gpu, status] : node.gpus) {
            auto pool = std::ranges::find(pools.begin() + first, pools.end(), gpu->type, &Pool::type);
            if (pool == pools.end()) {
                pool = pools.insert(pool, {&node, gpu->type, {}});
            }
            pool->counts.add(status);
            if (status == GpuStatus::free && node.index_of(*gpu) && pool->free_indices) {
                pool->free_indices->push_back(gpu->index.value());
            } else if (status == GpuStatus::free) {
                pool->free_indices.reset();
            }
        }
    }
    return pools;
}

// Each row's first cell is a node's name.
void add_folded(Table& table, const std::vector<Table::Row>& rows, size_t rows_before_folding) {
    std::map<std::vector<std::string>, size_t> places;
    std::vector<std::pair<Table::Row, std::vector<std::string>>> folded;
    for (const Table::Row& row : rows) {
        std::vector<std::string> rest;
        std::ranges::transform(row.begin() + (rows.size() > rows_before_folding ? 1 : 0), row.end(),
                               std::back_inserter(rest), &Table::Cell::shown);
        const auto [place, is_new] = places.try_emplace(rest, folded.size());
        if (is_new) {
            folded.emplace_back(row, std::vector<std::string>{});
        }
        folded[place->second].second.push_back(row[0].shown);
    }
    for (auto& [row, names] : folded) {
        // A long hostlist goes on over further rows, so that no name is lost and the columns stay narrow.
        for (const std::string& hostlist : wrap_hostlist(names, k_hostlist_width)) {
            row[0] = hostlist;
            table.add(row);
        }
    }
}

std::string summary_table(const LiveReports& reports, const Style& style) {
    const bool several = reports.is_of_several();
    std::vector<Column> columns{{"title_cluster"_msg},
                                {"title_type"_msg},
                                {"title_free"_msg, Column::right},
                                {"title_used"_msg, Column::right},
                                {"title_unavailable"_msg, Column::right},
                                {"title_total"_msg, Column::right}};
    const bool has_queue = std::ranges::any_of(reports.clusters, [](const FreeReport& report) {
        return (report.queued && report.queued->jobs > 0) || !report.cluster->history.waits.empty();
    });
    if (has_queue) {
        columns.insert(columns.end(),
                       {{"title_queued"_msg, Column::right}, {"title_typical_wait"_msg, Column::right}});
    }
    Table table({columns.begin() + (several ? 0 : 1), columns.end()});
    std::string queues;
    for (const FreeReport& report : reports.clusters) {
        for (const auto& [type, counts] : report.by_type) {
            const auto wait = report.cluster->history.typical_wait(type);
            const Table::Row row{report.cluster->name,
                                 type_name(type),
                                 {with_commas(counts.free), counts.free > 0 ? ink::k_green : ""},
                                 with_commas(counts.used),
                                 with_commas(counts.unavailable),
                                 with_commas(counts.total()),
                                 report.queued ? format_count(report.queued->of(type)) : k_unknown,
                                 wait ? format_duration(*wait) : k_unknown};
            table.add({row.begin() + (several ? 0 : 1), row.begin() + std::ssize(columns)});
        }
        if (const Message line = queue_line(report, false); !line.empty()) {
            queues += style.line(about(several ? report.cluster->name : "", line));
        }
    }
    for (const auto& [name, problem] : reports.unreachable) {
        table.add({name, {"unreachable"_msg, ink::k_red}, k_unknown, k_unknown, k_unknown, k_unknown});
    }
    return table.draw(style) + queues;
}

// Empty where partitions are all that there is to choose.
std::string ways_table(const FreeReport& report, const Style& style) {
    if (std::ranges::none_of(report.ways, [](const FreeWay& way) {
            return way.options.size() > 1 || way.preemptible > 0 || way.allowed;
        })) {
        return {};
    }
    Table table({{"title_with"_msg},
                 {"title_free"_msg, Column::right},
                 {"title_by_preempting"_msg, Column::right},
                 {"title_limits_allow"_msg, Column::shrinks}});
    for (const FreeWay& way : report.ways) {
        table.add({join(sbatch_words(way.options), " "),
                   {with_commas(way.free), way.free > 0 ? ink::k_green : ""},
                   with_commas(way.preemptible),
                   way.allowed ? "n_more_by_limit"_msg(*way.allowed, way.limit) : verbatim("-")});
    }
    return "\n" + table.draw(style);
}

std::string node_tables(const FreeReport& report, const Style& style) {
    std::vector<Pool> pools = pools_of(report);
    std::vector<Table::Row> unavailable_rows;
    for (const Pool& pool : pools) {
        const Node& node = *pool.node->node;
        if (pool.counts.unavailable > 0) {
            const bool is_down = node.state.condition == NodeState::Condition::down;
            unavailable_rows.push_back({node.name,
                                        type_name(pool.type),
                                        std::to_string(pool.counts.unavailable),
                                        {reason_on(*pool.node), is_down ? ink::k_red : ink::k_yellow}});
        }
    }
    std::erase_if(pools, [](const Pool& pool) { return pool.counts.free == 0; });
    if (pools.size() > k_rows_before_folding) {
        std::ranges::stable_sort(pools, {},
                                 [](const Pool& pool) { return std::pair(pool.type, -pool.counts.free); });
    }
    std::vector<Table::Row> free_rows;
    for (const Pool& pool : pools) {
        const Node& node = *pool.node->node;
        const Message condition = condition_of_free(*pool.node);
        std::vector<std::string> partitions;
        for (const auto& [partition, gpus] : pool.node->free_by_partition) {
            partitions.insert(partitions.end(), gpus.contains(pool.type) ? 1 : 0, partition->name);
        }
        free_rows.push_back({node.name,
                             type_name(pool.type),
                             {fmt::format("{}/{}", pool.counts.free, pool.counts.total()), ink::k_green},
                             pool.free_indices ? format_indices(*pool.free_indices) : k_unknown,
                             std::to_string(pool.node->cpus_free),
                             format_memory(node.memory_free_mib()),
                             condition.empty()
                                 ? verbatim(join(partitions, ","))
                                 : "partitions_on_condition"_msg(condition, join(partitions, ","))});
    }
    Table free({{"title_node"_msg},
                {"title_type"_msg},
                {"title_free"_msg, Column::right},
                {"title_indices"_msg, Column::left, 1},
                {"title_cpus_left"_msg, Column::right},
                {"title_mem_left"_msg, Column::right},
                {"title_partitions"_msg, Column::shrinks}});
    Table unavailable({{"title_unavailable"_msg},
                       {"title_type"_msg},
                       {"title_gpus"_msg, Column::right},
                       {"title_reason"_msg, Column::shrinks}});
    add_folded(free, free_rows, k_rows_before_folding);
    add_folded(unavailable, unavailable_rows, k_rows_before_folding / 3);
    return ways_table(report, style) + (free.empty() ? "" : "\n" + free.draw(style)) +
           (unavailable.empty() ? "" : "\n" + unavailable.draw(style));
}

}  // namespace

std::string free_text(const LiveReports& reports, LiveDetail detail, const Style& style) {
    const bool several = reports.is_of_several();
    if (const FreeReport& only = reports.clusters.front(); !several && only.nodes.empty()) {
        return headline_of(only, reports.zone).text() + "\n";
    }
    std::string text =
        several
            ? ""
            : style.paint(headline_of(reports.clusters.front(), reports.zone).text(), ink::k_bold) + "\n\n";
    text += summary_table(reports, style);
    if (detail == LiveDetail::summary) {
        return text;
    }
    for (const FreeReport& report : reports.clusters) {
        if (report.cluster->is_host) {
            continue;
        }
        text += (several ? "\n" + style.paint(headline_of(report, reports.zone).text(), ink::k_bold) : "") +
                node_tables(report, style);
        text += text.ends_with('\n') ? "" : "\n";
    }
    const std::string hosts = hosts_text(reports, style);
    return text + (hosts.empty() ? "" : "\n" + hosts);
}

std::string free_csv(const LiveReports& reports) {
    const auto fields_of = [](const std::string& cluster, const Pool& pool) {
        Fields fields;
        add_counts(
            fields.add("cluster", cluster).add("node", pool.node->node->name).add_text("type", pool.type),
            pool.counts);
        fields.add("free_indices", pool.free_indices ? format_indices(*pool.free_indices) : k_unknown);
        return add_node(fields, *pool.node).add("partitions", join(pool.node->node->partitions, ","));
    };
    const Node no_node;
    const FreeNode no_entry{&no_node, {}, {}, {}};
    std::string text = fields_of("", {&no_entry, {}, {}}).csv_header();
    for (const FreeReport& report : reports.clusters) {
        for (const Pool& pool : pools_of(report)) {
            fields_of(report.cluster->name, pool).append_csv_row(text);
        }
    }
    return text;
}

}  // namespace gpu_report
