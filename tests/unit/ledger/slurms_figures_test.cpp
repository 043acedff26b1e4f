#include <fmt/format.h>

#include "reporter/ledger/inspect/reconciliation.h"
#include "reporter/ledger/store/down_files.h"
#include "reporter/ledger/writers/past_nodes.h"
#include "reporter/model/coverage.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

Record listed_node(const std::string& node, std::vector<GpuAmount> gpus) {
    Record record;
    record.kind = RecordKind::node;
    record.source = RecordSource::controller;
    record.time = 1000;
    record.job.cluster = "test";
    record.node = node;
    record.installed = std::move(gpus);
    return record;
}

// What the nodes had at time 150, after checking that today's list holds and that a second import adds
// nothing.
std::string past_of(const std::string& nodes, std::vector<GpuAmount> sums,
                    std::vector<SlurmEvent> of_nodes = {}) {
    std::vector<Record> site{listed_node("a1", {{"a100", 4}}), listed_node("a2", {{"a100", 4}}),
                             listed_node("cpu1", {})};
    const SlurmEvents events{{{nodes, {100, 200}, std::move(sums)}}, std::move(of_nodes), {}};
    std::ranges::move(past_node_records(events, site, "test", 2000), std::back_inserter(site));
    CHECK(past_node_records(events, site, "test", 3000).empty());
    const Site known(site);
    const auto at = [&](Time time) {
        std::string text;
        for (const Site::Installed& one : known.installed()) {
            text += one.during.overlaps(time, time)
                        ? fmt::format("{}={}:{} ", one.node, one.gpus.type, one.gpus.count)
                        : "";
        }
        return text;
    };
    CHECK(at(50) + at(500) + at(1500) == "a1=a100:4 a2=a100:4 ");
    return at(150);
}

std::string causes_of(const std::vector<Record>& ours, const std::vector<Record>& of_sacct, double sreport,
                      double reserved = 0) {
    SumReconciler sums("test", {k_t0, k_t0 + 1000});
    sums.add_job(merge_records(ours), merge_records(of_sacct));
    const std::string account = ours.front().job.account;
    const Reconciliation found = sums.finish({{{account, {sreport}}}, {{account, {reserved}}}, true});
    std::string text;
    for (const auto& [cause, seconds] : found.sums.at(0).causes) {
        text += fmt::format("{} {} ", k_sum_cause_names.at(static_cast<size_t>(cause)), seconds);
    }
    return text;
}

}  // namespace

TEST_CASE("Past nodes get only what slurmdbd's sums bear out") {
    CHECK(past_of("a[1-2],cpu1", {{"a100", 8}}) == "a1=a100:4 a2=a100:4 ");
    CHECK(past_of("a1,cpu[1-9]", {{"", 4}}) == "a1=a100:4 ");
    CHECK(past_of("a1,v[1-3]", {{"a100", 4}, {"v100", 6}}) == "a1=a100:4 v[1-3]=v100:6 ");
    CHECK(past_of("a1,v[1-3]", {{"a100", 4}, {"v100", 6}}, {{"v2", {120, 130}, {{"v100", 2}}}}) ==
          "a1=a100:4 v2=v100:2 v[1,3]=v100:4 ");
    // Their cards have been changed since.
    CHECK(past_of("a[1-2]", {{"v100", 8}}) == "a[1-2]=v100:8 ");
    CHECK(past_of("a[1-2]", {{"a100", 4}, {"v100", 2}}, {{"a2", {120, 130}, {{"v100", 2}}}}) ==
          "a1=a100:4 a2=v100:2 ");
    CHECK(past_of("a[1-2]", {{"", 6}}).empty());
    CHECK(past_of("a[1-2]", {}).empty());
}

TEST_CASE("Down time replaces what was stored of its own times, across years") {
    const TemporaryDirectory directory;
    const StateDirectory state(directory.path());
    const Time year = 1'767'225'600;
    save_down_time(
        state, "test",
        {{{year - 100, year + 100}}, {{"a", {{year - 50, year + 100}}}, {"b", {{year + 60, year + 70}}}}});
    save_down_time(state, "test", {{{year + 50, year + 200}}, {{"a", {{year + 50, year + 80}}}}});
    DownTime down = read_down_time(directory.path(), "test", {year - 1, year + 1});
    CHECK(down.known == std::vector<Window>{{year - 100, year}, {year, year + 200}});
    CHECK(down.by_node["a"] == std::vector<Window>{{year - 50, year}, {year, year + 80}});
    CHECK(down.by_node["b"].empty());
    directory.write("sync/test.down-2026.tsv", "a\tx\n*\t1767225600\t1767225800\n");
    CHECK(read_down_time(directory.path(), "test", {year, year + 1}).known.empty());
}

TEST_CASE("A difference from sreport is split into its causes") {
    const Record run = run_record(1, k_t0, k_t0 + 100, 2);
    CHECK(causes_of({run}, {run}, 200).empty());
    CHECK(causes_of({run}, {run}, 260, 50) == "idle_reservations -50 unexplained -10 ");
    CHECK(causes_of({run}, {run}, 150, 50) == "not_rolled_up 50 ");
    CHECK(causes_of({run}, {run_record(1, k_t0, -1, 2)}, 2000) == "runaway_jobs -1800 ");
    CHECK(causes_of({run}, {}, 0) == "jobs_differ 200 ");
    const std::vector shrunk{run_record(1, k_t0, k_t0 + 100, 2, "gpu[01-02]", "RESIZING"),
                             run_record(1, k_t0 + 100, k_t0 + 300, 1)};
    CHECK(causes_of(shrunk, shrunk, 500) == "resized_jobs -100 ");
}

}  // namespace gpu_report::test
