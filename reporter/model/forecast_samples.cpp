#include "reporter/model/forecast_samples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "reporter/model/distribution.h"

namespace gpu_report {
namespace {

using Observations = std::vector<Distribution::Observation>;

constexpr ptrdiff_t k_fewest_samples = 30;
// Errors are factors, except for waits as short as this.
constexpr double k_short_wait = 30;
constexpr double k_least_spread = 0.05;
constexpr double k_half_life = 14 * k_day;
// One burst of jobs errs all one way, so it takes this many samples to outweigh the range as it was forecast.
constexpr double k_weight_of_forecast = 100;
// A distribution leaves out half a step at each end.
constexpr double k_tenth = 0.088;
constexpr double k_sure = 0.2;
constexpr double k_clearly_better = 0.8;

double log_of(Seconds wait) {
    return std::log(static_cast<double>(wait) + k_short_wait);
}

double spread_of(const WaitRange& range, bool is_later) {
    return std::abs(log_of(is_later ? range.to : range.from) - log_of(range.middle)) + k_least_spread;
}

WaitRange range_about(Seconds baseline) {
    return {baseline / 3, baseline, baseline * 3};
}

double median_of(Observations all) {
    return Distribution::of_unfinished(std::move(all), 0).at(0.5);
}

Distribution::Observation error_of(Seconds forecast, const ForecastSample& sample, double weight) {
    return {static_cast<double>(std::abs(forecast - sample.wait)), weight};
}

Calibration calibration_of(const std::vector<const ForecastSample*>& samples, Time now) {
    const auto weight_of = [&](const ForecastSample* sample) {
        return std::exp2(static_cast<double>(std::min<Seconds>(sample->time - now, 0)) / k_half_life);
    };
    Observations ours;
    Observations baselines;
    for (const ForecastSample* sample : samples) {
        if (sample->has_started && sample->baseline) {
            ours.push_back(error_of(sample->simulated.middle, *sample, weight_of(sample)));
            baselines.push_back(error_of(*sample->baseline, *sample, weight_of(sample)));
        }
    }
    Calibration found;
    found.prefers_baseline =
        std::ssize(ours) >= k_fewest_samples && median_of(baselines) < k_clearly_better * median_of(ours);
    Observations places;
    Distribution{{-1.5, -1, -0.55, -0.3, -0.1, 0, 0.1, 0.3, 0.55, 1, 1.5}}.add_to(places,
                                                                                  k_weight_of_forecast);
    for (const ForecastSample* sample : samples) {
        if (!found.prefers_baseline || sample->baseline) {
            const WaitRange range =
                found.prefers_baseline ? range_about(sample->baseline.value_or(0)) : sample->simulated;
            const double error = log_of(sample->wait) - log_of(range.middle);
            places.push_back({error / spread_of(range, error > 0), weight_of(sample), sample->has_started});
        }
    }
    const Distribution all = Distribution::of_unfinished(std::move(places), 0);
    // The middle moves only as far as a clear majority of the waits agree.
    found.middle = std::clamp(0.0, all.at(0.5 - k_sure), all.at(0.5 + k_sure));
    found.from = all.at(k_tenth);
    found.to = all.at(1 - k_tenth);
    return found;
}

}  // namespace

WaitRange Calibration::correct(const WaitRange& simulated, std::optional<Seconds> baseline) const {
    if (prefers_baseline && !baseline) {
        return simulated;
    }
    const WaitRange range = prefers_baseline ? range_about(baseline.value_or(0)) : simulated;
    const auto wait_at = [&](double place) {
        const double wait =
            std::exp(log_of(range.middle) + place * spread_of(range, place > 0)) - k_short_wait;
        return static_cast<Seconds>(
            std::llround(std::clamp(wait, 0.0, static_cast<double>(k_no_real_limit))));
    };
    return {wait_at(from), wait_at(middle), wait_at(to)};
}

std::vector<Calibration> calibrate(std::span<const ForecastSample> samples, Time now) {
    std::map<std::string, std::vector<const ForecastSample*>> by_type;
    for (const ForecastSample& sample : samples) {
        by_type[""].push_back(&sample);
        if (!sample.type.empty()) {
            by_type[sample.type].push_back(&sample);
        }
    }
    std::vector<Calibration> all;
    for (const auto& [type, own] : by_type) {
        if (std::ranges::count(own, true, &ForecastSample::has_started) >= k_fewest_samples) {
            all.emplace_back(calibration_of(own, now)).type = type;
        }
    }
    return all;
}

std::optional<ForecastScore> score_forecasts(std::span<const ForecastSample> samples) {
    std::vector<double> ours;
    std::vector<double> baselines;
    double held = 0;
    for (const ForecastSample& sample : samples) {
        if (sample.has_started) {
            ours.push_back(error_of(sample.shown.middle, sample, 1).value);
            held += sample.shown.from <= sample.wait && sample.wait <= sample.shown.to ? 1 : 0;
            if (sample.baseline) {
                baselines.push_back(error_of(*sample.baseline, sample, 1).value);
            }
        }
    }
    if (ours.empty()) {
        return std::nullopt;
    }
    return ForecastScore{
        std::ssize(ours), Distribution::of(ours).at(0.5),
        baselines.empty() ? std::nullopt : std::optional(Distribution::of(baselines).at(0.5)),
        held / static_cast<double>(ours.size())};
}

}  // namespace gpu_report
