#include "reporter/views/free_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "reporter/model/run.h"
#include "reporter/questions/names.h"
#include "reporter/support/words.h"
#include "reporter/views/fields.h"
#include "reporter/views/numbers.h"
#include "reporter/views/table.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// With more rows than this, nodes that are alike share one.
constexpr size_t k_rows_before_folding = 30;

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
            if (status == GpuStatus::free && gpu->index && pool->free_indices) {
                pool->free_indices->push_back(*gpu->index);
            } else if (status == GpuStatus::free) {
                pool->free_indices.reset();
            }
        }
    }
    return pools;
}

std::string type_name(const std::string& type) {
    return std::string(type.empty() ? k_untyped : type);
}

std::string reason_on(const FreeNode& node) {
    return node.obstacle.empty() && node.counts.unavailable > 0 ? "Slurm does not say which GPUs are in use"
                                                                : node.obstacle;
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
        for (auto first = names.begin(); first != names.end();) {
            auto last = first + 1;
            while (last != names.end() &&
                   compress_hostlist({first, last + 1}).size() <= std::max<size_t>(26, first->size() + 8)) {
                ++last;
            }
            row[0] = compress_hostlist({first, last});
            table.add(row);
            first = last;
        }
    }
}

std::string summary_table(const FreeReport& report, const Style& style) {
    Table table({{"TYPE"},
                 {"FREE", Column::right},
                 {"USED", Column::right},
                 {"UNAVAILABLE", Column::right},
                 {"TOTAL", Column::right}});
    for (const auto& [type, counts] : report.by_type) {
        table.add({type_name(type),
                   {with_commas(counts.free), counts.free > 0 ? ink::k_green : ""},
                   with_commas(counts.used),
                   with_commas(counts.unavailable),
                   with_commas(counts.total())});
    }
    return table.draw(style);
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
        free_rows.push_back(
            {node.name,
             type_name(pool.type),
             {fmt::format("{}/{}", pool.counts.free, pool.counts.total()), ink::k_green},
             pool.free_indices ? format_indices(*pool.free_indices) : k_unknown,
             std::to_string(pool.node->cpus_free),
             format_memory(node.memory_free_mib()),
             (node.state.powered_down ? "(powered down) " : "") + join(node.partitions, ",")});
    }
    Table free({{"NODE"},
                {"TYPE"},
                {"FREE", Column::right},
                {"INDICES"},
                {"CPUS LEFT", Column::right},
                {"MEM LEFT", Column::right},
                {"PARTITIONS", Column::shrinks}});
    Table unavailable({{"UNAVAILABLE"}, {"TYPE"}, {"GPUS", Column::right}, {"REASON", Column::shrinks}});
    add_folded(free, free_rows, k_rows_before_folding);
    add_folded(unavailable, unavailable_rows, k_rows_before_folding / 3);
    return (free.empty() ? "" : "\n" + free.draw(style)) +
           (unavailable.empty() ? "" : "\n" + unavailable.draw(style));
}

Fields& add_counts(Fields& fields, const GpuCounts& counts) {
    return fields.add("free", counts.free)
        .add("used", counts.used)
        .add("unavailable", counts.unavailable)
        .add("total", counts.total());
}

Fields& add_node(Fields& fields, const FreeNode& entry) {
    const Node& node = *entry.node;
    return fields.add("state", node.state_text)
        .add_text("reason", reason_on(entry))
        .add("cpus_free", entry.cpus_free)
        .add("memory_free_mib", node.memory_free_mib())
        .add("powered_down", node.state.powered_down);
}

Json gpu_json(const FreeGpu& entry, const Cluster& cluster) {
    Json holders = Json::array();
    for (const size_t job : entry.gpu->holders) {
        const JobInfo& info = cluster.jobs[job].info;
        holders.add(std::move(
            Json::object().set("job", info.id).set("user", info.user).set("display_id", display_id(info))));
    }
    const char* status = entry.status == GpuStatus::free   ? "free"
                         : entry.status == GpuStatus::used ? "used"
                                                           : "unavailable";
    Json gpu = Json::object();
    gpu.set("index", entry.gpu->index)
        .set("type", Json::text_or_null(entry.gpu->type))
        .set("status", status)
        .set("holders", std::move(holders));
    return gpu;
}

Json cluster_json(const FreeReport& report) {
    Json types = Json::array();
    for (const auto& [type, counts] : report.by_type) {
        types.add(add_counts(Fields().add_text("type", type), counts).json());
    }
    Json nodes = Json::array();
    for (const FreeNode& entry : report.nodes) {
        Json gpus = Json::array();
        for (const FreeGpu& gpu : entry.gpus) {
            gpus.add(gpu_json(gpu, *report.cluster));
        }
        Json node = add_node(Fields().add("name", entry.node->name), entry).json();
        nodes.add(std::move(node.set("partitions", entry.node->partitions).set("gpus", std::move(gpus))));
    }
    Json cluster = add_counts(Fields().add("name", report.cluster->name), report.counts).json();
    return std::move(cluster.set("types", std::move(types)).set("nodes", std::move(nodes)));
}

}  // namespace

std::string free_text(const std::vector<FreeReport>& reports, const Style& style) {
    std::vector<std::string> parts;
    for (const FreeReport& report : reports) {
        const std::string name = printable(report.cluster->name);
        if (report.nodes.empty()) {
            parts.push_back(
                name + (report.cluster->nodes.empty() ? " has no GPUs.\n" : " has no GPUs that match.\n"));
            continue;
        }
        const std::string headline = fmt::format("{}: {} of {} free", name, with_commas(report.counts.free),
                                                 counted(report.counts.total(), "GPU"));
        parts.push_back(style.paint(headline, ink::k_bold) + "\n\n" + summary_table(report, style) +
                        node_tables(report, style));
    }
    return join(parts, "\n");
}

Json free_json(const std::vector<FreeReport>& reports) {
    Json clusters = Json::array();
    for (const FreeReport& report : reports) {
        clusters.add(cluster_json(report));
    }
    return std::move(Json::object().set("clusters", std::move(clusters)));
}

std::string free_csv(const std::vector<FreeReport>& reports) {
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
    for (const FreeReport& report : reports) {
        for (const Pool& pool : pools_of(report)) {
            text += fields_of(report.cluster->name, pool).csv_row();
        }
    }
    return text;
}

}  // namespace gpu_report
