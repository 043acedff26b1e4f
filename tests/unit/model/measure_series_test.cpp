#include "reporter/model/measure_series.h"

#include <functional>

#include "reporter/diagnosis/use_over_time.h"
#include "reporter/diagnosis/verdict.h"
#include "reporter/enforcer/policy.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/model/idle_time.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// A job on one GPU, whose records go through the ledger's format.
struct SampledJob {
    std::vector<Record> records{start_record(1, "gpu01", k_t0, {0})};
    MeasureSeries series{records.front().job, "gpu01", RecordSource::sampler, k_t0};
    Time now = k_t0;

    void keep(const std::optional<Record>& record) {
        if (record) {
            records.push_back(parse_line(to_line(*record)).record.value());
        }
    }
    void read(Seconds after, double utilisation) {
        keep(series.add(now += after, {{0, {Reading{utilisation, 1000, 80000, 100}}}}, {5, 600, {}}));
    }
    Run run() {
        keep(series.so_far());
        return merge_records(records).at(0);
    }
};

}  // namespace

TEST_CASE("readings count once, whatever the gaps, midnights, checkpoints and second sources") {
    for (uint64_t seed = 0; seed < 40; ++seed) {
        Chance chance(seed);
        SampledJob job;
        Seconds measured = 0;
        Seconds idle_for = 0;
        for (int reading = 0; reading < 600; ++reading) {
            const Seconds after =
                chance.one_in(50) && reading < 599 ? chance.between(601, 9000) : chance.between(1, 600);
            const bool is_idle = !chance.one_in(20);
            job.read(after, is_idle ? 2 : 60);
            measured += after <= 600 ? after : 0;
            idle_for = is_idle && after <= 600 ? idle_for + after : 0;
            if (auto copy = chance.one_in(100) ? job.series.so_far() : std::nullopt) {
                copy->source = chance.one_in(2) ? RecordSource::sampler : RecordSource::sidecar;
                job.keep(copy);
            }
        }
        const Run run = job.run();
        double joules = 0;
        for (const Measure& measure : run.holdings.at(0).measures) {
            joules += measure.gpu_seconds() * measure.figures[k_energy].value();
        }
        CHECK(std::llround(joules / 100) == measured);
        CHECK(common_idle_time(idleness_of(run)).value_or(Window{}).length() == idle_for);
    }
}

TEST_CASE("a job that has stopped working is told since when") {
    SampledJob job;
    const VerdictContext context{
        k_t0 + 3600, {}, 5, {}, [](const Run&) { return std::vector<std::pair<std::string, int64_t>>{}; }};
    job.read(600, 90);
    CHECK_FALSE(judge_run(job.run(), context).has_enough_data);
    for (int reading = 0; reading < 5; ++reading) {
        job.read(600, 0);
    }
    CHECK(judge_run(job.run(), context).findings.at(0).text.english().starts_with("idle since 20:10: "));
    CHECK(use_over_time(job.run(), 2).utilisation.at(1) == 0);
}

TEST_CASE("the waste policy acts only on fresh readings that are known to be of the job's GPU") {
    const auto step = [](Seconds age, const std::function<void(std::vector<Record>&)>& change) {
        SampledJob sampled;
        sampled.read(600, 0);
        sampled.keep(sampled.series.so_far());
        change(sampled.records);
        Job job;
        job.info = sampled.records.front().job;
        job.state = "RUNNING";
        job.nodes = "gpu01";
        job.start = k_t0;
        job.time_used = 600 + age;
        WasteSettings rules;
        rules.warn_after = 300;
        rules.grace = 0;
        return judge_idleness(job, merge_records(sampled.records).at(0), {}, rules, sampled.now + age).step;
    };
    CHECK(step(10, [](auto&) {}) == Judgement::Step::warn);
    CHECK(step(300, [](auto&) {}) == Judgement::Step::none);
    // As the first release wrote them: a guess, a share that is judged by the whole card, and an idle time
    // that reaches back into a guess.
    CHECK(step(10, [](auto& records) { records[1].measured[0].by_position = true; }) ==
          Judgement::Step::none);
    CHECK(step(10, [](auto& records) { records[0].gpus[0].share = 0.25; }) == Judgement::Step::none);
    CHECK(step(10, [](std::vector<Record>& records) {
              Record& guess = records.emplace_back(records[1]);
              guess.id = "guess";
              guess.measured[0].by_position = true;
              records[1].start = guess.time = k_t0 + 500;
              records[1].measured[0].measured = 100;
              records[1].measured[0].figures[k_idle_time] = 100;
          }) == Judgement::Step::none);
}

}  // namespace gpu_report::test
