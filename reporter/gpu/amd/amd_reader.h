#pragma once

#include "reporter/gpu/vendor.h"

namespace gpu_report {

std::unique_ptr<GpuReader> new_amd_reader(const std::vector<WantedGpu>& all);

// A card that is partitioned is several of Slurm's GPUs.
inline bool is_partitioned(std::string_view compute_partition) {
    return !compute_partition.empty() && compute_partition != "SPX";
}

}  // namespace gpu_report
