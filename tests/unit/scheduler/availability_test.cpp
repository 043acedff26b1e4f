#include <fmt/core.h>

#include "reporter/live/cluster_json.h"
#include "reporter/live/placement.h"
#include "reporter/query/scoped_cluster.h"
#include "reporter/scheduler/fit/fit.h"
#include "reporter/scheduler/fit/free.h"
#include "reporter/slurm/scontrol.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Two nodes of 32 CPUs and 4 GPUs in the partitions p and q, as alice sees them. Of two values for one of
// Slurm's keys the first counts, so each member overrides what is usual.
struct SiteText {
    std::string n1 = {};
    std::string p = {};
    std::string reservation = {};
    std::string config = {};
    std::string q = "State=DOWN";

    Cluster read() const {
        constexpr const char* k_node =
            "NodeName={} {} CPUAlloc=0 CPUTot=32 RealMemory=9000 AllocMem=0 Partitions=p,q Gres=gpu:a:4 "
            "GresUsed=gpu:a:0(IDX:N/A) State=IDLE\n";
        Warnings warnings;
        Cluster cluster;
        cluster.time = 2000;
        cluster.caller = {"alice", {"chemistry"}};
        cluster.config = parse_config(config + "\nClusterName = c\nSLURM_VERSION = 26.05.1\n");
        cluster.nodes = parse_nodes(fmt::format(k_node, "n1", n1) + fmt::format(k_node, "n2", ""), warnings);
        cluster.partitions = parse_partitions(
            fmt::format("PartitionName=p {} State=UP Nodes=n[1-2]\nPartitionName=q {} State=UP\n", p, q));
        if (!reservation.empty()) {
            cluster.reservations = parse_reservations("ReservationName=r StartTime=1000 " + reservation +
                                                      " EndTime=900000 Nodes=n1 Users=bob\n");
        }
        add_totals(cluster);
        add_blocks({}, cluster);
        return cluster;
    }
};

// It takes the next idle GPU of n1.
Job& start_on_n1(Cluster& cluster, const std::string& user, const std::string& partition, const char* cores) {
    Node& node = cluster.nodes[0];
    Job& job = cluster.jobs.emplace_back();
    job.info.user = user;
    job.info.partition = partition;
    job.state = "RUNNING";
    job.nodes = "n1";
    job.start = 1500;
    job.end = 5000;
    job.allocation.cpus = std::ssize(job.cores["n1"] = parse_indices(cores).value());
    node.cpus_allocated = std::min(node.cpus_allocated + job.allocation.cpus.value(), node.cpus);
    Gpu& gpu = *std::ranges::find(node.gpus, GpuUse::idle, &Gpu::use);
    gpu.use = GpuUse::whole;
    gpu.holders = {cluster.jobs.size() - 1};
    return job;
}

JobRequest asking(int64_t gpus, int64_t cpus = 1) {
    return read_job_request(
        {{"gpus-per-node", std::to_string(gpus)}, {"cpus-per-task", std::to_string(cpus)}});
}

FitReport find_fit(const Cluster& cluster, const JobRequest& request) {
    Scheduler scheduler(cluster);
    FitReport report = find_options(scheduler, request, cluster.caller, Choice::any_of_mine);
    if (report.options.empty()) {
        add_start(scheduler, report);
    }
    return report;
}

// "4 4", and the same after the way through a sidecar.
std::string free_counts(const Cluster& cluster) {
    const auto counts_of = [](const Cluster& one) {
        const FreeReport report = find_free(one);
        return fmt::format("{} {}", report.nodes.at(0).counts.free, report.nodes.at(1).counts.free);
    };
    CHECK(counts_of(cluster_from_json(parse_json(cluster_to_json(cluster).print()).get())) ==
          counts_of(cluster));
    return counts_of(cluster);
}

std::string fitting(const Cluster& cluster, const JobRequest& request) {
    const auto names = find_fit(cluster, request).node_names();
    const Cluster copy = cluster_from_json(parse_json(cluster_to_json(cluster).print()).get());
    CHECK(find_fit(copy, request).node_names() == names);
    return join(names, " ");
}

