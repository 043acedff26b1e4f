#include "reporter/scheduler/allocation/allocation.h"

#include "reporter/scheduler/allocation/own_nodes.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("An allocation lasts until Slurm resets it, or else until the period ends") {
    const Time friday = 1'772'755'200;  // 2026-03-06
    GpuAllowance row{"test", "vision", "", "", "", 1000, 480};
    SlurmConfig config;
    const auto rate = [&](const char* reset, Seconds rest) {
        config.usage_reset = reset;
        return lasting_rate_of(row, config, {friday, friday + rest}, TimeZone());
    };
    CHECK(rate("", 10 * k_day) == 52);
    CHECK(!rate("", -k_day));
    CHECK(rate("weekly", 10 * k_day) == 260);
    CHECK(rate("monthly", -k_day) == 20);
    row.never_decays = true;
    config.usage_half_life = k_day;
    CHECK(rate("monthly", 10 * k_day) == 52);
    row.used_hours.reset();
    CHECK(!rate("", 10 * k_day));
}

TEST_CASE("A group owns the nodes of a partition that an account, a Unix group or a QOS keeps for it") {
    Cluster cluster;
    cluster.config.enforces_qos = true;
    cluster.limits.emplace().associations = {{"science", "", "", "root", {"normal"}, "", {}},
                                             {"vision", "", "", "science", {"normal", "lab"}, "", {}},
                                             {"speech", "", "", "science", {"normal"}, "", {}},
                                             {"vision", "alice", "", "", {"normal", "lab", "both"}, "", {}},
                                             {"speech", "bob", "", "", {"normal", "both"}, "", {}},
                                             {"art", "bob", "", "", {"normal"}, "", {}},
                                             {"root", "root", "", "", {"normal", "lab"}, "", {}}};
    Node& node = cluster.nodes.emplace_back();
    node.name = "gpu01";
    node.gpus.resize(1);
    const auto owners_if = [&](std::vector<std::string> Partition::*list, std::vector<std::string> names) {
        cluster.partitions.assign(1, {});
        cluster.partitions.front().nodes = "gpu01";
        cluster.partitions.front().*list = std::move(names);
        std::string owners;
        for (const std::string account : {"art", "science", "speech", "vision"}) {
            owners += find_own_nodes(cluster, {account}) ? account + " " : "";
        }
        return owners;
    };
    CHECK(owners_if(&Partition::allow_accounts, {}).empty());
    CHECK(owners_if(&Partition::allow_accounts, {"vision", "speech"}) == "science ");
    CHECK(owners_if(&Partition::allow_groups, {"Vision"}) == "science vision ");
    CHECK(owners_if(&Partition::allow_groups, {"vision", "staff"}).empty());
    CHECK(owners_if(&Partition::allow_qos, {"lab"}) == "science vision ");
    CHECK(owners_if(&Partition::allow_qos, {"both"}) == "science ");
    CHECK(owners_if(&Partition::allow_qos, {"lab", "normal"}).empty());
    CHECK(owners_if(&Partition::allow_qos, {"unheld"}).empty());
    cluster.limits.value().is_partial = true;
    CHECK(owners_if(&Partition::allow_qos, {"lab"}).empty());
    cluster.limits.value().is_partial = cluster.config.enforces_qos = false;
    CHECK(owners_if(&Partition::allow_qos, {"lab"}).empty());
}

}  // namespace gpu_report::test
