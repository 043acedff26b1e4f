#include "reporter/accounting/usage/usage.h"
#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/reports/usage/usage_view.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Its sizes are whole quarters, so that sums are the same in any order.
void add_random_job(Chance& chance, JobId id, Time start, std::vector<Record>& records) {
    const Time end = start + Seconds{60} * chance.between(0, 200);
    Record run = run_record(id, start, chance.one_in(40) ? -1 : end, chance.between(0, 8) / 4.0,
                            chance.pick<std::string>({"gpu01", "gpu[01-02]"}));
    run.job.user = chance.pick<std::string>({"alice", "bob"});
    run.slurm->suspended = chance.one_in(10) ? (end - start) / 2 : 0;
    if (chance.one_in(20)) {
        run.slurm->cpus.reset();
    }
    records.push_back(run);
    if (chance.one_in(20)) {
        records.back().slurm->state = "REQUEUED";
        records.push_back(run_record(id, end + k_hour, end + 2 * k_hour, 1));
        records.back().job = run.job;
    }
}

std::vector<Run> runs_in(History& history, const std::vector<Record>& records) {
    std::vector<JobId> ids;
    std::ranges::transform(records, std::back_inserter(ids), [](const Record& one) { return one.job.id; });
    std::vector<Run> all;
    history.read_runs(distinct(std::move(ids)),
                      [&](std::vector<Run>& runs) { all.insert(all.end(), runs.begin(), runs.end()); });
    std::ranges::stable_sort(all, {}, [](const Run& run) { return run.job.id; });
    return all;
}

std::string usage_in(History& history, const UsageRequest& request, const PriceList& prices,
                     const TimeZone& zone = {}) {
    const Site site({});
    const std::vector<Budget> budgets;
    Warnings warnings;
    const UsageReport report = find_usage(
        history, request,
        {{k_t0 + 400 * k_day}, zone, prices, budgets, [&]() -> const Site& { return site; }, nullptr},
        warnings);
    std::string csv;
    write_usage_csv(report, [&](std::string_view part) { csv += part; });
    return csv + english_of(warnings);
}

}  // namespace

TEST_CASE("every field of a record comes back from the index, but its id") {
    const std::vector<std::string> lines{
        R"({"v":1,"kind":"end","job":9,"cluster":"c","node":"n","time":50,"start":4000000000,"estimated":true,"restart":2,"array_job":7,"array_task":3,)"
        R"("id_is_of_array":true,"user":"u","uid":0,"group":"u","account":"a","partition":"p","qos":"q","name":"é\n","job_nodes":"n","gpus":[{"index":3,)"
        R"("type":"t","uuid":"GPU-1","bus_id":"b","share":0.3333333333333333},{"index":4,"share":null}],"complete":true,"slurm":{"start":1,"resized":2,)"
        R"("end":50,"seen":3,"state":"S","nodes":"n","cpus":5,"gpus":{"t":0.1},"shards":6,"time_limit":7,"suspended":8},"source":"queue"})",
        R"({"v":1,"kind":"run","job":9,"cluster":"c","time":1,"retracted":true,"het_job":1,"het_offset":0,"user":"u","slurm":{"start":0},"source":"file"})",
        R"({"v":1,"kind":"measure","job":9,"cluster":"c","node":"n","time":90,"start":0,"user":"u","measured":[{"index":1,"seconds":80,"idle":3,)"
        R"("utilisation":12.345678901234567,"peak_mib":9,"by_position":true}],"source":"sidecar"})"};
    std::vector<Record> records;
    for (const std::string& line : lines) {
        records.push_back(parse_line(line).record.value());
    }
    CHECK(records[0].gpus[0].share == 1.0 / 3);
    // More texts and times than an entry can refer back to.
    for (int i = 0; i < 60; ++i) {
        records.push_back(start_record(9, "gpu" + std::to_string(i % 40), k_t0 - i % 40, {i}));
        records.back().id.clear();
    }
    records.push_back(records[0]);
    DeviceTable devices;
    for (DeviceTable* table : {&devices, static_cast<DeviceTable*>(nullptr)}) {
        std::string entries;
        RecordEncoder(table).append_entry(records, entries);
        std::string_view rest = entries;
        const RecordEntry entry = take_entry(rest);
        std::vector<Record> decoded;
        decode_records(
            entry.job, entry.records, [&]() -> const DeviceTable& { return devices; }, decoded);
        CHECK((decoded == records && rest.empty()));
    }
    CHECK(DeviceTable(devices.bytes()).nodes_with("gpu-1") == std::vector<std::string>{"n"});

    // A short list of runs after a long one, in the same memory.
    std::vector<Run> decoded;
    for (const std::vector<Record>& some :
         {records, {run_record(9, k_t0, -1, 1)}, {records[0], records[2]}}) {
        const std::vector<Run> runs = merge_records(some);
        std::string entries;
        RecordEncoder(&devices).append_entry(runs, entries, 0);
        std::string_view rest = entries;
        decode_runs(
            9, take_entry(rest).records, [&]() -> const DeviceTable& { return devices; }, decoded);
        CHECK((!runs.empty() && decoded == runs));
    }
}

