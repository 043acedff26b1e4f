// nvidia-smi's output.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/model/health.h"

namespace gpu_report {

// The exit statuses of the shell and of `timeout`.
constexpr int k_command_not_found = 127;
constexpr int k_command_timed_out = 124;

// One GPU's answer to --query-gpu, or one process's to --query-compute-apps.
class SmiRow {
public:
    explicit SmiRow(std::map<std::string, std::string, std::less<>> values) : m_values(std::move(values)) {}

    // Empty where nvidia-smi has no value, as for "[N/A]".
    std::string text(std::string_view field) const;
    std::optional<double> number(std::string_view field) const;
    bool says_yes(std::string_view field) const;
    // What stands in place of a value on a broken GPU, such as "GPU requires reset". Empty if nothing does.
    std::string error() const;
    GpuName gpu() const;

private:
    std::map<std::string, std::string, std::less<>> m_values;
};

// The rows of a query for these comma-separated fields, without the messages that come among them. The last
// field may hold commas.
std::vector<SmiRow> parse_smi_rows(std::string_view text, std::string_view fields);

// Those in "Unable to determine the device handle for GPU ..." messages.
std::vector<GpuName> parse_lost_gpus(std::string_view text);

// In `nvidia-smi -L`: how many more devices MIG makes of the cards than there are cards.
int64_t count_extra_mig_devices(std::string_view listing);

// A name such as Slurm sites give: a100 for "NVIDIA A100-SXM4-80GB", rtx4090 for "NVIDIA GeForce RTX 4090".
std::string type_of_model(std::string_view model);

// Whether a failed nvidia-smi blames the driver or a GPU. If not, the trouble is with its rights, its
// libraries, its arguments or a wrapper around it.
bool smi_blames_driver(std::string_view text, int status);

// Whether it says that the caller lacks a right.
bool smi_lacks_permission(std::string_view text);

// The first line of what a failed nvidia-smi said.
Message smi_complaint(std::string_view text, int status);

}  // namespace gpu_report