std::string free_caveats(const Cluster& cluster) {
    return english_of(find_free(cluster).caveats.texts());
}

std::string fit_caveats(const Cluster& cluster, const JobRequest& request = asking(1)) {
    return english_of(find_fit(cluster, request).doubts);
}

bool says(const std::string& text, std::string_view words) {
    return text.find(words) != std::string::npos;
}

constexpr const char* k_two_gpus = "NodeName=n1 CoreIDs=0-7 TRES=cpu=8,gres/gpu=2 ";

}  // namespace

TEST_CASE("a reservation leaves to each user what Slurm does") {
    const std::string part = k_two_gpus;
    const auto [reservation, free, fits_three] = GENERATE_COPY(table<std::string, std::string, std::string>(
        {{"Users=bob", "0 4", "n2"},
         {"Users=alice", "4 4", "n1 n2"},
         {"Users=-bob", "4 4", "n1 n2"},
         {"Users=-alice", "0 4", "n2"},
         {"Users=(null) Groups=chemistry Flags=MAINT", "4 4", "n1 n2"},
         {"Users=alice Flags=TIME_FLOAT", "0 4", "n2"},
         {"Users=(null) AllowedPartitions=p", "4 4", "n1 n2"},
         {"Users=alice AllowedPartitions=-p", "0 4", "n2"},
         {"Users=alice QOS=-normal", "0 4", "n2"},
         {"EndTime=1500", "4 4", "n1 n2"},
         {"NodeName=n1 CoreIDs=0-3", "4 4", "n1 n2"},
         {"NodeName=n1 CoreIDs=0-31", "0 4", "n2"},
         {"PartitionName=p Flags=PART_NODES NodeName=n1 CoreIDs=0-3", "0 4", "n2"},
         {part, "2 4", "n2"},
         {part + "Users=alice", "4 4", "n2"}}));
    CAPTURE(reservation);
    const Cluster cluster =
        SiteText{.n1 = reservation == "EndTime=1500" ? "" : "State=IDLE+RESERVED", .reservation = reservation}
            .read();
    CHECK(free_counts(cluster) == free);
    CHECK(fitting(cluster, asking(3)) == fits_three);
    CHECK((free_caveats(cluster) + fit_caveats(cluster)).empty());
}

TEST_CASE("what runs in a reservation is not taken from others twice") {
    Cluster cluster = SiteText{.reservation = k_two_gpus}.read();
    start_on_n1(cluster, "bob", "p", "0-3").reservation = "r";
    CHECK(free_counts(cluster) == "2 4");
    CHECK(fitting(cluster, asking(2, 24)) == "n1 n2");
    CHECK(fitting(cluster, asking(2, 25)) == "n2");
    CHECK(!find_free(cluster).nodes[0].index_of(cluster.nodes[0].gpus[1]));
    hide_private_reservations(cluster);
    CHECK(free_counts(cluster) == "2 4");
    CHECK(free_caveats(cluster).empty());
    hide_private_jobs(cluster);
    CHECK(free_counts(cluster) == "1 4");
    CHECK(says(free_caveats(cluster), "which GPUs reservation (private) has"));
}

TEST_CASE("a job names no type for GPUs that were reserved without one") {
    JobRequest request = asking(2);
    request.filter = {{"a"}, {}, {"n1"}};
    const Cluster cluster =
        SiteText{.p = "ReqResv=YES", .reservation = k_two_gpus + std::string("Users=alice")}.read();
    const Shape shape = find_fit(cluster, request).options.at(0).shape;
    CHECK((shape.reservation == cluster.reservations.data() && !shape.type));
}