TEST_CASE("sums, moved jobs and merged files give the figures of the records themselves") {
    Chance chance(14);
    const TemporaryDirectory state;
    std::vector<Record> all;
    for (JobId round = 0; round < 12; ++round) {
        std::vector<Record> records;
        for (JobId job = 1; job <= 250; ++job) {
            // Now and then an old id comes again.
            const JobId segment = chance.one_in(200) ? round / 2 : round;
            add_random_job(chance, segment * k_segment_ids + job, k_t0 + 20 * k_day * round + k_minute * job,
                           records);
        }
        std::string lines;
        for (const Record& record : records) {
            lines += to_line(all.emplace_back(record)) + "\n";
        }
        append_to_ledger(StateDirectory(state.path()), "test", "sync", lines, current_time());
        if (!chance.one_in(4)) {
            LedgerWriter(state.path(), "sync").update_index(nullptr, !chance.one_in(3));
        }
        UsageRequest request;
        request.window = {k_t0 + k_hour * chance.between(-99, 99), k_t0 + k_day * chance.between(100, 300)};
        request.keys = {chance.pick<UsageKey>({UsageKey::user, UsageKey::state, UsageKey::month})};
        request.filter.cpu_jobs_too = chance.one_in(2);
        PriceList prices;
        if (chance.one_in(2)) {
            prices.prices = {{"*", "", "", 0, 2}, {"*", "", "", k_t0 + 20 * k_day + 2 * k_hour, 4}};
        }
        Ledger ledger(state.path(), true, {});
        Records truth(all, ledger.gaps());
        REQUIRE(usage_in(ledger, request, prices) == usage_in(truth, request, prices));
        REQUIRE(runs_in(ledger, all) == runs_in(truth, all));
    }
    LedgerWriter(state.path(), "sync").update_index(nullptr, true);
    Ledger ledger(state.path(), true, {});
    CHECK(std::ranges::count_if(ledger.manifest().segments,
                                [](const SegmentInfo& info) { return info.sums_layout.rows > 0; }) >= 10);
    CHECK(ledger.manifest().files().size() < 9);
}

