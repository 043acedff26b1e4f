#include "reporter/gpu/health_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

#include "reporter/util/calendar.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "spank/base/json.h"
#include "spank/record/hostlist.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

constexpr int k_version = 1;
constexpr size_t k_max_file_bytes = 1 << 20;
// A finding that no checker has renewed for this long is no longer believed, unless its node is drained.
constexpr Seconds k_lifetime = k_day;

Json to_json(const std::string& node, const NodeHealth& health) {
    Json faults = Json::array();
    for (const Fault& fault : health.faults) {
        faults.add(fault_to_json(fault));
    }
    Json file = Json::object();
    file.set("v", k_version).set("node", node).set("checked", health.checked).set("boot_id", health.boot_id);
    file.set("faults", faults)
        .set("login_failure_mailed", health.login_failure_is_mailed)
        .set("was_drained", health.was_drained);
    return std::move(
        file.set("drain_reason", health.drain_reason).set("forgiven_events", health.forgiven_events));
}

NodeHealth from_json(const cJSON* file) {
    NodeHealth health{number_in(file, "checked", k_max_time).value_or(0),
                      std::string(text_in(file, "boot_id")),
                      {},
                      flag_in(file, "login_failure_mailed"),
                      flag_in(file, "was_drained"),
                      std::string(text_in(file, "drain_reason")),
                      texts_in(file, "forgiven_events")};
    for (const cJSON* item : items_in(file, "faults")) {
        health.faults.push_back(fault_from_json(item));
    }
    return health;
}

}  // namespace

Json fault_to_json(const Fault& fault) {
    Json item = Json::object();
    item.set("kind", fault.kind);
    store_message(item, "text", fault.text);
    item.set("index", fault.gpu.index).set("uuid", fault.gpu.uuid);
    item.set("bus_id", fault.gpu.bus_id)
        .set("slurm_index", fault.slurm_index)
        .set("xid", fault.xid)
        .set("event", fault.event);
    return std::move(item.set("since", fault.since).set("mailed", fault.is_mailed));
}

Fault fault_from_json(const cJSON* item) {
    const auto text = [&](const char* key) { return std::string(text_in(item, key)); };
    const auto number = [&](const char* key) { return number_in(item, key, k_max_gpu_index); };
    return {text("kind"),
            stored_message(item, "text"),
            {number("index"), text("uuid"), text("bus_id")},
            number("slurm_index"),
            number("xid"),
            text("event"),
            number_in(item, "since", k_max_time).value_or(0),
            flag_in(item, "mailed")};
}

HealthByNode read_health(const std::string& state_dir, const std::string& cluster, Warnings& warnings) {
    const AsOwner owner(state_dir);
    const std::string path = state_dir + "/health/" + file_name_for(cluster);
    const Fd directory = open_directory(path);
    HealthByNode nodes;
    for (const std::string& name :
         directory ? list_directory(directory.get(), path) : std::vector<std::string>{}) {
        const auto text = read_file(directory.get(), name, k_max_file_bytes);
        if (!text && errno == ENOENT) {
            continue;
        }
        if (const JsonTree file = parse_json(text.value_or("")); number_in(file.get(), "v") == k_version) {
            nodes.emplace(text_in(file.get(), "node"), from_json(file.get()));
        } else {
            warnings.push_back("cannot_read_health_finding_delete"_msg(fmt::format("{}/{}", path, name)));
        }
    }
    return nodes;
}

void write_health(const std::string& state_dir, const std::string& cluster, const HealthByNode& nodes) {
    const AsOwner owner(state_dir);
    const StateDirectory directory = StateDirectory(state_dir).enter("health").enter(file_name_for(cluster));
    for (const auto& [node, health] : nodes) {
        const std::string name = file_name_for(node) + ".json";
        if (!health.is_worth_keeping()) {
            remove_file(directory.fd(), name);
            continue;
        }
        directory.replace_file(name, to_json(node, health).print() + "\n");
    }
}

void apply_health(const HealthByNode& nodes, Cluster& cluster) {
    for (Node& node : cluster.nodes) {
        const auto health = nodes.find(node.name);
        if (health == nodes.end() || (health->second.checked + k_lifetime < cluster.time &&
                                      node.state.condition < NodeState::Condition::drained)) {
            continue;
        }
        node.faults = health->second.faults;
        for (const Fault& fault : node.faults) {
            const bool is_placed =
                fault.slurm_index && std::ranges::count(node.gpus, fault.slurm_index, &Gpu::index) > 0;
            for (Gpu& gpu : node.gpus) {
                gpu.is_sick = gpu.is_sick || !is_placed || gpu.index == fault.slurm_index;
            }
        }
    }
}

}  // namespace gpu_report
