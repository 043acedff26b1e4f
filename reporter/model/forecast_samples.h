// Some of our own forecasts, beside what then happened. A site's errors correct its next forecasts.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reporter/model/history.h"

namespace gpu_report {

// In seconds from the time of the forecast. Four of five waits are meant to fall within it.
struct WaitRange {
    Seconds from = 0;
    Seconds middle = 0;
    Seconds to = 0;
};

struct ForecastSample {
    JobId job = 0;
    Time time = 0;
    std::string type;  // empty if the job could get several
    WaitRange simulated;
    std::optional<Seconds> baseline;  // from the median wait of the last like jobs
    WaitRange shown;
    Seconds wait = 0;  // until it started, or was last seen waiting
    bool has_started = false;
};

struct Calibration {
    std::string type;  // empty for all
    bool prefers_baseline = false;
    // Where the real waits fell, with -1 and 1 for the ends of the range that was forecast.
    double from = -1;
    double middle = 0;
    double to = 1;

    WaitRange correct(const WaitRange& simulated, std::optional<Seconds> baseline) const;
};

// Sorted by type. Only for those that have enough samples.
std::vector<Calibration> calibrate(std::span<const ForecastSample> samples, Time now);

// Of the samples whose jobs have started.
struct ForecastScore {
    int64_t jobs = 0;
    double error = 0;  // the median, in seconds
    std::optional<double> baseline_error;
    double share_in_range = 0;
};

std::optional<ForecastScore> score_forecasts(std::span<const ForecastSample> samples);

}  // namespace gpu_report
