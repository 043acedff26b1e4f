#include "reporter/live/cluster_json.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <limits>

#include "reporter/live/cluster_keys.h"
#include "reporter/util/error.h"

namespace gpu_report {
namespace {

template <typename Value>
concept IsMap = requires {
    typename Value::mapped_type;
};

template <typename Value>
bool is_blank(const Value& value) {
    if constexpr (requires { value.empty(); }) {
        return value.empty();
    } else if constexpr (std::same_as<Value, bool> || requires { value.has_value(); }) {
        return !value;
    }
    return false;
}

template <typename Value>
Json encode(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        return static_cast<int>(value);
    } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
        return value;
    } else if constexpr (requires { value.has_value(); }) {
        return encode(value.value());
    } else if constexpr (IsMap<Value>) {
        Json object = Json::object();
        for (const auto& [key, item] : value) {
            object.set_copied(key, encode(item));
        }
        return object;
    } else if constexpr (std::ranges::range<Value>) {
        Json list = Json::array();
        for (const auto& item : value) {
            list.add(encode(item));
        }
        return list;
    } else {
        Json object = Json::object();
        auto put = [&]<typename Field>(const char* name, const Field& field) {
            if (is_blank(field)) {
                return;
            }
            if constexpr (std::same_as<Field, Message>) {
                store_message(object, name, field);
            } else {
                object.set(name, encode(field));
            }
        };
        each_field(put, value);
        return object;
    }
}

void require(bool holds) {
    if (!holds) {
        throw SourceError("peer_snapshot_unreadable"_msg);
    }
}

template <typename Value>
void decode(const cJSON* item, Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        int number = 0;
        decode(item, number);
        value = static_cast<Value>(number);
    } else if constexpr (std::same_as<Value, bool>) {
        value = cJSON_IsTrue(item) != 0;
    } else if constexpr (std::is_arithmetic_v<Value>) {
        // Far above any time or count, and low enough for sums and products. A limit in minutes can be more.
        const double most = std::is_integral_v<Value>
                                ? std::min(static_cast<double>(std::numeric_limits<Value>::max()), 1e12)
                                : 1e20;
        require(cJSON_IsNumber(item) != 0 && item->valuedouble >= 0 && item->valuedouble <= most);
        value = static_cast<Value>(item->valuedouble);
    } else if constexpr (std::same_as<Value, std::string>) {
        require(cJSON_IsString(item) != 0);
        value = item->valuestring;
    } else if constexpr (requires { value.has_value(); }) {
        decode(item, value.emplace());
    } else if constexpr (std::ranges::range<Value>) {
        require((IsMap<Value> ? cJSON_IsObject(item) : cJSON_IsArray(item)) != 0);
        for (const cJSON* child = item->child; child != nullptr; child = child->next) {
            if constexpr (IsMap<Value>) {
                decode(child, value[child->string]);
            } else {
                decode(child, value.emplace_back());
            }
        }
    } else {
        require(cJSON_IsObject(item) != 0);
        auto take = [&]<typename Field>(const char* name, Field& field) {
            if (const cJSON* child = cJSON_GetObjectItemCaseSensitive(item, name)) {
                if constexpr (std::same_as<Field, Message>) {
                    require(cJSON_IsString(child) != 0);
                    field = stored_message(item, name);
                } else {
                    decode(child, field);
                }
            }
        };
        each_field(take, value);
    }
}

}  // namespace

Json cluster_to_json(const Cluster& cluster) {
    return encode(cluster);
}

Json history_to_json(const QueueHistory& history) {
    return encode(history);
}

QueueHistory history_from_json(const cJSON* object) {
    QueueHistory history;
    decode(object, history);
    return history;
}

Cluster cluster_from_json(const cJSON* object) {
    Cluster cluster;
    decode(object, cluster);
    require(cluster.time > 0 && cluster.time <= k_max_time);
    for (const Node& node : cluster.nodes) {
        require(node.cpus_per_core > 0 && node.cpus_per_core <= k_max_cpus && node.sockets > 0 &&
                node.cores_per_socket > 0 && node.cores_per_socket <= k_max_cpus / node.sockets);
        for (const Gpu& gpu : node.gpus) {
            require(std::ranges::all_of(gpu.holders, [&](size_t job) { return job < cluster.jobs.size(); }));
        }
    }
    for (const Job& job : cluster.jobs) {
        require(job.request.nodes > 0 && job.request.tasks > 0 && job.gpus_wanted <= 1e15);
    }
    return cluster;
}

}  // namespace gpu_report
