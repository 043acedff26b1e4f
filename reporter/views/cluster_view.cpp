#include "reporter/views/cluster_view.h"

#include <cmath>

#include "reporter/model/idle_rule.h"
#include "reporter/model/names.h"
#include "reporter/model/run.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

std::vector<std::string> options_beside_partition(const FreeNode& node) {
    SbatchOptions options = node.options;
    options.erase("partition");
    return sbatch_words(options);
}

Json ways_json(const FreeReport& report) {
    Json ways = Json::array();
    for (const FreeWay& way : report.ways) {
        ways.add(Fields()
                     .add("free", way.free)
                     .add("preemptible", way.preemptible)
                     .add("allowed", way.allowed)
                     .add_text("limit", way.limit)
                     .json()
                     .set("sbatch", sbatch_words(way.options)));
    }
    return ways;
}

Json gpu_json(const FreeGpu& entry, const FreeNode& node, const Cluster& cluster, bool with_readings,
              double idle_below_percent) {
    Json holders = Json::array();
    for (const size_t job : entry.gpu->holders) {
        const Job& holder = cluster.jobs[job];
        holders.add(Json::object()
                        .set("job", holder.number())
                        .set("user", holder.info.user)
                        .set("display_id", holder.label()));
    }
    Fields fields;
    fields.add("index", std::optional<int64_t>(node.index_of(*entry.gpu)))
        .add_text("type", entry.gpu->type)
        .add("status", name_of(entry.status))
        .add("sick", entry.gpu->is_sick);
    if (with_readings || cluster.is_host) {
        const auto idle = is_idle(*entry.gpu, *node.node, idle_below_percent);
        add_reading(fields, entry.gpu->reading)
            .add_last("idle", idle)
            .add_last("shared", entry.gpu->use == GpuUse::shared);
    }
    return std::move(fields.json().set("holders", holders));
}

template <typename ByType>
Json types_json(const ByType& by_type, const FreeReport& report, const std::string& partition = {}) {
    Json types = Json::array();
    for (const auto& [type, counts] : by_type) {
        types.add(add_counts(Fields().add_text("type", type), counts)
                      .add("queued",
                           report.queued ? std::optional(report.queued->of(type, partition)) : std::nullopt)
                      .add("typical_wait_seconds", report.cluster->history.typical_wait(type))
                      .json());
    }
    return types;
}

Fields queue_fields(const std::optional<QueuedGpus>& queued) {
    Fields fields;
    return fields.add("queued", queued ? std::optional(queued->gpus) : std::nullopt)
        .add("queued_any_type", queued ? std::optional(queued->of_several_types) : std::nullopt)
        .add("queued_jobs", queued ? std::optional(queued->jobs) : std::nullopt);
}

Json partitions_json(const FreeReport& report) {
    Json partitions = Json::array();
    for (const auto& [name, by_type] : counts_by_partition(report)) {
        partitions.add(Json::object().set("name", name).set("types", types_json(by_type, report, name)));
    }
    return partitions;
}

// Those that are not over, and have some of the report's nodes.
Json reservations_json(const FreeReport& report, const TimeZone& zone) {
    Json reservations = Json::array();
    for (const Reservation& reservation : report.cluster->reservations) {
        std::vector<std::string> nodes;
        for (const FreeNode& entry : report.nodes) {
            if (reservation.nodes.contains(entry.node->name)) {
                nodes.push_back(entry.node->name);
            }
        }
        if (!nodes.empty() && reservation.during.to > report.cluster->time) {
            reservations.add(Fields()
                                 .add("name", reservation.name)
                                 .add("start", format_iso(reservation.during.from, zone))
                                 .add("end", format_iso(reservation.during.to, zone))
                                 .add("maintenance", reservation.has_flag("MAINT"))
                                 .add("nodes", compress_hostlist(nodes))
                                 .json());
        }
    }
    return reservations;
}

Json nodes_json(const FreeReport& report, bool with_readings, const LiveReports& all) {
    Json nodes = Json::array();
    for (const FreeNode& entry : report.nodes) {
        Json gpus = Json::array();
        for (const FreeGpu& gpu : entry.gpus) {
            gpus.add(gpu_json(gpu, entry, *report.cluster, with_readings, all.idle_below_percent));
        }
        Json faults = Json::array();
        for (const Fault& fault : entry.node->faults) {
            faults.add(fault_fields(fault, all.zone).json());
        }
        Json node = add_node(Fields().add("name", entry.node->name), entry).json();
        node.set("faults", faults)
            .set("reservation", text_or_null(entry.reservation != nullptr ? entry.reservation->name : ""))
            .set("sbatch", sbatch_words(entry.options))
            .set("restricted", text_or_null(entry.restriction.text()))
            .set("preemptible", entry.preemptible);
        nodes.add(node.set("partitions", entry.node->partitions).set("gpus", gpus));
    }
    return nodes;
}

Json cluster_json(const FreeReport& report, LiveDetail detail, const LiveReports& all) {
    const TimeZone& zone = all.zone;
    const Cluster& cluster = *report.cluster;
    Json object = add_counts(Fields().add("name", cluster.name), report.counts).json();
    object.set("kind", cluster.is_host ? "server" : "slurm")
        .set("error", nullptr)
        .set("error_code", nullptr)
        .set("stale", cluster.is_stale)
        .set("stale_since", text_or_null(cluster.is_stale ? format_iso(cluster.time, zone) : ""))
        .set("types", types_json(report.by_type, report))
        .set("partitions", partitions_json(report))
        .set("reservations", reservations_json(report, zone))
        .set("free_for", text_or_null(report.is_for_anyone || cluster.is_host ? "" : cluster.caller.user))
        .set("preemptible", report.preemptible)
        .set("ways", ways_json(report));
    queue_fields(report.queued).add_to(object);
    if (detail != LiveDetail::summary) {
        object.set("nodes", nodes_json(report, detail == LiveDetail::readings, all));
    }
    return object;
}

}  // namespace

