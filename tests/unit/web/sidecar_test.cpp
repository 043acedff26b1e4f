#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/writers/utilisation_sampler.h"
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
