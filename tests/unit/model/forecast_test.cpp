#include <algorithm>
#include <cmath>

#include "reporter/ledger/store/forecast_files.h"
#include "reporter/model/queue_history.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Each was forecast to wait an hour, or at least 50 and at most 70 minutes.
std::vector<ForecastSample> samples_of(const std::function<Seconds()>& wait, Seconds baseline) {
    std::vector<ForecastSample> samples;
    for (JobId job = 1; job <= 2000; ++job) {
        const WaitRange range{50 * k_minute, k_hour, 70 * k_minute};
        samples.push_back({job, k_t0, "a100", range, baseline, range, wait(), true});
    }
    return samples;
}

TEST_CASE("values that were still growing do not pull a distribution down") {
    Chance chance(5);
    std::vector<Distribution::Observation> all;
    for (int i = 0; i < 20000; ++i) {
        const int value = chance.between(0, 1000);
        const int seen = chance.between(0, 1500);
        all.push_back({static_cast<double>(std::min(value, seen)), 1, value <= seen});
    }
    const Distribution found = Distribution::of_unfinished(all, 1000);
    for (const double rank : {0.2, 0.5, 0.8}) {
        CHECK(std::abs(found.at(rank) - rank * 1000) < 25);
    }
    const Distribution none_ended = Distribution::of_unfinished({{400, 1, false}}, 1000);
    CHECK((none_ended.at(0) > 400 && none_ended.at(1) < 1000 && std::abs(none_ended.at(0.5) - 700) < 1));
}

TEST_CASE("a site's own errors set the range") {
    const auto [least, most] = GENERATE(table<int, int>({{20, 200}, {58, 62}, {150, 400}}));
    Chance chance(6);
    const auto samples =
        samples_of([&, from = least, to = most] { return chance.between(from * 60, to * 60); }, k_day);
    const Calibration found = calibrate(samples, k_t0).at(1);
    const WaitRange range = found.correct(samples[0].simulated, k_day);
    const auto held = std::ranges::count_if(
        samples, [&](const ForecastSample& one) { return one.wait >= range.from && one.wait <= range.to; });
    CHECK((found.type == "a100" && !found.prefers_baseline));
    CHECK((held > 1500 && held < 1740));
    CHECK((range.middle >= least * 60 && range.middle <= most * 60));
}

TEST_CASE("the baseline is chosen where it does better") {
    Chance chance(7);
    auto samples = samples_of([&] { return chance.between(9 * 3600, 11 * 3600); }, 10 * k_hour);
    const Calibration found = calibrate(samples, k_t0).at(0);
    CHECK(found.correct(samples[0].simulated, 5 * k_hour).middle == 5 * k_hour);
    CHECK(found.correct(samples[0].simulated, std::nullopt).middle == k_hour);
    const ForecastScore score = score_forecasts(samples).value();
    CHECK((std::abs(score.error - 9 * k_hour) < 600 && score.baseline_error < 2000 &&
           score.share_in_range == 0));
    samples.resize(29);
    CHECK(calibrate(samples, k_t0).empty());
}

TEST_CASE("a job is taken to end like the others of its batch") {
    Dictionary names;
    std::vector<PastRun> runs;
    const auto add_batch = [&](Time submit, Seconds length) {
        for (int i = 0; i < 30; ++i) {
            runs.push_back({names.add("alice"), 0, 1, submit + i * 60, length, true, i * 60, 10 * k_hour});
        }
    };
    add_batch(k_t0, k_hour);
    add_batch(k_t0 + k_day, k_hour);
    add_batch(k_t0 + 2 * k_day, 8 * k_hour);
    const QueueHistory history = queue_history_of(runs, names, true);
    const auto share = [&](Time submit) {
        return history.run_time_of("alice", 10 * k_hour, submit).shares->at(0.5);
    };
    CHECK(std::abs(share(k_t0 + 2 * k_day) - 0.8) < 1e-9);
    CHECK(std::abs(share(k_t0 + 3 * k_day) - 0.1) < 1e-9);
}

TEST_CASE("samples of forecasts are read as they were saved") {
    const TemporaryDirectory state;
    auto samples = samples_of([] { return 77; }, 9);
    samples.resize(3);
    samples[1].baseline.reset();
    samples[2].has_started = false;
    save_forecast_samples(state.path(), "a/b", samples);
    const auto read = read_forecast_samples(state.path(), "a/b");
    REQUIRE(read.size() == 3);
    CHECK((read[0].baseline == 9 && !read[1].baseline && read[1].wait == 77 && read[1].has_started &&
           !read[2].has_started));
    CHECK((read[2].job == 3 && read[2].type == "a100" && read[2].simulated.to == 4200 &&
           read[2].shown.from == 3000));
    CHECK(read_forecast_samples(state.path(), "other").empty());
}

}  // namespace
}  // namespace gpu_report::test