Message reason_on(const FreeNode& node) {
    const std::vector<Fault>& faults = node.node->faults;
    // A node that was drained for the fault has its English in Slurm's reason.
    if (!faults.empty() && node.obstacle.english().find(faults.front().text.english()) == std::string::npos) {
        return joined({node.obstacle, "sick"_msg(faults.front().describe())}, "; ");
    }
    if (!node.obstacle.empty() || node.counts.unavailable == 0) {
        return node.obstacle;
    }
    if (!node.node->why_use_unknown.empty()) {
        return node.node->why_use_unknown;
    }
    return node.node->reason.empty() ? "slurm_does_not_say_which_gpus"_msg : verbatim(node.node->reason);
}

MessageId power_of(const Node& node) {
    return node.state.booting ? "booting"_msg : node.state.powered_down ? "powered_down"_msg : MessageId();
}

Message condition_of_free(const FreeNode& node) {
    return joined(
        {power_of(*node.node), verbatim(join(options_beside_partition(node), " ")), node.restriction}, ", ");
}

Fields fault_fields(const Fault& fault, const TimeZone& zone) {
    Fields fields;
    fields.add("kind", fault.kind).add("text", fault.text).add("description", fault.describe());
    fields.add("index", std::optional<int64_t>(fault.gpu.index))
        .add_text("uuid", fault.gpu.uuid)
        .add_text("bus_id", fault.gpu.bus_id);
    return fields.add("slurm_index", std::optional<int64_t>(fault.slurm_index))
        .add("xid", std::optional<int64_t>(fault.xid))
        .add_text("since", fault.since > 0 ? format_iso(fault.since, zone) : "");
}

Message headline_of(const FreeReport& report, const TimeZone& zone) {
    const Cluster& cluster = *report.cluster;
    const std::string name = printable(cluster.name);
    if (report.nodes.empty()) {
        return cluster.nodes.empty() ? "has_no_gpus"_msg(name) : "has_no_matching_gpus"_msg(name);
    }
    const GpuCounts& counts = report.counts;
    const Message headline = report.lacks_limits
                                 ? "gpus_idle_of_total"_msg(name, counts.free, counts.total())
                                 : "gpus_free_of_total"_msg(name, counts.free, counts.total());
    return cluster.is_stale ? "stale_as_of"_msg(headline, format_local(cluster.time, zone)) : headline;
}

Message queue_line(const FreeReport& report, bool by_type) {
    if (!report.queued) {
        return report.cluster->lacks_jobs ? "queue_is_private"_msg : Message();
    }
    const QueuedGpus& queued = *report.queued;
    if (queued.jobs == 0) {
        return {};
    }
    std::vector<Message> parts;
    for (const auto& [type, gpus] : by_type ? queued.by_type : std::map<std::string, double>{}) {
        const std::string amount = format_count(gpus) + " " + printable(type_name(type));
        const auto wait = report.cluster->history.typical_wait(type);
        parts.push_back(wait ? "with_typical_wait"_msg(amount, format_duration(*wait)) : verbatim(amount));
    }
    if (queued.of_several_types > 0) {
        parts.push_back("n_of_any_type"_msg(format_count(queued.of_several_types)));
    }
    const Message total = "queued_jobs_for_gpus"_msg(queued.jobs, std::llround(queued.gpus));
    const Message types = joined(parts, ", ");
    return "see_pending"_msg(by_type || parts.empty() ? joined({total, types}, ": ")
                                                      : "queued_with"_msg(total, types));
}

std::string unreachable_lines(const LiveReports& reports, const Style& style) {
    std::string text;
    for (const auto& [name, problem] : reports.unreachable) {
        text += style.paint(about(printable(name), "unreachable"_msg).text(), ink::k_red) + "\n";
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
        .add_text("matched_by", is_read ? "id" : "")
        .add_last("power_watts", reading.power_watts)
        .add_last("temperature", reading.temperature)
        .add_last("throttled", reading.is_throttled)
        .add_newest("sm_activity", reading.sm_activity)
        .add_newest("tensor_activity", reading.tensor_activity)
        .add_newest("memory_activity", reading.memory_activity)
        .add_newest("power_share", reading.power_share());
}

Json clusters_json(const LiveReports& reports, LiveDetail detail,
                   const std::function<void(const FreeReport&, Json&)>& more) {
    Json clusters = Json::array();
    for (const FreeReport& report : reports.clusters) {
        Json cluster = cluster_json(report, detail, reports);
        if (more) {
            more(report, cluster);
        }
        clusters.add(cluster);
    }
    for (const auto& [name, problem] : reports.unreachable) {
        Json cluster = Json::object();
        cluster.set("name", name)
            .set("free", nullptr)
            .set("used", nullptr)
            .set("unavailable", nullptr)
            .set("total", nullptr);
        cluster.set("kind", nullptr).set("error", problem).set("error_code", text_or_null(problem.code()));
        cluster.set("stale", false).set("stale_since", nullptr);
        queue_fields({}).add_to(cluster);
        for (const char* list : {"types", "partitions", "reservations", "ways", "nodes"}) {
            cluster.set(list, Json::array());
        }
        clusters.add(cluster);
    }
    return std::move(Json::object().set("clusters", clusters));
}

}  // namespace gpu_report
