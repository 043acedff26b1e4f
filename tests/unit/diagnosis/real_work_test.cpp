#include <functional>
#include <numeric>

#include "reporter/diagnosis/use_over_time.h"
#include "reporter/diagnosis/verdict.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/model/idle_time.h"
#include "reporter/model/measure_series.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// In percent, but for the watts, of a limit of 700.
struct Phase {
    double busy;
    double sm;
    double tensor;
    double memory;
    double watts;
    double noise = 0.08;
    bool is_hot = false;
};

constexpr Phase k_training{99, 80, 50, 40, 620};
constexpr Phase k_waiting{100, 14, 0, 0.2, 130, 0.02};  // in a collective
constexpr Phase k_resting{0, 0, 0, 0, 110, 0.02};
constexpr Phase k_evaluating{96, 35, 12, 25, 330};
// Few SMs and a steady power, but much memory.
constexpr Phase k_generating{98, 16, 3, 45, 260, 0.02};
constexpr Phase k_tiny_kernels{97, 4, 0, 1, 125};

enum class Tells { all, memory_and_power, power };

// What a GPU does at a second of the job.
using Pattern = std::function<Phase(int gpu, Seconds at)>;

class WorkingJob {
public:
    WorkingJob(const Pattern& pattern, Seconds length, Tells tells, int gpus = 4, uint64_t seed = 1)
        : m_end(k_t0 + length) {
        std::vector<int> indices(static_cast<size_t>(gpus));
        std::iota(indices.begin(), indices.end(), 0);
        m_records.push_back(start_record(1, "gpu01", k_t0, indices));
        MeasureSeries series(m_records.front().job, "gpu01", RecordSource::sampler, k_t0);
        Chance chance(seed);
        for (Seconds at = 10; at <= length; at += 10) {
            MeasureSeries::Readings readings;
            for (const int gpu : indices) {
                readings[gpu].own = reading_of(pattern(gpu, at), tells, chance);
            }
            keep(series.add(k_t0 + at, readings, {5, 60, {}}));
        }
        keep(series.so_far());
    }

    // A job with no state still runs.
    Run run(const std::string& state) const {
        std::vector<Record> records = m_records;
        if (!state.empty()) {
            records.push_back(end_record(records.front(), m_end));
        }
        Run run = merge_records(records).at(0);
        run.state = state;
        return run;
    }
    std::map<std::string, std::string> findings(const std::string& state = "") const {
        std::map<std::string, std::string> found;
        for (const auto& [kind, text] : judge_run(run(state), {m_end, {}, 5, {}, {}}).findings) {
            found[kind] = text.english();
        }
        return found;
    }
    std::string kinds(const std::string& state = "") const {
        std::string text;
        for (const auto& [kind, words] : findings(state)) {
            text += kind == "idle" || kind == "low_utilisation" || kind == "unused_gpus" ? "" : kind + " ";
        }
        return text;
    }
    size_t longest_line() const { return m_longest_line; }

private:
    static Reading reading_of(const Phase& phase, Tells tells, Chance& chance) {
        const auto noisy = [&](double value) {
            return value * (1 + phase.noise * chance.between(-100, 100) / 100);
        };
        Reading reading{phase.busy, 70000, 80000, noisy(phase.watts), 60, phase.is_hot};
        reading.is_hot = phase.is_hot;
        reading.is_power_capped = phase.watts > 600 && chance.one_in(3);
        reading.power_limit_watts = 700;
        if (tells != Tells::power) {
            reading.memory_busy = noisy(phase.memory);
        }
        if (tells == Tells::all) {
            reading.sm_activity = noisy(phase.sm);
            reading.tensor_activity = noisy(phase.tensor);
            reading.memory_activity = noisy(phase.memory);
        }
        return reading;
    }
    void keep(const std::optional<Record>& record) {
        if (record) {
            const std::string line = to_line(*record);
            m_longest_line = std::max(m_longest_line, line.size());
            m_records.push_back(parse_line(line).record.value());
            CHECK(m_records.back() == *record);
        }
    }

    Time m_end;
    std::vector<Record> m_records;
    size_t m_longest_line = 0;
};

Pattern hangs_at(Seconds time, Phase first_gpu = k_waiting) {
    return [=](int gpu, Seconds at) { return at <= time ? k_training : gpu == 0 ? first_gpu : k_waiting; };
}

}  // namespace

TEST_CASE("a job that hangs in a collective has stalled, whatever its cards tell") {
    const Tells tells = GENERATE(Tells::all, Tells::memory_and_power, Tells::power);
    // It passes midnight at 4 hours.
    const WorkingJob job(hangs_at(3 * k_hour + 50 * k_minute), 4 * k_hour + 30 * k_minute, tells);
    CHECK(job.kinds() == "stalled ");
    CHECK(job.kinds("TIMEOUT") == "stalled ");
    CHECK(job.kinds("COMPLETED").empty());
    CHECK_THAT(job.findings()["stalled"],
               Catch::Matchers::Matches("probably stalled since .*23:50, .*for 40min, 4 of its 4 GPUs looked "
                                        "busy, but drew a flat 130 W against 6[12]. W.*"));
    CHECK(!common_idle_time(idleness_of(job.run(""))));

    CHECK(WorkingJob(hangs_at(k_hour, k_resting), 2 * k_hour, tells).kinds() == "stalled ");
    // NCCL's watchdog ends it after ten minutes, and it takes a moment to die.
    const WorkingJob killed(
        [](int gpu, Seconds at) { return at > 70 * k_minute ? k_resting : hangs_at(k_hour)(gpu, at); },
        70 * k_minute + 30, tells);
    CHECK(killed.kinds("FAILED") == "stalled ");
}

