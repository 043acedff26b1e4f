#include "reporter/views/live_view.h"

#include <fmt/core.h>

#include "reporter/model/run.h"
#include "reporter/questions/names.h"
#include "reporter/support/words.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

Json gpu_json(const FreeGpu& entry, const Cluster& cluster, bool with_readings) {
    Json holders = Json::array();
    for (const size_t job : entry.gpu->holders) {
        const JobInfo& info = cluster.jobs[job].info;
        holders.add(std::move(
            Json::object().set("job", info.id).set("user", info.user).set("display_id", display_id(info))));
    }
    Fields fields;
    fields.add("index", std::optional<int64_t>(entry.gpu->index))
        .add_text("type", entry.gpu->type)
        .add("status", name_of(entry.status));
    if (with_readings) {
        add_reading(fields, entry.gpu->reading);
    }
    return std::move(fields.json().set("holders", std::move(holders)));
}

Json cluster_json(const FreeReport& report, bool with_readings) {
    Json types = Json::array();
    for (const auto& [type, counts] : report.by_type) {
        types.add(add_counts(Fields().add_text("type", type), counts).json());
    }
    Json nodes = Json::array();
    for (const FreeNode& entry : report.nodes) {
        Json gpus = Json::array();
        for (const FreeGpu& gpu : entry.gpus) {
            gpus.add(gpu_json(gpu, *report.cluster, with_readings));
        }
        Json node = add_node(Fields().add("name", entry.node->name), entry).json();
        nodes.add(node.set("partitions", entry.node->partitions).set("gpus", std::move(gpus)).packed());
    }
    Json cluster = add_counts(Fields().add("name", report.cluster->name), report.counts).json();
    return std::move(
        cluster.set("error", nullptr).set("types", std::move(types)).set("nodes", std::move(nodes)));
}

}  // namespace

std::string type_name(const std::string& type) {
    return std::string(type.empty() ? k_untyped : type);
}

std::string reason_on(const FreeNode& node) {
    return node.obstacle.empty() && node.counts.unavailable > 0 ? "Slurm does not say which GPUs are in use"
                                                                : node.obstacle;
}

std::string headline_of(const FreeReport& report) {
    const std::string name = printable(report.cluster->name);
    if (report.nodes.empty()) {
        return name + (report.cluster->nodes.empty() ? " has no GPUs." : " has no GPUs that match.");
    }
    return fmt::format("{}: {} of {} free", name, with_commas(report.counts.free),
                       counted(report.counts.total(), "GPU"));
}

std::string unreachable_lines(const LiveReports& reports, const Style& style) {
    std::string text;
    for (const auto& [name, problem] : reports.unreachable) {
        text += style.paint(printable(name) + ": unreachable", ink::k_red) + "\n";
    }
    return text;
}

std::vector<std::string> wrap_hostlist(const std::vector<std::string>& names, size_t width) {
    std::vector<std::string> lines;
    for (auto first = names.begin(); first != names.end();) {
        // Doubling, and then halving, finds the most that fit without trying each count.
        ptrdiff_t count = 1;
        const auto fits = [&](ptrdiff_t more) {
            return count + more <= names.end() - first &&
                   compress_hostlist({first, first + count + more}).size() <= width;
        };
        ptrdiff_t step = 1;
        for (; fits(step); step *= 2) {
            count += step;
        }
        while ((step /= 2) > 0) {
            count += fits(step) ? step : 0;
        }
        lines.push_back(compress_hostlist({first, first + count}));
        first += count;
    }
    return lines;
}

const char* name_of(GpuStatus status) {
    return status == GpuStatus::free ? "free" : status == GpuStatus::used ? "used" : "unavailable";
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

Fields& add_reading(Fields& fields, const Reading& reading) {
    const bool is_read = reading.utilisation || reading.memory_used_mib;
    return fields.add("utilisation", reading.utilisation)
        .add("memory_used_mib", reading.memory_used_mib)
        .add("memory_total_mib", reading.memory_total_mib)
        .add_text("matched_by", !is_read              ? ""
                                : reading.by_position ? "position"
                                                      : "id");
}

Json clusters_json(const LiveReports& reports, bool with_readings,
                   const std::function<void(const FreeReport&, Json&)>& more) {
    Json clusters = Json::array();
    for (const FreeReport& report : reports.clusters) {
        Json cluster = cluster_json(report, with_readings);
        if (more) {
            more(report, cluster);
        }
        clusters.add(std::move(cluster));
    }
    for (const auto& [name, problem] : reports.unreachable) {
        Json cluster = Json::object();
        cluster.set("name", name)
            .set("free", nullptr)
            .set("used", nullptr)
            .set("unavailable", nullptr)
            .set("total", nullptr);
        clusters.add(
            std::move(cluster.set("error", problem).set("types", Json::array()).set("nodes", Json::array())));
    }
    return std::move(Json::object().set("clusters", std::move(clusters)));
}

}  // namespace gpu_report
