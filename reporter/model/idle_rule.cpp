#include "reporter/model/idle_rule.h"

#include <algorithm>

namespace gpu_report {

double use_of_share(double percent_of_card, double share) {
    return percent_of_card > 0 ? std::min(percent_of_card / share, 100.0) : 0;
}

bool is_idle(double utilisation, double below_percent) {
    return utilisation < below_percent;
}

std::optional<bool> is_idle(const Gpu& gpu, const Node& node, double below_percent) {
    const std::optional<double>& percent = gpu.reading.utilisation;
    if (!percent || !is_idle(*percent, below_percent)) {
        return percent ? std::optional(false) : std::nullopt;
    }
    // All of the card's work may be that of a job with one shard.
    const bool may_be_shared = gpu.use == GpuUse::shared || gpu.use == GpuUse::unknown;
    const double least_share = may_be_shared ? 1 / std::max(node.units_per_gpu.value_or(1), 1.0) : 1;
    return !gpu.reading.lacks_video && is_idle(use_of_share(*percent, least_share), below_percent)
               ? std::optional(true)
               : std::nullopt;
}

}  // namespace gpu_report
