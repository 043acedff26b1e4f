// What a run made of each of its GPUs.
#pragma once

#include <map>
#include <string>

#include "reporter/model/figure_sums.h"
#include "spank/base/time.h"

namespace gpu_report {

// Less than either tells nothing.
constexpr Seconds k_least_measured = 15;
constexpr double k_least_measured_share = 0.5;

struct DeviceUse {
    std::string type;
    FigureSums figures;
    double held = 0;  // in GPU-seconds
    double share = 1;
    bool was_used = false;

    bool is_measured(size_t figure = k_utilisation) const {
        return figures.measured_seconds(figure) >=
               std::max(k_least_measured * share, k_least_measured_share * held);
    }
};

// A node and an index.
using DevicePlace = std::pair<std::string, int>;
using DeviceUses = std::map<DevicePlace, DeviceUse>;

inline std::string name_of(const DevicePlace& place) {
    return place.first + ":" + std::to_string(place.second);
}

}  // namespace gpu_report