TEST_CASE("of GPUs that are reserved on one of several nodes, none is free on any") {
    const auto [reserved, free] =
        GENERATE(table<std::string, std::string>({{"1", "3 3"}, {"3", "1 1"}, {"5", "0 0"}}));
    const Cluster cluster =
        SiteText{.reservation =
                     "Nodes=n[1-2] NodeName=n1 CoreIDs=0 NodeName=n2 CoreIDs=0 TRES=gres/gpu=" + reserved}
            .read();
    CHECK(free_counts(cluster) == free);
    CHECK(says(free_caveats(cluster), "n[1-2]: Slurm does not say which GPUs reservation r has"));
}

TEST_CASE("a reservation by account or QOS is free for those who have them") {
    Cluster cluster = SiteText{.reservation = "Users=(null) QOS=urgent Accounts=lab"}.read();
    cluster.config.has_database = true;
    cluster.limits.emplace().qos.emplace_back().name = "urgent";
    cluster.limits.value().associations = {{"lab", "alice", "", "", {"normal"}, "", {}}};
    CHECK(free_counts(cluster) == "0 4");
    cluster.limits.value().associations[0].qos.emplace_back("urgent");
    CHECK(free_counts(cluster) == "4 4");
    CHECK(find_free(cluster).nodes[0].reservation == cluster.reservations.data());
    cluster.caller = {};
    CHECK(free_counts(cluster) == "0 4");
}

TEST_CASE("a repeating reservation's window is the first that has not ended") {
    Chance chance(4);
    for (int round = 0; round < 500; ++round) {
        Reservation reservation;
        reservation.flags = {"DAILY"};
        reservation.during = {1000, 1000 + chance.between(1, 80000)};
        const Time time = chance.between(0, 900000);
        Window expected = reservation.during;
        while (expected.to <= time) {
            expected = {expected.from + k_day, expected.to + k_day};
        }
        REQUIRE(reservation.window_at(time, 0).from == expected.from);
    }
}

TEST_CASE("a node with an MCS label takes only jobs that can have it") {
    const auto [label, plugin, parameters, free] =
        GENERATE(table<std::string, std::string, std::string, std::string>(
            {{"physics", "group", "enforced,select:physics|chemistry", "0 4"},
             {"chemistry", "group", "enforced,select:physics|chemistry", "3 4"},
             {"N/A", "group", "enforced,select:physics|chemistry", "0 4"},
             {"N/A", "user", "enforced,noselect", "3 4"},
             {"alice", "user", "ondemand,ondemandselect", "3 4"},
             {"bob", "user", "(null)", "0 4"},
             {"lab", "account", "enforced,select", "0 4"},
             {"x", "label", "ondemand,select", "0 4"}}));
    CAPTURE(label, parameters);
    Cluster cluster = SiteText{.n1 = "MCS_label=" + label,
                               .config = "MCSPlugin = mcs/" + plugin + "\nMCSParameters = " + parameters}
                          .read();
    start_on_n1(cluster, "bob", "p", "0");
    CHECK(free_counts(cluster) == free);
    CHECK(fitting(cluster, asking(1)) == (free == "0 4" ? "n2" : "n1 n2"));
    hide_private_jobs(cluster);
    CHECK(free_counts(cluster) == free);
    CHECK(!says(cluster_to_json(cluster).print(), "bob"));
}

