#include "reporter/accounting/usage/usage.h"

#include <map>
#include <set>

#include "reporter/util/zone_lookup.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

const TimeZone& oslo() {
    static const TimeZone zone = find_time_zone("Europe/Oslo").value();
    return zone;
}

UsageReport ask(const std::vector<Record>& records, const UsageRequest& request, Time now) {
    Records history(records);
    const Site site({});
    const PriceList prices;
    const std::vector<Budget> budgets;
    Warnings warnings;
    return find_usage(history, request,
                      {{now}, oslo(), prices, budgets, [&]() -> const Site& { return site; }, nullptr},
                      warnings);
}

struct Counted {
    double gpu_seconds = 0;
    double peak = 0;
    std::set<JobId> jobs;
};

// Walks the window in steps, as slowly and plainly as can be. Times are multiples of the step.
std::map<std::vector<std::string>, Counted> count_by_user_and_day(const std::vector<Record>& records,
                                                                  Window window, Seconds step) {
    std::map<std::vector<std::string>, Counted> groups;
    for (Time time = window.from; time < window.to; time += step) {
        std::map<std::string, double> held;
        for (const Record& record : records) {
            if (record.slurm->start <= time && time < record.slurm->end.value_or(k_max_time)) {
                Counted& group = groups[{record.job.user, name_of(CalendarUnit::day, time, oslo())}];
                group.gpu_seconds += record.slurm->gpus[0].count * static_cast<double>(step);
                group.peak = std::max(group.peak, held[record.job.user] += record.slurm->gpus[0].count);
                group.jobs.insert(record.job.id);
            }
        }
    }
    return groups;
}

}  // namespace

TEST_CASE("usage by user and day equals a count step by step, across a change of the clocks") {
    constexpr Seconds k_step = 30 * k_minute;
    const Time origin = parse_time("2026-03-26", 0, oslo()).value();
    Chance chance(12);
    for (int round = 0; round < 100; ++round) {
        std::vector<Record> records;
        for (JobId id = 1; id <= 15; ++id) {
            const auto user = chance.pick<std::string>({"alice", "bob"});
            Time start = origin + chance.between(0, 200) * k_step;
            for (int runs = chance.between(1, 2); runs > 0; --runs) {
                const Time end = start + chance.between(1, 70) * k_step;
                records.push_back(run_record(
                    id, start, runs == 1 && chance.one_in(8) ? -1 : end, chance.pick<double>({0.25, 1, 3, 8}),
                    chance.pick<std::string>({"gpu01", "gpu[01-02]"}), runs == 1 ? "COMPLETED" : "REQUEUED"));
                records.back().job.user = user;
                start = end + chance.between(0, 3) * k_step;
            }
        }
        UsageRequest request;
        request.window.from = origin + chance.between(0, 150) * k_step;
        request.window.to = request.window.from + chance.between(1, 200) * k_step;
        request.keys = {UsageKey::user, UsageKey::day};
        request.with_peaks = true;
        request.with_jobs = true;
        const UsageReport report = ask(records, request, origin + 400 * k_step);
        const auto expected = count_by_user_and_day(records, request.window, k_step);

        REQUIRE(report.rows.size() == expected.size());
        Counted total;
        for (const UsageGroup& row : report.rows) {
            const Counted& group = expected.at(row.values);
            REQUIRE(std::tuple(row.usage.gpu_seconds, row.usage.peak_gpus, row.usage.jobs) ==
                    std::tuple(group.gpu_seconds, group.peak, std::ssize(group.jobs)));
            total.gpu_seconds += group.gpu_seconds;
            total.jobs.insert(group.jobs.begin(), group.jobs.end());
        }
        REQUIRE(std::tuple(report.total.gpu_seconds, report.total.jobs) ==
                std::tuple(total.gpu_seconds, std::ssize(total.jobs)));
        for (const RunUsage& run : report.runs) {
            total.gpu_seconds -= run.usage.gpu_seconds;
        }
        REQUIRE(total.gpu_seconds == 0);
    }
}

TEST_CASE("combining short jobs changes no sum and no count") {
    Chance chance(14);
    for (int round = 0; round < 60; ++round) {
        std::vector<Record> records;
        Time start = k_t0;
        for (JobId id = 1; id <= 200; ++id) {
            start += chance.between(-2, 4) * k_hour;
            for (int runs = chance.one_in(8) ? 2 : 1; runs > 0; --runs) {
                const Time begin = start + (2 - runs) * 40 * k_hour;
                records.push_back(
                    run_record(id, begin, begin + chance.pick<int>({0, 1, 2, 3, 30}) * k_hour,
                               chance.between(0, 3), chance.one_in(8) ? "gpu[01-02]" : "gpu01",
                               runs == 2 ? "REQUEUED" : chance.pick<std::string>({"FAILED", "COMPLETED"})));
                records.back().job.user = id % 5 == 0 ? "bob" : "alice";
                records.back().slurm->suspended = chance.one_in(10) ? 1800 : 0;
            }
        }
        UsageRequest request;
        request.window.from = k_t0 + chance.between(0, 100) * k_hour;
        request.window.to = request.window.from + chance.between(1, 200) * k_hour;
        request.with_breakdown = chance.one_in(2);
        request.filter.users =
            request.with_breakdown ? std::vector<std::string>{"alice"} : std::vector<std::string>{};
        request.filter.cpu_jobs_too = chance.one_in(2);
        request.keys =
            request.with_breakdown
                ? std::vector{UsageKey::user}
                : std::vector{UsageKey::state,
                              chance.pick<UsageKey>({UsageKey::day, UsageKey::week, UsageKey::user})};
        const auto figures = [&](bool one_by_one) {
            request.with_peaks = one_by_one;
            const UsageReport report = ask(records, request, k_t0 + 100 * k_day);
            std::vector all{
                std::tuple(report.total.gpu_seconds, report.total.cpu_seconds, report.total.jobs)};
            for (const auto* groups : {&report.rows, &report.by_type, &report.by_day}) {
                for (const UsageGroup& group : *groups) {
                    all.emplace_back(group.usage.gpu_seconds, group.usage.cpu_seconds, group.usage.jobs);
                }
            }
            return all;
        };
        REQUIRE(figures(false) == figures(true));
    }
}

TEST_CASE("a window holds its start and not its end") {
    UsageRequest request;
    request.window = {k_t0, k_t0 + 100};
    const auto jobs = [&](Time start, Time end) {
        return ask({run_record(1, k_t0 + start, k_t0 + end, 1)}, request, k_t0 + 500).total.jobs;
    };
    CHECK(std::tuple(jobs(-10, 0), jobs(0, 0), jobs(99, 200), jobs(100, 100)) == std::tuple(0, 1, 1, 0));
}

TEST_CASE("by GPU, a job's time is shared among its indices, also past 31") {
    UsageRequest request;
    request.window = {k_t0, k_t0 + 100};
    request.keys = {UsageKey::gpu};
    const auto rows =
        ask({end_record(start_record(1, "gpu01", k_t0, {2, 10, 40}), k_t0 + 25)}, request, k_t0 + 500).rows;
    REQUIRE(rows.size() == 3);
    CHECK(rows[2].values[0] == "gpu01:40");
    for (const UsageGroup& row : rows) {
        CHECK(row.usage.gpu_seconds == 25);
        CHECK(row.capacity_share == 0.25);
        CHECK(!row.usage.cpu_seconds);
    }
}

}  // namespace gpu_report::test
