#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/writers/utilisation_sampler.h"
#include "reporter/model/figure_sums.h"
#include "reporter/model/idle_rule.h"
#include "reporter/util/address.h"
#include "reporter/util/calendar.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

Cluster one_job_on_one_gpu() {
    Cluster cluster;
    cluster.time = k_t0;
    const Record start = start_record(1, "gpu01", k_t0, {0});
    cluster.name = start.job.cluster;
    cluster.jobs.emplace_back().info = start.job;
    cluster.jobs[0].start = k_t0;
    cluster.nodes.emplace_back().name = "gpu01";
    cluster.nodes[0].gpus.push_back({0, "a100", GpuUse::whole, {0}});
    return cluster;
}

constexpr Seconds k_poll_every = 30;
constexpr Seconds k_run_time = 12 * k_hour;

// A job that is busy while its node's sampler runs, and idle otherwise. Only the exporter knows its activity.
FigureSums measured_by_both(Window sampled, const std::function<bool(Time)>& sidecar_sees_sampler) {
    Cluster cluster = one_job_on_one_gpu();
    MeasureSeries sampler(cluster.jobs[0].info, "gpu01", RecordSource::sampler, sampled.from);
    UtilisationSampler sidecar(k_poll_every, 0, 5, TimeZone());
    std::vector<Record> records{end_record(start_record(1, "gpu01", k_t0, {0}), k_t0 + k_run_time)};
    for (; cluster.time <= k_t0 + k_run_time + k_poll_every; cluster.time += k_poll_every) {
        const bool is_sampled = cluster.time >= sampled.from && cluster.time <= sampled.to;
        Reading& reading = cluster.nodes[0].gpus[0].reading;
        reading = {is_sampled ? 100 : 0, 900, {}};
        if (auto day = is_sampled ? sampler.add(cluster.time, {{0, {reading}}}, {5, k_poll_every, TimeZone()})
                                  : std::nullopt) {
            records.push_back(std::move(*day));
        }
        reading.sm_activity = 7;
        reading.is_recorded = reading.has_exporters_activity =
            is_sampled && sidecar_sees_sampler(cluster.time);
        std::ranges::move(sidecar.take(cluster), std::back_inserter(records));
    }
    std::ranges::move(sidecar.finish(), std::back_inserter(records));
    records.push_back(sampler.so_far().value());
    FigureSums sums;
    const std::vector<Run> runs = merge_records(records);
    for (const Measure& measure : runs.at(0).holdings.at(0).measures) {
        sums.add(measure.figures, measure.gpu_seconds());
    }
    return sums;
}

}  // namespace

TEST_CASE("measured and idle time add up through the ledger, across gaps, midnights and repeats") {
    Chance chance(31);
    for (int round = 0; round < 20; ++round) {
        constexpr Seconds k_interval = 600;
        Cluster cluster = one_job_on_one_gpu();
        UtilisationSampler sampler(k_interval, 0, 5, TimeZone());
        std::vector<Record> written = sampler.take(cluster);
        Seconds measured = 0;
        Seconds idle = 0;
        for (int poll = chance.between(1, 400); poll > 0; --poll) {
            const Seconds step = chance.one_in(30) ? 10 * k_interval : k_interval;
            const auto reading = chance.pick<std::optional<double>>({0.0, 80.0, std::nullopt});
            cluster.time += step;
            cluster.nodes[0].gpus[0].reading.utilisation = reading;
            measured += step == k_interval && reading ? step : 0;
            idle += step == k_interval && reading == 0.0 ? step : 0;
            std::ranges::move(sampler.take(cluster), std::back_inserter(written));
        }
        std::ranges::move(sampler.take(cluster), std::back_inserter(written));
        std::ranges::move(sampler.finish(), std::back_inserter(written));
        std::vector<Record> records{end_record(start_record(1, "gpu01", k_t0, {0}), cluster.time)};
        for (const Record& record : written) {
            records.insert(records.end(), chance.one_in(3) ? 2 : 1,
                           parse_line(to_line(record)).record.value());
        }
        chance.shuffle(records);
        double got_measured = 0;
        double got_idle = 0;
        const std::vector<Run> runs = merge_records(records);
        for (const Measure& measure : runs.at(0).holdings.at(0).measures) {
            got_measured += measure.gpu_seconds();
            got_idle += measure.gpu_seconds() * measure.figures[k_idle_time].value();
        }
        REQUIRE(got_measured == Approx(static_cast<double>(measured)));
        REQUIRE(got_idle == Approx(static_cast<double>(idle)).margin(1e-6));
    }
}