TEST_CASE("checkpoints, evaluation, pipelines and inference get no finding, at any moment") {
    const std::map<std::string, Pattern> patterns{
        {"checkpoints",
         [](int gpu, Seconds at) {
             return at % k_hour < 45 * k_minute ? k_training : gpu == 0 ? k_resting : k_waiting;
         }},
        {"evaluation",
         [](int, Seconds at) { return at % k_hour < 30 * k_minute ? k_training : k_evaluating; }},
        {"evaluation at the end",
         [](int, Seconds at) { return at < 30 * k_minute ? k_training : k_generating; }},
        {"evaluation on one rank",
         [](int gpu, Seconds at) {
             return at % k_hour < 45 * k_minute ? k_training : gpu == 0 ? k_evaluating : k_waiting;
         }},
        {"unequal stages",
         [](int gpu, Seconds) {
             const double part = std::array{0.5, 1.0, 0.8, 0.65}.at(static_cast<size_t>(gpu));
             return Phase{100, 80 * part, 50 * part, 40 * part, 130 + 490 * part};
         }},
        {"a heavy last stage", [](int gpu, Seconds) { return gpu == 3 ? k_training : k_evaluating; }},
        {"stages in turn", [](int gpu, Seconds at) { return at / 60 % 4 == gpu ? k_training : k_waiting; }},
        {"a rank that joins late",
         [](int gpu, Seconds at) { return gpu == 0 && at < 15 * k_minute ? k_resting : k_training; }},
        {"requests that stop",
         [](int, Seconds at) { return at < k_hour && at % 300 < 200 ? k_evaluating : k_resting; }},
        {"rare requests", [](int, Seconds at) { return at % 600 < 30 ? k_generating : k_resting; }}};
    for (uint64_t seed = 0; seed < 9; ++seed) {
        for (const auto& [name, pattern] : patterns) {
            const Seconds length = Chance(seed).between(30 * k_minute, 2 * k_hour);
            CAPTURE(name, seed, length);
            CHECK(WorkingJob(pattern, length, static_cast<Tells>(seed % 3), 4, seed).kinds().empty());
        }
    }
}

TEST_CASE("a pause is no stall while the job has come back from one half as long") {
    const Pattern pattern = [](int, Seconds at) {
        return at % (2 * k_hour) < 90 * k_minute && at < 4 * k_hour ? k_training : k_waiting;
    };
    CHECK(WorkingJob(pattern, 4 * k_hour + 20 * k_minute, Tells::all).kinds().empty());
    CHECK(WorkingJob(pattern, 4 * k_hour + 40 * k_minute, Tells::all).kinds() == "stalled ");
}

TEST_CASE("one GPU that differs from its like peers is a straggler") {
    const int gpus = GENERATE(3, 4, 8);
    const WorkingJob starved(
        [](int gpu, Seconds) {
            return gpu == 2 ? Phase{45, 35, 20, 18, 330} : k_training;
        },
        k_hour, Tells::power, gpus);
    CHECK(starved.findings()["straggler"] ==
          "gpu01:2 is probably a straggler: its utilisation was 45% throughout, against 99% on the other " +
              std::to_string(gpus - 1) + " GPUs");
    const WorkingJob hot(
        [](int gpu, Seconds) { return gpu == 1 ? Phase{100, 90, 50, 20, 400, 0.05, true} : k_evaluating; },
        k_hour, Tells::all, gpus);
    CHECK(hot.kinds() == "straggler throttled ");
    CHECK(hot.findings()["throttled"] ==
          "gpu01:1 was throttled for 100% of the time (1h), for heat; tell the admins");
}

TEST_CASE("a card that looks busy with tiny kernels is in light use") {
    const auto job_of = [](Phase phase, Tells tells) {
        return WorkingJob([=](int, Seconds) { return phase; }, k_hour, tells, 1);
    };
    CHECK(job_of(k_tiny_kernels, Tells::all)
              .findings()["light_use"]
              .starts_with("it looked 97% busy, but only 4% of the SMs"));
    CHECK(
        job_of(k_tiny_kernels, Tells::power).findings()["light_use"].starts_with("it probably used little"));
    CHECK(job_of(k_generating, Tells::all).kinds().empty());
    CHECK(job_of(k_training, Tells::all).kinds().empty());
}

TEST_CASE("each GPU has its curves, and a day of them stays within 4 kB") {
    const int gpus = GENERATE(1, 8, 16);
    const Seconds length = GENERATE(4 * k_hour, 28 * k_hour);
    const WorkingJob job(
        [&](int gpu, Seconds at) { return gpu == 0 && at > length / 2 ? k_resting : k_training; }, length,
        Tells::all, gpus);
    CHECK(job.longest_line() < 4000);
    const UseOverTime use = use_over_time(job.run("COMPLETED"), 4);
    REQUIRE(std::ssize(use.gpus) == gpus);
    const StepValues& first = use.gpus.at({"gpu01", 0}).front();
    CHECK((first.at(0) == 100 && first.at(3) < 2));
    CHECK((gpus == 1 || use.gpus.at({"gpu01", gpus - 1}).front().at(3) == 100));
    CHECK((gpus > 8 || std::abs(use.gpus.at({"gpu01", 0}).at(1).at(0).value() - k_training.sm) < 3));
}

}  // namespace gpu_report::test
