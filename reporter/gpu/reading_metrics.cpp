#include "reporter/gpu/reading_metrics.h"

namespace gpu_report {

void describe_readings(MetricsPage& page) {
    page.describe("gpu_utilisation_ratio", "gauge", "A GPU's utilisation, where telemetry gives one.");
    page.describe("gpu_memory_used_bytes", "gauge", "The memory in use on a GPU.");
    page.describe("gpu_memory_total_bytes", "gauge", "All of a GPU's memory.");
    page.describe("gpu_power_watts", "gauge", "The power that a GPU draws.");
    page.describe("gpu_temperature_celsius", "gauge", "A GPU's temperature.");
    page.describe("gpu_throttled", "gauge", "1 while heat or its hardware slows a GPU down.");
    page.describe("gpu_power_capped", "gauge", "1 while a GPU's power limit holds its clocks down.");
    page.describe("gpu_power_limit_watts", "gauge", "The most that a GPU may draw.");
    page.describe("gpu_sm_activity_ratio", "gauge", "The share of a GPU's SMs that have work.");
    page.describe("gpu_tensor_activity_ratio", "gauge",
                  "The share of their cycles in which its tensor cores work.");
    page.describe("gpu_memory_activity_ratio", "gauge",
                  "The share of its memory's bandwidth that is in use.");
}

void add_readings(MetricsPage& page, const MetricLabels& labels, const Reading& reading) {
    const auto add = [&](const char* name, std::optional<double> value, double per_unit = 1) {
        if (value) {
            page.add(name, labels, *value / per_unit);
        }
    };
    add("gpu_utilisation_ratio", reading.utilisation, 100);
    add("gpu_memory_used_bytes", reading.memory_used_mib, 1.0 / (1 << 20));
    add("gpu_memory_total_bytes", reading.memory_total_mib, 1.0 / (1 << 20));
    add("gpu_power_watts", reading.power_watts);
    add("gpu_temperature_celsius", reading.temperature);
    add("gpu_throttled", reading.is_throttled);
    add("gpu_power_capped", reading.is_throttled ? std::optional(reading.is_power_capped) : std::nullopt);
    add("gpu_power_limit_watts", reading.power_limit_watts);
    add("gpu_sm_activity_ratio", reading.sm_activity, 100);
    add("gpu_tensor_activity_ratio", reading.tensor_activity, 100);
    add("gpu_memory_activity_ratio", reading.memory_activity, 100);
}

}  // namespace gpu_report