TEST_CASE("an exporter's activity counts beside a sampler whose readings come late or fail at times") {
    Chance chance(33);
    for (int round = 0; round < 20; ++round) {
        const Time seen_from = k_t0 + round % 5 * k_poll_every;
        const FigureSums sums = measured_by_both(
            {k_t0, k_t0 + k_run_time}, [&](Time time) { return time >= seen_from && !chance.one_in(50); });
        REQUIRE(sums.measured_seconds() == Approx(k_run_time));
        REQUIRE(sums.measured_seconds(k_sm_activity) == Approx(k_run_time).epsilon(0.1));
        REQUIRE(sums.values()[k_sm_activity].value() == Approx(7));
    }
}

TEST_CASE("the time before a sampler starts and after it stops weighs as much as its own") {
    for (const auto& [from, to] : {std::pair(0, 2), {2, 4}, {1, 3}, {0, 1}, {3, 4}}) {
        const Window sampled{k_t0 + from * k_run_time / 4, k_t0 + to * k_run_time / 4};
        const FigureSums sums = measured_by_both(sampled, [](Time) { return true; });
        CHECK(sums.measured_seconds() == Approx(k_run_time).epsilon(0.02));
        CHECK(sums.measured_seconds(k_sm_activity) == Approx(k_run_time).epsilon(0.03));
        CHECK(sums.values()[k_utilisation].value() == Approx(25 * (to - from)).margin(1.5));
    }
}

TEST_CASE("an exporter's readings of the job before, and of the next, are not this job's") {
    Cluster cluster = one_job_on_one_gpu();
    UtilisationSampler sampler(15, 60, 5, TimeZone());
    for (; cluster.time <= k_t0 + 300; cluster.time += 15) {
        const bool is_own = cluster.time >= k_t0 + 60 && cluster.time < k_t0 + 300;
        cluster.nodes[0].gpus[0].reading = is_own ? Reading{50, 1000, {}} : Reading{100, 70000, {}};
        sampler.take(cluster);
    }
    cluster.nodes[0].gpus[0].holders.clear();
    const MeasuredGpu gpu = sampler.take(cluster).at(0).measured.at(0);
    CHECK(std::tuple(gpu.measured, gpu.figures[k_utilisation], gpu.figures[k_peak_memory]) ==
          std::tuple(225, 50, 1000));
}

TEST_CASE("an exporter's reading of a card is its jobs' only where that cannot wrong them") {
    const auto recorded = [](GpuUse use, const Reading& reading) {
        Cluster cluster = one_job_on_one_gpu();
        cluster.nodes[0].units_per_gpu = 24;
        Gpu& gpu = cluster.nodes[0].gpus[0];
        gpu.use = use;
        gpu.reading = reading;
        UtilisationSampler sampler(15, 0, 5, TimeZone());
        for (; cluster.time <= k_t0 + 45; cluster.time += 15) {
            sampler.take(cluster);
        }
        const FigureValues figures = sampler.finish().at(0).measured.at(0).figures;
        return std::tuple(is_idle(gpu, cluster.nodes[0], 5), figures[k_idle_time], figures[k_peak_memory]);
    };
    using Result = std::tuple<std::optional<bool>, std::optional<double>, std::optional<double>>;
    CHECK(recorded(GpuUse::whole, {4, 900, {}}) == Result{true, 30, 900});
    CHECK(recorded(GpuUse::whole, {5, 900, {}}) == Result{false, 0, 900});
    CHECK(recorded(GpuUse::shared, {0, 900, {}}) == Result{true, 30, {}});
    CHECK(recorded(GpuUse::shared, {4, 900, {}}) == Result{{}, {}, {}});
    CHECK(recorded(GpuUse::shared, {90, 900, {}}) == Result{false, {}, {}});
    Reading without_video{0, 900, {}};
    without_video.lacks_video = true;
    CHECK(recorded(GpuUse::whole, without_video) == Result{{}, {}, 900});
}

TEST_CASE("a network holds the addresses with its first bits") {
    Chance chance(32);
    for (int round = 0; round < 500; ++round) {
        const int a = chance.between(0, 255);
        const int b = chance.between(0, 255);
        const int bits = chance.between(0, 8);
        REQUIRE(Network::parse(fmt::format("10.0.{}.0/{}", a, 16 + bits))
                    .value()
                    .holds(fmt::format("10.0.{}.9", b)) == (a >> (8 - bits) == b >> (8 - bits)));
    }
    CHECK((!Network::parse("10.0.0.0/33") && !Network::parse("proxy") &&
           !Network::parse("::/0").value().holds("")));
}

}  // namespace gpu_report::test