TEST_CASE("a partition's settings decide whether a job can join another") {
    // The settings of p, in which alice asks; the running job's user, partition and cores; the most CPUs
    // left.
    const auto [p, user, partition, cores, cpus] =
        GENERATE(table<std::string, std::string, std::string, const char*, int>(
            {{"Exclusive=NO", "bob", "q", "0-3", 28},
             {"Exclusive=NODE", "alice", "q", "0-3", 0},
             {"OverSubscribe=EXCLUSIVE", "bob", "q", "0-3", 0},
             {"Exclusive=USER", "bob", "q", "0-3", 0},
             {"Exclusive=USER", "alice", "q", "0-3", 28},
             {"Exclusive=TOPO", "bob", "q", "0-3", 0},
             {"ExclusiveTopo=YES", "bob", "p", "0-3", 0},
             {"OverSubscribe=FORCE:2", "bob", "p", "0-31", 32},
             {"OverSubscribe=FORCE:1", "bob", "p", "0-11", 20},
             {"OverSubscribe=FORCE:2", "bob", "q", "0-3", 0},
             {"MaxCPUsPerNode=16", "bob", "p", "0-11", 4},
             {"MaxCPUsPerNode=16", "bob", "p", "0-15", 0},
             {"MaxCPUsPerNode=16", "bob", "q", "0-11", 16},
             {"MaxCPUsPerSocket=8", "bob", "p", "0-7", 8},
             {"AllowGroups=physics", "bob", "p", "0", 0},
             {"RootOnly=YES", "bob", "p", "0", 0},
             {"ReqResv=YES", "bob", "p", "0", 0}}));
    CAPTURE(p, user, partition, cores);
    Cluster cluster = SiteText{.n1 = "Sockets=2 CoresPerSocket=16", .p = p}.read();
    start_on_n1(cluster, user, partition, cores);
    CHECK(free_counts(cluster)[0] == (cpus > 0 ? '3' : '0'));
    CHECK(says(fitting(cluster, asking(1, std::max(cpus, 1))), "n1") == (cpus > 0));
    CHECK(!says(fitting(cluster, asking(1, cpus + 1)), "n1"));
    CHECK((free_caveats(cluster) + fit_caveats(cluster, asking(1, cpus + 1))).empty());
}

TEST_CASE("each partition counts only what its own jobs can get") {
    Cluster cluster = SiteText{.p = "Exclusive=NODE", .q = ""}.read();
    start_on_n1(cluster, "bob", "q", "0");
    const FreeReport report = find_free(cluster);
    auto counts = counts_by_partition(report);
    CHECK(std::tuple(report.counts.free, counts["p"]["a"].free, counts["q"]["a"].free) ==
          std::tuple(7, 4, 7));
    JobRequest request = asking(1);
    request.filter = {{}, {"p"}, {"n1"}};
    CHECK(find_fit(cluster, request).earliest == 5000);
}

TEST_CASE("a job that takes a block needs all of it idle") {
    Cluster cluster = SiteText{.p = "Exclusive=TOPO", .config = "TopologyPlugin = topology/block"}.read();
    start_on_n1(cluster, "bob", "q", "0");
    CHECK(says(free_caveats(cluster), "n2: partition p has Exclusive=TOPO"));
    add_blocks(parse_blocks("BlockName=b BlockIndex=0 Nodes=n[1-2] BlockSize=2\n"), cluster);
    CHECK(free_counts(cluster) == "0 0");
}

TEST_CASE("private jobs that could use up a limit give a caveat") {
    Cluster cluster = SiteText{.p = "MaxCPUsPerNode=16"}.read();
    start_on_n1(cluster, "bob", "q", "0-11");
    hide_private_jobs(cluster);
    CHECK(fitting(cluster, asking(1, 8)) == "n2");
    const auto on_n1 = [](int64_t cpus) {
        JobRequest request = asking(1, cpus);
        request.filter.nodes = {"n1"};
        return request;
    };
    CHECK(says(fit_caveats(cluster, on_n1(8)), "MaxCPUsPerNode"));
    CHECK(fitting(cluster, on_n1(4)) == "n1");
}

TEST_CASE("some releases can count another partition's jobs against a limit on CPUs") {
    const std::string limit = GENERATE("MaxCPUsPerNode", "MaxCPUsPerSocket");
    const auto [release, may_count] = GENERATE(table<std::string, bool>(
        {{"24.11.0", false}, {"24.11.1", true}, {"25.05.2", true}, {"25.05.3", false}}));
    CAPTURE(limit, release);
    Cluster cluster =
        SiteText{
            .n1 = "Sockets=2 CoresPerSocket=16", .p = limit + "=8", .config = "SLURM_VERSION = " + release}
            .read();
    start_on_n1(cluster, "bob", "q", "0-7,16-23");
    JobRequest request = asking(1, 2);
    request.filter.nodes = {"n1"};
    CHECK(fitting(cluster, request) == (may_count ? "" : "n1"));
    CHECK(says(fit_caveats(cluster, request), limit) == may_count);
}

