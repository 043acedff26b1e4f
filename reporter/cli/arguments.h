#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/config/settings.h"

namespace gpu_report {

enum class Action { map, free, fit, idle, usage, job, who, sync, import };
enum class Format { text, json, csv };

// The command line, checked for flags that do not go together. The commands read the values.
struct Arguments {
    using List = std::vector<std::string>;

    Action action = Action::map;
    Format format = Format::text;
    bool strict = false;
    SettingFlags settings;

    List clusters;
    List types;
    List partitions;
    List nodes;

    std::string snapshot;
    std::string replay;

    bool index = false;
    bool gpu_memory = false;
    bool gpu_util = false;
    bool full = false;
    bool only_mine = false;
    std::optional<double> loop;

    std::optional<int64_t> gpus;
    std::optional<int64_t> cpus;
    std::optional<int64_t> node_count;
    std::optional<std::string> memory;
    std::optional<std::string> time;
    std::optional<std::string> constraint;
    std::optional<std::string> min_vram;
    bool wait = false;

    List users;
    bool me = false;
    List groups;
    List accounts;
    List qos;
    List states;
    bool all_jobs = false;
    std::optional<std::string> since;
    std::optional<std::string> until;
    std::optional<std::string> period;
    List by;
    std::optional<size_t> top;
    bool peak = false;
    bool jobs = false;

    List job_ids;
    std::string who;
    std::optional<std::string> at;

    bool index_only = false;
    std::optional<std::string> file;
    List columns;
    std::string delimiter;
    std::optional<double> shards_per_gpu;
};

// Nothing if help or the version was asked for, and has been printed. Throws InputError.
std::optional<Arguments> parse_arguments(std::vector<std::string> words);

}  // namespace gpu_report
