#include "reporter/gpu/nvidia/nvml_activity.h"

#include <numeric>
#include <utility>

namespace gpu_report {

using namespace nvml;

std::vector<std::optional<double>> ActivityCounters::percents(const NvmlLibrary& library,
                                                              std::span<const unsigned> ids) {
    m_request = m_request ? std::move(m_request) : std::make_unique<nvmlGpmMetricsGet_t>();
    m_request->version = k_metrics_version;
    m_request->numMetrics = static_cast<unsigned>(ids.size());
    m_request->sample1 = m_samples[0];
    m_request->sample2 = m_samples[1];
    std::ranges::transform(ids, m_request->metrics.begin(), [](unsigned id) {
        return nvmlGpmMetric_t{id, NVML_ERROR_NOT_SUPPORTED, 0, {}};
    });
    const bool has_answered = NVML_CALL(library, nvmlGpmMetricsGet, m_request.get()) == NVML_SUCCESS;
    std::vector<std::optional<double>> values;
    for (const nvmlGpmMetric_t& metric : std::span(m_request->metrics).first(ids.size())) {
        values.push_back(has_answered && metric.nvmlReturn == NVML_SUCCESS && metric.value >= 0
                             ? std::optional(std::min(metric.value, 100.0))
                             : std::nullopt);
    }
    return values;
}

void ActivityCounters::read(const NvmlLibrary& library, nvmlDevice_t device, nvmlDevice_t card,
                            bool is_instance, Reading& reading) {
    const auto is_allocated = [&](nvmlGpmSample_t& sample) {
        return sample != nullptr || NVML_CALL(library, nvmlGpmSampleAlloc, &sample) == NVML_SUCCESS;
    };
    unsigned instance = 0;
    std::swap(m_samples[0], m_samples[1]);
    const bool has_later =
        std::ranges::all_of(m_samples, is_allocated) &&
        (is_instance
             ? card != nullptr &&
                   NVML_CALL(library, nvmlDeviceGetGpuInstanceId, device, &instance) == NVML_SUCCESS &&
                   NVML_CALL(library, nvmlGpmMigSampleGet, card, instance, m_samples[1]) == NVML_SUCCESS
             : NVML_CALL(library, nvmlGpmSampleGet, device, m_samples[1]) == NVML_SUCCESS);
    if (!std::exchange(m_has_earlier, has_later) || !has_later) {
        return;
    }
    const auto values = percents(library, std::array{k_gpm_graphics, k_gpm_sm, k_gpm_tensor, k_gpm_memory});
    reading.sm_activity = values[1];
    reading.tensor_activity = values[2];
    reading.memory_activity = values[3];
    if (!is_instance || !values[0]) {
        return;
    }
    reading.utilisation = values[0];
    // One id that a driver does not know fails the whole call.
    for (const GpmEngines engines : k_gpm_video) {
        std::vector<unsigned> ids(engines.count);
        std::iota(ids.begin(), ids.end(), engines.first);
        reading.utilisation = std::max(reading.utilisation, std::ranges::max(percents(library, ids)));
    }
}

}  // namespace gpu_report
