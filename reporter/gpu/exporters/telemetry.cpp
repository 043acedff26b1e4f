#include "reporter/gpu/exporters/telemetry.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <map>
#include <memory>

#include "reporter/gpu/exporters/series.h"
#include "reporter/util/display_text.h"
#include "reporter/util/http_client.h"
#include "reporter/util/line_scanner.h"
#include "spank/base/json.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_line_bytes = 16 << 10;
constexpr size_t k_max_exporter_bytes = 4 << 20;
constexpr size_t k_max_prometheus_bytes = 256 << 20;

using Exporters = std::vector<const Exporter*>;

Exporters exporters_of(const GpuVendors& vendors) {
    Exporters exporters;
    for (const GpuVendor* vendor : vendors) {
        if (vendor->exporter() != nullptr) {
            exporters.push_back(vendor->exporter());
        }
    }
    return exporters;
}

Message any_name_of(const Exporters& exporters, std::string Exporter::*name) {
    std::vector<std::string> names;
    for (const Exporter* exporter : exporters) {
        names.push_back(exporter->*name);
    }
    return either_of(verbatim(names));
}

// One node's series, whichever exporter they are from.
class NodeSeries {
public:
    explicit NodeSeries(const Exporters& exporters) : m_exporters(exporters) {
        for (const Exporter* exporter : exporters) {
            m_readers.push_back(exporter->new_reader());
        }
    }

    void add(std::string_view metric, const SeriesLabels& labels, std::string_view value) {
        for (const auto& reader : m_readers) {
            reader->add(metric, labels, value);
        }
    }

    // Returns why some GPUs have none, or nothing.
    Message set_readings(Node& node) const {
        bool has_series = false;
        for (const auto& reader : m_readers) {
            has_series = reader->set_readings(node) || has_series;
        }
        if (!has_series) {
            return "there_no_metrics"_msg(any_name_of(m_exporters, &Exporter::family));
        }
        const bool all_matched = std::ranges::all_of(
            node.gpus, [](const Gpu& gpu) { return gpu.reading.utilisation || gpu.reading.memory_used_mib; });
        return all_matched ? Message() : "exporter_gpus_cannot_all_be"_msg;
    }

private:
    const Exporters& m_exporters;
    std::vector<std::unique_ptr<SeriesReader>> m_readers;
};

std::vector<NodeSeries> empty_series(size_t nodes, const Exporters& exporters) {
    std::vector<NodeSeries> series;
    while (series.size() < nodes) {
        series.emplace_back(exporters);
    }
    return series;
}

std::string exporter_url(const Node& node, const TelemetryPlace& place) {
    const std::string& address = node.address.empty() ? node.name : node.address;
    std::string url = place.url;
    for (const auto& [name, value] :
         {std::pair<std::string_view, std::string>(
              "{address}", address.find(':') == std::string::npos ? address : "[" + address + "]"),
          {"{node}", node.name},
          {"{port}", std::to_string(place.port)}}) {
        const auto parts = split(url, name);
        url = join({parts.begin(), parts.end()}, value);
    }
    return url;
}

NodeProblems ask_exporters(const std::vector<Node*>& nodes, const TelemetryPlace& place,
                           const Exporters& exporters) {
    std::vector<std::string> urls;
    std::ranges::transform(nodes, std::back_inserter(urls),
                           [&](const Node* node) { return exporter_url(*node, place); });
    NodeProblems problems(nodes.size());
    // Pages are read as they come, so that a thousand of them are never in memory.
    std::vector<NodeSeries> found = empty_series(nodes.size(), exporters);
    std::vector<LineScanner> scanners;
    for (NodeSeries& own : found) {
        scanners.emplace_back(k_max_line_bytes, 0, [&own](std::string_view line, uint64_t) {
            read_series(line, [&own](auto metric, const auto& labels, auto value) {
                own.add(metric, labels, value);
            });
        });
    }
    const Message program = any_name_of(exporters, &Exporter::program);
    const auto on_done = [&](size_t i, const HttpReply& reply) {
        scanners[i].feed("\n");
        problems[i] = !reply.problem.empty() ? joined({program, reply.problem}, ": ")
                      : reply.status != 200  ? joined({program, "http_status"_msg(reply.status)}, ": ")
                                             : found[i].set_readings(*nodes[i]);
    };
    fetch_all(urls, {place.timeout, k_max_exporter_bytes, false},
              {[&](size_t i, std::string_view piece) { scanners[i].feed(piece); }, on_done});
    return problems;
}

// In lower case, without port or domain.
std::string host_key(std::string_view host) {
    host = host.substr(0, host.rfind(':'));
    return to_lower(host.empty() || is_digit(host[0]) ? host : host.substr(0, host.find('.')));
}

