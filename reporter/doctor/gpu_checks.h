// Reads this machine's GPUs as the sampler does, and holds that against their vendor's tool and Slurm.
#pragma once

#include "reporter/doctor/checks.h"
#include "reporter/gpu/vendor.h"

namespace gpu_report {

// A card, a MIG instance or a partition.
struct ExaminedGpu {
    const GpuVendor* vendor = nullptr;
    HeldGpu names;
    std::string file = {};
    std::string model = {};
    std::string driver = {};
    std::optional<int> slurm_index = {};
    std::optional<ToolListing::Card> by_tool = {};
    std::optional<Reading> by_sampler = {};
    Diagnostic result = {};
};

struct GpuExamination {
    std::vector<ExaminedGpu> gpus;
    Diagnostics of_machine;
};

// Empty on a machine with no GPUs. It forks, so call it before any thread is started.
GpuExamination examine_gpus(const std::string& node, const spank::Options& plugin);

}  // namespace gpu_report
