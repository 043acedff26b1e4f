// How much memory a GPU has.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "reporter/model/cluster.h"

namespace gpu_report {

// In MiB, as cards are sold: one of "16G" has 16,384, though it reports 15,360. A name such as a100 leaves a
// range.
struct GpuMemory {
    double least = 0;
    std::optional<double> most = {};

    // Nothing if that is not known.
    std::optional<bool> reaches(int64_t mib) const;
};

GpuMemory memory_by_name(std::string_view type);

// From its readings or those of its like on the node, the config's sizes by type in lower case, or its name.
GpuMemory memory_of(const Gpu& gpu, const Node& node, const std::map<std::string, int64_t>& stated);

// What a job can use of the smallest of NVIDIA's cards that sites give this name. Nothing if it is none that
// we know.
std::optional<double> least_memory_mib(std::string_view type);

}  // namespace gpu_report