TEST_CASE("shared blocks, shorter copies and skipped blocks give the answers of the records themselves") {
    Chance chance(16);
    const TemporaryDirectory state;
    std::vector<Record> all;
    std::string lines;
    for (JobId job = 1; job <= 2400; ++job) {
        const size_t first = all.size();
        const Time start = k_t0 + k_hour * job;
        const JobId id = job / 1200 * k_segment_ids + job;
        add_random_job(chance, id, start, all);
        // Those of the first segment are measured.
        if (const SlurmView view = all[first].slurm.value();
            job < 1200 && view.end > start && all.size() == first + 1) {
            all.push_back(start_record(id, "gpu01", start, {0, 1, 2, 33}));
            Record& measure = all.emplace_back(all.back());
            measure.kind = RecordKind::measure;
            measure.start = start;
            measure.time = view.end.value();
            for (const HeldGpu& gpu : std::exchange(measure.gpus, {})) {
                measure.measured.push_back({gpu.index, measure.time - start, {chance.between(0, 25) * 4, 0}});
            }
        }
        const std::string user = "user" + std::to_string(chance.between(0, chance.one_in(2) ? 1 : 80));
        const Seconds wait = chance.between(0, 99'999);
        for (Record& record : std::span(all).subspan(first)) {
            record.job.user = user;
            if (record.kind == RecordKind::run && wait % 9 > 0) {
                record.slurm->submit = record.slurm->start - wait;
            }
            lines += to_line(record) + "\n";
        }
    }
    append_to_ledger(StateDirectory(state.path()), "test", "sync", lines, current_time());
    LedgerWriter(state.path(), "sync").update_index(nullptr, true);
    Ledger ledger(state.path(), true, {});
    Records truth(all, ledger.gaps());
    const auto rows_for = [&](const RowSelection& selection) {
        size_t count = 0;
        ledger.scan(selection, [&](const RowBatch& rows) { count += rows.size(); });
        return count;
    };
    CHECK(rows_for({.measures = MeasureRows::none}) < rows_for({.measures = MeasureRows::joined}));
    CHECK(rows_for({.measures = MeasureRows::joined}) < rows_for({}));
    CHECK(rows_for({.largest_runs = {{1, RunSize::wait}}}) < rows_for({}) / 4);
    for (int round = 0; round < 40; ++round) {
        UsageRequest request;
        request.window = {k_t0 + k_hour * chance.between(-2400, 600),
                          k_t0 + k_hour * chance.between(1800, 4800)};
        request.keys = {chance.pick<UsageKey>({UsageKey::user, UsageKey::gpu, UsageKey::week})};
        for (int users = chance.between(-2, 3); users > 0; --users) {
            request.filter.users.push_back("user" +
                                           std::to_string(chance.between(0, chance.one_in(2) ? 1 : 80)));
        }
        if ((request.with_jobs = !chance.one_in(4))) {
            request.top = chance.between(1, 4);
            request.job_order =
                JobOrder::parse(chance.pick<std::string>({"gpu-hours", "cpu-hours", "wait", "+wait"}));
        }
        CAPTURE(round);
        REQUIRE(usage_in(ledger, request, {}) == usage_in(truth, request, {}));
    }
}

TEST_CASE("monthly sums give the figures of the records in every zone") {
    Chance chance(15);
    const TemporaryDirectory state;
    std::vector<Record> all;
    for (JobId job = 1; job <= 6000; ++job) {
        add_random_job(chance, job / 1000 * k_segment_ids + job, k_t0 + k_hour * job, all);
    }
    std::string lines;
    for (const Record& record : all) {
        lines += to_line(record) + "\n";
    }
    append_to_ledger(StateDirectory(state.path()), "test", "sync", lines, current_time());
    LedgerWriter(state.path(), "sync").update_index(nullptr, true);
    Ledger ledger(state.path(), true, {});
    Records truth(all, ledger.gaps());
    CHECK(std::ranges::count_if(ledger.manifest().segments,
                                [](const SegmentInfo& info) { return info.monthly_layout.rows > 0; }) >= 4);
    for (const char* rule : {"UTC0", "AAA-14", "AAA12", "AAA-5:45", "CET-1CEST,M3.5.0,M10.5.0/3", "AAA-20"}) {
        CAPTURE(rule);
        UsageRequest request;
        request.window = {k_t0 + k_hour * chance.between(-99, 999), k_t0 + k_day * chance.between(150, 300)};
        request.keys = {UsageKey::month, chance.pick<UsageKey>({UsageKey::user, UsageKey::state})};
        PriceList prices;
        prices.prices = {{"*", "", "", 0, 2}, {"*", "", "", k_t0 + k_day * chance.between(1, 200), 4}};
        const TimeZone zone = TimeZone::from_rule(rule).value();
        CHECK(usage_in(ledger, request, prices, zone) == usage_in(truth, request, prices, zone));
    }
}

}  // namespace gpu_report::test
