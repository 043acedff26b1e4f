#include "reporter/scheduler/fit/free.h"
#include "reporter/slurm/job_detail.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/slurm/squeue.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

std::string node_line(std::string_view name, std::string_view gres, std::string_view used,
                      std::string_view state, std::string_view more = "") {
    return join({"NodeName=" + std::string(name), std::string(more),
                 "CPUAlloc=1 CPUTot=8 RealMemory=1000 AllocMem=0 Partitions=p", "Gres=" + std::string(gres),
                 "GresUsed=" + std::string(used), "State=" + std::string(state) + "\n"},
                " ");
}

Cluster cluster_of(const std::string& text) {
    Warnings warnings;
    Cluster cluster;
    cluster.caller.user = "alice";
    cluster.config.allocates_memory = true;
    cluster.nodes = parse_nodes(text, warnings);
    cluster.partitions = parse_partitions("PartitionName=p State=UP\n");
    CHECK(warnings.empty());
    return cluster;
}

// For each GPU: its index or ?, and - for free, * for used or x for unavailable.
std::string drawn(const std::string& text) {
    const Cluster cluster = cluster_of(text);
    const FreeReport report = find_free(cluster);
    std::vector<std::string> cells;
    for (const auto& [gpu, status] : report.nodes.at(0).gpus) {
        cells.push_back((gpu->index ? std::to_string(*gpu->index) : "?") + gpu->type +
                        "-*x"[static_cast<size_t>(status)]);
    }
    return join(cells, " ");
}

}  // namespace

TEST_CASE("Gres and GresUsed give each GPU's status, and no more than they say") {
    const auto [gres, used, expected] = GENERATE(table<std::string, std::string, std::string>(
        {{"gpu:4(S:0-1)", "gpu:(null):3(IDX:0-1,3)", "0* 1* 2- 3*"},
         {"gpu:a:2,gpu:b:2", "gpu:a:0(IDX:N/A),gpu:b:1(IDX:3)", "?a- ?a- ?b- 3b*"},
         {"gpu:a:1,gpu:b:2", "gpu:b:1(IDX:0),gpu:a:0(IDX:N/A)", "0b* ?b- ?a-"},
         {"gpu:a:2,gpu:b:2", "gpu:a:0(IDX:N/A),gpu:b:1(IDX:1)", "?a- 1b* ?a- ?b-"},
         {"gpu:3g.20gb:1,gpu:1g.5gb:2", "gpu:3g.20gb:0(IDX:N/A),gpu:1g.5gb:1(IDX:1)",
          "?3g.20gb- 11g.5gb* ?1g.5gb-"},
         {"tmp:844G,gpu:2,nsight:no_consume:1", "tmp:0,gpu:0,nsight:0", "0- 1-"},
         {"gpu:a:2", "gpu:2", "0a* 1a*"},
         {"gpu:a:3", "gpu:a:1", "?a* ?a- ?a-"},
         {"gpu:a:2", "gpu:b:1(IDX:1)", "0a- 1a*"},
         {"gpu:a:4", "gpu:a:3(IDX:0,2)", "?a* ?a* ?a* ?a-"},
         {"gpu:a:4,shard:16", "gpu:a:0(IDX:N/A),shard:a:1(IDX:0),mps:0", "0a* 1a- 2a- 3a-"},
         {"gpu:a:4,shard:16", "gpu:a:0(IDX:N/A),shard:1", "?a* ?a- ?a- ?a-"},
         {"gpu:a:4,shard:16", "gpu:a:1(IDX:3),shard:2", "?a* ?ax ?a- 3a*"},
         {"gpu:a:2,shard:8", "gpu:a:0(IDX:N/A),shard:a:1(0/4,1/4)", "0a- 1a*"},
         {"gpu:2,shard:8", "gpu:(null):0(IDX:N/A),shard:(null):0(0/4,0/4)", "0- 1-"},
         {"gpu:2", "gpu:a:b:c:1", "0x 1x"}}));
    CAPTURE(gres, used);
    CHECK(drawn(node_line("n", gres, used, "MIXED")) == expected);
}

TEST_CASE("only a state in which a job can start leaves GPUs free") {
    for (const char* state :
         {"IDLE", "mixed", "IDLE+CLOUD+POWERED_DOWN", "MIXED+DYNAMIC_NORM", "idle~", "idle#", "IDLE+POWER"}) {
        CAPTURE(state);
        CHECK(drawn(node_line("n", "gpu:1", "gpu:0", state)) == "0-");
    }
    for (const char* state : {"DOWN",
                              "UNKNOWN",
                              "ERROR",
                              "FUTURE",
                              "ALLOCATED",
                              "IDLE+DRAIN",
                              "MIXED+FAIL",
                              "IDLE+NOT_RESPONDING",
                              "IDLE+INVALID_REG",
                              "IDLE+POWERING_DOWN",
                              "MIXED+REBOOT_REQUESTED",
                              "IDLE+REBOOT_ISSUED",
                              "IDLE+BLOCKED",
                              "IDLE+EXTERNAL",
                              "MIXED+PLANNED",
                              "MIXED+RESERVED",
                              "IDLE+MAINTENANCE",
                              "IDLE+COMPLETING",
                              "IDLE*+DRAIN",
                              "idle*",
                              "idle%",
                              "idle$",
                              "mixed@",
                              "mixed^",
                              "mixed-",
                              "mixed+",
                              "drained",
                              "draining",
                              "failing",
                              "maint",
                              "inval",
                              "IDLE+NEW_FLAG",
                              ""}) {
        CAPTURE(state);
        CHECK(drawn(node_line("n", "gpu:1", "gpu:0", state)) == "0x");
    }
}

