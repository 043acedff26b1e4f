#include "reporter/model/cause.h"

#include "reporter/model/gpu_memory.h"
#include "reporter/model/host_figures.h"

namespace gpu_report {
namespace {

// Frameworks that take their memory in advance leave more than this free.
constexpr double k_full_gpu = 0.98;
constexpr double k_full_host = 0.9;
constexpr int k_sigkill = 9;
// Slurm's ESLURMD_IO_ERROR, read as a wait status.
constexpr int k_output_cannot_be_opened = 53;

std::optional<FullGpu> full_by_slurm(const Run& run) {
    const auto peak = run.steps ? run.steps->peak_gpu_memory_mib : std::nullopt;
    double total = 0;
    for (const Holding& holding : peak ? std::span(run.holdings) : std::span<const Holding>()) {
        const auto most = memory_by_name(holding.type).most;
        if (!most || !holding.amount_known) {
            return std::nullopt;
        }
        total += holding.gpus * *most;
    }
    // Tasks that peak at different times can add up to more than there is.
    return total > 0 && peak >= k_full_gpu * total && peak <= total
               ? std::optional(FullGpu{"", peak.value(), total})
               : std::nullopt;
}

Cause cause_of_failure(const Run& run) {
    if (run.exit && run.exit->signal == k_output_cannot_be_opened) {
        return Cause::launch_failed;
    }
    if (run.steps && run.steps->ran_out_of_memory) {
        return Cause::host_memory;
    }
    if (signal_behind(run) == k_sigkill) {
        const HostFigures host = host_figures_of(run);
        if (host.memory_mib && host.peak_memory_mib >= k_full_host * *host.memory_mib) {
            return Cause::host_memory;
        }
    }
    return full_gpu_of(run) ? Cause::gpu_memory : Cause::error;
}

}  // namespace

std::optional<FullGpu> full_gpu_of(const Run& run) {
    bool is_measured = false;
    for (const Holding& holding : run.holdings) {
        for (const Measure& measure : holding.measures) {
            const auto peak = measure.figures[k_peak_memory];
            const auto total = measure.figures[k_total_memory];
            is_measured = is_measured || (peak && total);
            if (measure.end > run.end - 10 * k_minute && total > 0 && peak >= k_full_gpu * total.value()) {
                return FullGpu{holding.node + ":" + std::to_string(measure.index), peak.value(),
                               total.value()};
            }
        }
    }
    return is_measured ? std::nullopt : full_by_slurm(run);
}

int signal_behind(const Run& run) {
    // Those above it are Slurm's codes for ends of its own.
    constexpr int k_last_signal = 31;
    const auto [code, signal] = run.exit.value_or(ExitStatus{});
    const int number = signal != 0 ? signal : code - 128;
    return number > 0 && number <= k_last_signal ? number : 0;
}

Cause own_cause_of(const Run& run) {
    static constexpr auto k_by_state = std::to_array<std::pair<std::string_view, Cause>>({
        {"COMPLETED", Cause::completed},
        {"CANCELLED", Cause::cancelled},
        {"TIMEOUT", Cause::time_limit},
        {"DEADLINE", Cause::time_limit},
        {"OUT_OF_MEMORY", Cause::host_memory},
        {"NODE_FAIL", Cause::node_failure},
        {"PREEMPTED", Cause::preempted},
    });
    if (is_open(run.ending)) {
        return Cause::running;
    }
    if (run.launch_failed) {
        return Cause::launch_failed;
    }
    for (const auto& [state, cause] : k_by_state) {
        if (state == run.state) {
            return cause;
        }
    }
    return run.state == "FAILED" ? cause_of_failure(run) : Cause::unknown;
}

}  // namespace gpu_report
