// Why a run ended.
#pragma once

#include <array>

#include "reporter/model/run.h"

namespace gpu_report {

// The index stores these numbers.
enum class Cause : uint8_t {
    unknown,
    running,
    completed,
    time_limit,
    host_memory,
    gpu_memory,
    gpu_fault,
    node_failure,
    preempted,
    cancelled,
    launch_failed,
    error,
};

// In JSON and CSV, where the first two are none.
inline constexpr auto k_cause_names = std::to_array<std::string_view>(
    {"", "", "completed", "time_limit", "host_memory", "gpu_memory", "gpu_fault", "node_failure", "preempted",
     "cancelled", "launch_failed", "error"});

constexpr std::string_view name_of(Cause cause) {
    return k_cause_names.at(static_cast<size_t>(cause));
}

// Whether all that Slurm says of such a run is that it failed, so that a fault can be what killed it.
constexpr bool can_be_of_a_fault(Cause cause) {
    return cause == Cause::error || cause == Cause::gpu_memory;
}

struct FullGpu {
    std::string place;  // "gpu01:0", or empty where only Slurm's sum is known
    double peak_mib = 0;
    double total_mib = 0;
};

// One whose memory was full in the last figures of the run.
std::optional<FullGpu> full_gpu_of(const Run& run);

// Zero if none. A shell passes on the signal that killed its command as an exit code above 128.
int signal_behind(const Run& run);

// Going by the run's own records, and so never gpu_fault.
Cause own_cause_of(const Run& run);

}  // namespace gpu_report
