// The sample of our forecasts, in forecasts/CLUSTER.tsv.
#pragma once

#include "reporter/model/forecast_samples.h"

namespace gpu_report {

// Throws std::runtime_error.
void save_forecast_samples(const std::string& state_dir, const std::string& cluster,
                           std::span<const ForecastSample> samples);

// In order of time. What cannot be read is left out.
std::vector<ForecastSample> read_forecast_samples(const std::string& state_dir, const std::string& cluster);

}  // namespace gpu_report
