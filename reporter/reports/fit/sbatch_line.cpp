#include "reporter/reports/fit/sbatch_line.h"

#include "reporter/model/history.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Left to itself, Slurm may take other nodes than the fewest, and so run into a limit.
bool needs_node_count(const FitQuestion& question, const FitOption& option) {
    const Shape& shape = option.shape;
    if (question.request.has_fewer_tasks_than_named_nodes ||
        (shape.tasks > 0 && shape.tasks < option.node_count)) {
        return false;
    }
    // With tasks for each node, it takes the least of a range, even if those lack the GPUs.
    const bool is_cut_short = shape.tasks_per_node > 0 && shape.gpus > 0;
    return question.all().contains("nodes")
               ? shape.max_nodes > shape.min_nodes && (is_cut_short || !option.excluded.empty())
               : question.script.empty() || shape.max_nodes > 1 || shape.tasks_per_node > 0;
}

}  // namespace

void add_type(const SbatchOptions& options, const std::string& from, const std::string& to,
              SbatchOptions& changes) {
    for (const auto& [name, value] : options) {
        const bool is_bare = name == "gpus" || name == "gpus-per-node" || name == "gpus-per-task";
        if (!is_bare && name != "gres" && name != "tres-per-task") {
            continue;
        }
        std::vector<std::string> items;
        for (const std::string_view item : split_list(value)) {
            std::string text = (is_bare ? "gpu:" : "") + std::string(item);
            std::ranges::replace(text, '=', ':');
            auto gres = parse_gres_list(text).value_or(std::vector<Gres>{});
            const bool is_meant = gres.size() == 1 && gres[0].name == "gpu" && gres[0].type == from;
            const std::string typed =
                is_meant ? (to.empty() ? "" : to + ":") + std::to_string(gres[0].count) : "";
            items.push_back(!is_meant        ? std::string(item)
                            : is_bare        ? typed
                            : name == "gres" ? "gpu:" + typed
                                             : "gres/gpu" + (to.empty() ? "" : ":" + to) + "=" +
                                                   std::to_string(gres[0].count));
        }
        if (from != to) {
            changes[name] = join(items, ",");
        }
    }
}

std::vector<std::string> sbatch_line(const FitQuestion& question, const FitOption& option, Choice choice,
                                     const Cluster& cluster) {
    const Shape& shape = option.shape;
    const SbatchOptions asked = question.all();
    SbatchOptions line = question.given;
    const auto set = [&](const char* name, const std::string& value) {
        if (!asked.contains(name) || asked.at(name) != value) {
            line[name] = value;
        }
    };
    if (cluster.is_sibling) {
        set("clusters", cluster.name);
    }
    if (choice != Choice::as_submitted) {
        set("partition", shape.partition->name);
        for (const auto& [name, value] : options_of(shape, cluster)) {
            set(name.c_str(), value);
        }
        for (const auto& [name, value] : {std::pair("account", shape.account), {"qos", shape.qos}}) {
            if (asked.contains(name) && !value.empty()) {
                set(name, value);
            }
        }
        add_type(asked, question.request.gpu_type, shape.type.value_or(""), line);
        if (shape.type && question.request.tasks_per_gpu > 0 && !asked.contains("gres") &&
            !asked.contains("gpus-per-node")) {
            set("gpus", (shape.type->empty() ? "" : *shape.type + ":") + std::to_string(shape.gpus));
        }
    }
    if (shape.gets_node_count && needs_node_count(question, option)) {
        set("nodes", std::to_string(option.node_count));
    }
    const auto has_shards = [](const Node& node) { return node.units_per_gpu.has_value(); };
    if (shape.gets_node_count && option.node_count == 1 &&
        shape.has_loose_total(cluster.config.is_at_least("23.02") ||
                              std::ranges::any_of(cluster.nodes, has_shards)) &&
        shape.request->tasks_per_gpu == 0) {
        set("gpus-per-node", line.contains("gpus") ? line.at("gpus") : asked.at("gpus"));
    }
    if (option.pinned_time) {
        set("time", slurm_duration(*option.pinned_time));
    }
    std::vector<std::string> excluded = question.request.excluded_nodes;
    std::ranges::transform(option.excluded, std::back_inserter(excluded), &Node::name);
    excluded = distinct(std::move(excluded));
    if (excluded.size() > question.request.excluded_nodes.size()) {
        set("exclude", compress_hostlist(excluded));
    }
    std::vector<std::string> words = sbatch_words(line);
    if (!question.script.empty()) {
        words.push_back((question.script.starts_with('-') ? "./" : "") + question.script);
    }
    return words;
}

}  // namespace gpu_report
