// What "idle" means. The figures, the verdicts, the waste policy, --idle and the pages all get it from here.
#pragma once

#include "reporter/model/cluster.h"

namespace gpu_report {

// A job's utilisation, which is in percent of the share that it holds. Shards do not keep it from using more.
double use_of_share(double percent_of_card, double share);

bool is_idle(double utilisation, double below_percent);

// Whether every job on the GPU is idle, by the card's reading alone. Nothing if that cannot tell.
std::optional<bool> is_idle(const Gpu& gpu, const Node& node, double below_percent);

}  // namespace gpu_report
