// Slurm's text forms for generic resources, from release 20.11 on.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

enum class GresKind { gpu, shard, mps };

struct GresEntry {
    GresKind kind = GresKind::gpu;
    std::string type;  // empty if untyped
    int64_t count = 0;
    bool no_consume = false;
    // From "(IDX:0,2)". Absent if not printed, or unreadable because Slurm cut it short.
    std::optional<std::vector<int>> indices;
    // From "(2/4,0/4)", which 23.11 and later print for shards: units in use and in all, by device.
    std::vector<std::pair<int64_t, int64_t>> device_units;
};

// Reads a node's Gres or GresUsed, a job's GRES= or JOB_GRES=, or a request such as "gres/gpu:a100=2".
// Resources other than GPUs, shards and MPS are left out. Nothing if one of these three is malformed.
std::optional<std::vector<GresEntry>> parse_gres(std::string_view text);

// What a job was allocated in all.
struct Allocation {
    std::optional<int64_t> cpus;
    std::optional<int64_t> memory_mib;
    std::vector<GpuAmount> gpus;
    int64_t shards = 0;  // or MPS units
    std::optional<int64_t> billing = {};

    // Slurm leaves out a billing of 0. In a saved file, it can also be missing because it is unknown.
    std::optional<int64_t> billing_as_slurm_told() const { return billing || !cpus ? billing : 0; }
    bool mentions_gpus() const { return !gpus.empty() || shards > 0; }
};

// Reads "cpu=4,gres/gpu=2,gres/gpu:a100=2", where the untyped entry is the total. Nothing if malformed.
std::optional<Allocation> parse_tres(std::string_view text);

// Sums GRES entries, each of which stands for GPUs of its own.
Allocation allocation_of(const std::vector<GresEntry>& entries);

// How many shards or MPS units the GPU of an index has, if that is known.
using UnitsOfGpu = std::function<std::optional<double>(int index)>;

// The GPUs in a job's GRES= text for one node. Nothing unless the text names every one of them.
std::optional<std::vector<HeldGpu>> held_gpus(std::string_view detail, const UnitsOfGpu& units_of);

// Reads "4", or "2K" as 2,048.
std::optional<int64_t> parse_gres_count(std::string_view text);

// Reads "8G", "62.50G" or "4000" as MiB.
std::optional<int64_t> parse_memory_mib(std::string_view text);

void add_amount(std::vector<GpuAmount>& amounts, std::string_view type, double count);

}  // namespace gpu_report
