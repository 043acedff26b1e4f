// What a run made of its CPUs and of its nodes' memory.
#pragma once

#include <span>

#include "reporter/model/run.h"

namespace gpu_report {

// Of all its nodes together. Where both Slurm and the samplers measured, each figure is the higher one, since
// either can miss something.
struct HostFigures {
    size_t nodes = 0;
    std::optional<double> cpus;
    std::optional<double> memory_mib;
    std::optional<double> cpu_efficiency;  // from 0 to 1
    std::optional<double> peak_memory_mib;
    // At the samplers' last readings:
    std::optional<double> busy_cpus;
    std::optional<double> used_memory_mib;
};

HostFigures host_figures_of(const Run& run);

// Of the last of its sizes, if it was resized.
std::span<const Holding> last_holdings(const Run& run);
double gpus_in(std::span<const Holding> holdings);

}  // namespace gpu_report