// Finds a series' node by its UUID, or else by any of the names that a host goes by.
class NodeFinder {
public:
    NodeFinder(const std::vector<Node*>& nodes, const Exporters& exporters) : m_exporters(exporters) {
        for (size_t i = 0; i < nodes.size(); ++i) {
            for (const std::string* name : {&nodes[i]->name, &nodes[i]->host_name, &nodes[i]->address}) {
                add(host_key(*name), i);
            }
            for (const Gpu& gpu : nodes[i]->gpus) {
                add(gpu.uuid, i);
            }
        }
    }

    std::optional<size_t> find(const SeriesLabels& labels) const {
        std::vector<std::string> keys;
        for (const Exporter* exporter : m_exporters) {
            keys.push_back(host_key(labels(exporter->host_label)));
        }
        for (const char* label : {"hostname", "node", "instance"}) {
            keys.push_back(host_key(labels(label)));
        }
        for (const Exporter* exporter : m_exporters) {
            keys.emplace_back(labels(exporter->uuid_label));
        }
        for (const std::string& key : keys) {
            if (const auto known = m_places.find(key); known != m_places.end() && known->second) {
                return known->second;
            }
        }
        return std::nullopt;
    }

private:
    // A name that several nodes share tells nothing.
    void add(const std::string& key, size_t node) {
        const auto place = m_places.try_emplace(key, node).first;
        if (place->second != node || key.empty()) {
            place->second.reset();
        }
    }

    const Exporters& m_exporters;
    std::map<std::string, std::optional<size_t>> m_places;
};

std::string selector_of(const Exporters& exporters) {
    std::vector<std::string> names;
    for (const Exporter* exporter : exporters) {
        names.insert(names.end(), exporter->metrics.begin(), exporter->metrics.end());
    }
    return "{__name__=~\"" + join(names, "|") + "\"}";
}

NodeProblems ask_prometheus(const std::vector<Node*>& nodes, const TelemetryPlace& place,
                            const Exporters& exporters) {
    const std::string base = place.prometheus.substr(0, place.prometheus.find_last_not_of('/') + 1);
    std::string body;
    const HttpReply reply = fetch(base + "/api/v1/query?query=" + url_encode(selector_of(exporters)),
                                  {place.timeout, k_max_prometheus_bytes, true}, body);
    const JsonTree answer = parse_json(body);
    const cJSON* result = cJSON_GetObjectItem(cJSON_GetObjectItem(answer.get(), "data"), "result");
    if (!reply.problem.empty() || cJSON_IsArray(result) == 0) {
        const std::string_view error = text_in(answer.get(), "error");
        const Message problem = !reply.problem.empty() ? reply.problem
                                : !error.empty()       ? verbatim(error)
                                                       : "http_status_and_no_result"_msg(reply.status);
        NodeProblems problems(nodes.size(), about("Prometheus", problem));
        return problems;
    }
    const NodeFinder finder(nodes, exporters);
    std::vector<NodeSeries> found = empty_series(nodes.size(), exporters);
    for (const cJSON* series = result->child; series != nullptr; series = series->next) {
        const cJSON* metric = cJSON_GetObjectItem(series, "metric");
        const auto labels = [&](std::string_view name) { return text_in(metric, std::string(name).c_str()); };
        const auto value = texts_in(series, "value");
        if (const auto node = finder.find(labels); node && !value.empty()) {
            found[*node].add(labels("__name__"), labels, value.front());
        }
    }
    NodeProblems problems;
    for (size_t i = 0; i < nodes.size(); ++i) {
        problems.push_back(found[i].set_readings(*nodes[i]));
    }
    return problems;
}

Message some_nodes(const std::vector<std::string>& names) {
    const std::string hostlist = compress_hostlist(names);
    return hostlist.size() <= 60 ? verbatim(hostlist)
                                 : "n_node_with_examples"_msg(names.size(), listed(names, 3));
}

}  // namespace

Message exporter_names(const GpuVendors& vendors) {
    return any_name_of(exporters_of(vendors), &Exporter::program);
}

NodeProblems read_telemetry(const std::vector<Node*>& nodes, const TelemetryPlace& place,
                            const GpuVendors& vendors) {
    const Exporters exporters = exporters_of(vendors);
    return place.prometheus.empty() ? ask_exporters(nodes, place, exporters)
                                    : ask_prometheus(nodes, place, exporters);
}

void warn_of_missing_telemetry(const std::vector<Node*>& nodes, const NodeProblems& problems,
                               Warnings& warnings) {
    std::map<Message, std::vector<std::string>> nodes_by_problem;
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (!problems[i].empty()) {
            nodes_by_problem[problems[i]].push_back(nodes[i]->name);
        }
    }
    for (const auto& [problem, names] : nodes_by_problem) {
        warnings.push_back(joined({"no_telemetry_for"_msg(some_nodes(names)), problem}, ": "));
    }
}

}  // namespace gpu_report