TEST_CASE("the limits of a relative QOS are in percent of its partition, or else of the cluster") {
    const bool is_partitions = GENERATE(true, false);
    Cluster cluster = SiteText{.p = is_partitions ? "QoS=part TRES=cpu=32,gres/gpu=4" : "",
                               .config = "AccountingStorageEnforce = limits"}
                          .read();
    Qos& qos = cluster.limits.emplace().qos.emplace_back();
    qos.name = "part";
    qos.is_relative = true;
    qos.limits.per_job = {{"gres/gpu", 49}};
    JobRequest request = asking(is_partitions ? 1 : 3);
    request.qos = is_partitions ? "" : "part";
    CHECK(fitting(cluster, request) == "n1 n2");
    ++request.gpus_per_node;
    CHECK(fitting(cluster, request).empty());
}

TEST_CASE("a field that is set, and that we do not judge, gives a caveat") {
    CHECK(says(free_caveats(SiteText{.n1 = "NewRule=1"}.read()), "n1: the node has NewRule,"));
    CHECK(says(free_caveats(SiteText{.p = "NewRule=x"}.read()), "n[1-2]: partition p has NewRule,"));
    CHECK(says(free_caveats(SiteText{.p = "Exclusive=RACK"}.read()), "Exclusive=RACK"));
    const Cluster drained = SiteText{.n1 = "GresDrain=gpu:1"}.read();
    CHECK(free_counts(drained) == "0 4");
    CHECK(find_free(drained).nodes[0].obstacle.english().starts_with("cannot tell: the node has GresDrain"));
    CHECK(free_counts(SiteText{.p = "NewRule=x", .q = ""}.read()) == "4 4");
    JobRequest on_n1 = asking(1);
    on_n1.filter.nodes = {"n1"};
    CHECK(says(fit_caveats(SiteText{.reservation = "Flags=NEW_FLAG"}.read(), on_n1),
               "reservation r has Flags=NEW_FLAG"));
    CHECK(says(fit_caveats(SiteText{.n1 = "RestrictedCoresPerGPU=2(0-7)"}.read(), on_n1),
               "RestrictedCoresPerGPU"));
    for (const SiteText& quiet :
         {SiteText{.n1 = "NewRule=N/A Weight=5", .p = "NewRule=NO AllocNodes=ALL"},
          SiteText{.n1 = "NewRule=1 State=DOWN"}, SiteText{.q = "NewRule=1 State=DOWN"}}) {
        CHECK((free_caveats(quiet.read()) + fit_caveats(quiet.read())).empty());
    }
}

TEST_CASE("a cloud node that boots takes jobs, and one that Slurm hides is named") {
    CHECK(free_counts(SiteText{.n1 = "State=IDLE+CLOUD+NOT_RESPONDING+POWERING_UP"}.read()) == "4 4");
    CHECK(free_counts(SiteText{.n1 = "State=DOWN+CLOUD+NOT_RESPONDING+POWERING_UP"}.read()) == "0 4");
    const auto [config, tres, hidden] = GENERATE(table<std::string, std::string, std::string>(
        {{"", "cpu=1", "n[3-4]"},
         {"AccountingStorageTRES = cpu,gres/gpu", "cpu=1,gres/gpu=9", "n[3-4]"},
         {"AccountingStorageTRES = cpu,gres/gpu", "cpu=1,gres/gpu=8", ""},
         {"PrivateData = cloud", "cpu=1", ""}}));
    Cluster cluster = SiteText{.p = "Nodes=n[1-4] TRES=" + tres,
                               .config = config + "\nSLURM_VERSION = 22.05.8\nResumeProgram = /bin/true"}
                          .read();
    add_hidden_nodes(cluster);
    CHECK(cluster.hidden_nodes == hidden);
}

}  // namespace gpu_report::test