TEST_CASE("what is set aside for the system or for one user is not left for a job") {
    CHECK(drawn(node_line("n", "gpu:1", "gpu:0", "MIXED", "CPUEfctv=1")) == "0x");
    CHECK(drawn(node_line("n", "gpu:1", "gpu:0", "MIXED", "MemSpecLimit=100 AllocMem=900")) == "0x");
    CHECK(drawn(node_line("n", "gpu:1", "gpu:0", "MIXED", "Owner=bob(1001)")) == "0x");
    CHECK(drawn(node_line("n", "gpu:1", "gpu:0", "MIXED", "Owner=alice(1000) CfgTRES=cpu=192,mem=800G")) ==
          "0-");
}

TEST_CASE("other sites' nodes give the reference figures", "[public]") {
    const auto osc = public_data("sinfo-osc-gres.txt");
    const auto meta = public_data("sinfo-meta-gres.txt");
    const auto mila = public_data("scontrol-node-mila.txt");
    if (!osc || !meta || !mila) {
        return;
    }
    std::map<std::string_view, std::string> lines;
    for (const auto line : split(trim(*osc), "\n")) {
        const auto words = split_words(line);
        lines[words.at(0)] = node_line(words[0], words.at(1), words.at(2), words.at(3));
    }
    std::string text;
    for (const auto& [name, line] : lines) {
        text += line;
    }
    const Cluster cluster = cluster_of(text);
    const GpuCounts counts = find_free(cluster).counts;
    CHECK(cluster.nodes.size() == 296);
    CHECK(std::tuple(counts.total(), counts.used, counts.free, counts.unavailable) ==
          std::tuple(664, 627, 28, 9));

    for (const auto line : split(trim(*meta), "\n")) {
        const auto fields = split(line, "|");
        const std::string cells =
            drawn(node_line("n", trim(fields.at(1)), trim(fields.at(2)), trim(fields.at(5))));
        CHECK(std::ranges::count(cells, '*') == parse_number<int>(trim(fields[2]).substr(11, 1)));
        CHECK((cells.find('-') != std::string::npos) == (trim(fields[5]) == "idle"));
    }
    const Cluster old_release = cluster_of(*mila);
    CHECK(find_free(old_release).counts.used == 16);
}

TEST_CASE("other sites' jobs give their allocations, not their requests", "[public]") {
    const auto queue = public_data("squeue-meta.txt");
    const auto multinode = public_data("scontrol-job-meta-multinode.txt");
    const auto pending = public_data("scontrol-job-fox-oneline.txt");
    if (!queue || !multinode || !pending) {
        return;
    }
    const auto rows = split(*queue, "\n");
    CHECK(parse_tres(split(rows.at(0), "|#").at(28)).value().gpus.at(0).count == 2);
    CHECK(parse_tres(split(rows.at(2), "|#").at(28)).value().gpus.at(0).count == 256);
    const JobDetail detail = parse_job_detail(*multinode);
    CHECK(detail.total == "gpu:ampere:64");
    CHECK(detail.gres_by_node.size() == 8);
    CHECK(detail.gres_by_node.at("node1890") == "gpu:ampere:8(IDX:0-7)");
    CHECK(parse_job_detail(*pending).gres_by_node.empty());
}

TEST_CASE("no job name changes another field of squeue's") {
    Chance chance(8);
    const std::string token = "~abc~";
    const auto format =
        split_list(jobs_request(JobQuery::accounting, token).arguments.back().substr(9)).size();
    for (int round = 0; round < 200; ++round) {
        const std::string name = chance.text("a|#\n 1~", 40);
        std::string row = join(
            {"12", "10", "2", "N/A", "N/A", "RUNNING", "alice", "gpu01", "5", "6", "7", "cpu=1", name, ""},
            token);
        for (size_t field = 13; field < format; ++field) {
            row += "N/A" + token;
        }
        row += "\n";
        const auto jobs = parse_jobs(row + row, JobQuery::accounting, token, "c");
        REQUIRE(jobs.size() == 2);
        REQUIRE(std::tuple(jobs[1].info.id, jobs[1].info.user, jobs[1].info.name,
                           jobs[1].info.array.value().position) == std::tuple(12U, "alice", name, 2U));
    }
    CHECK_THROWS_AS(parse_jobs("JOBID USER\n", JobQuery::holders, token, "c"), SourceError);
}

}  // namespace gpu_report::test
