#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/config/settings.h"

namespace gpu_report {

enum class Action { free, usage, job, who, sync, import };
enum class Format { text, json, csv };

// The command line, checked for flags that do not go together. The commands read the values.
struct Arguments {
    using List = std::vector<std::string>;

    Action action = Action::free;
    Format format = Format::text;
    bool strict = false;
    SettingFlags settings;

    List clusters;
    List types;
    List partitions;
    List nodes;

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
