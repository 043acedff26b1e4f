// The states of a Slurm job, as sacct and squeue spell them.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace gpu_report {

enum class JobStage { unknown, waiting, running, over };

struct JobState {
    std::string_view name;
    JobStage stage;
    // Slurm's short form, for the states that a run in the ledger can be selected by.
    std::string_view code = {};
};

// So many of the list are Slurm's enum job_states, in its order. The rest are flags that it prints as states.
constexpr size_t k_base_job_states = 12;

constexpr auto k_job_states = std::to_array<JobState>({
    {"PENDING", JobStage::waiting},        {"RUNNING", JobStage::running, "R"},
    {"SUSPENDED", JobStage::running},      {"COMPLETED", JobStage::over, "CD"},
    {"CANCELLED", JobStage::over, "CA"},   {"FAILED", JobStage::over, "F"},
    {"TIMEOUT", JobStage::over, "TO"},     {"NODE_FAIL", JobStage::over, "NF"},
    {"PREEMPTED", JobStage::over, "PR"},   {"BOOT_FAIL", JobStage::over, "BF"},
    {"DEADLINE", JobStage::over, "DL"},    {"OUT_OF_MEMORY", JobStage::over, "OOM"},
    {"REQUEUED", JobStage::waiting, "RQ"}, {"REQUEUE_FED", JobStage::waiting},
    {"REQUEUE_HOLD", JobStage::waiting},   {"RESV_DEL_HOLD", JobStage::waiting},
    {"REVOKED", JobStage::waiting},        {"SPECIAL_EXIT", JobStage::waiting},
    {"STOPPED", JobStage::running},        {"EXPEDITING", JobStage::waiting},
});

// The full name for one of Slurm's short forms. Anything else stays as it is.
constexpr std::string_view state_for_code(std::string_view code) {
    for (const JobState& known : k_job_states) {
        if (!code.empty() && known.code == code) {
            return known.name;
        }
    }
    return code;
}

constexpr JobStage stage_of(std::string_view state) {
    for (const JobState& known : k_job_states) {
        if (known.name == state) {
            return known.stage;
        }
    }
    return JobStage::unknown;
}

}  // namespace gpu_report
