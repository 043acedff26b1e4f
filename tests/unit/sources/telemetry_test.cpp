#include "reporter/questions/fit/request.h"
#include "reporter/sources/telemetry/dcgm.h"
#include "spank/record/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

constexpr std::string_view k_two_cards =
    "DCGM_FI_DEV_GPU_UTIL{gpu=\"0\",UUID=\"GPU-a\",pci_bus_id=\"00000000:3B:00.0\",modelName=\"a \"b\" "
    "{c}\",hpc_job=\"7\"} 10\n"
    "DCGM_FI_DEV_GPU_UTIL{gpu=\"0\",UUID=\"GPU-a\",pci_bus_id=\"00000000:3B:00.0\",hpc_job=\"8\"} 10\n"
    "DCGM_FI_DEV_GPU_UTIL{uuid=\"GPU-b\",gpu=\"6\"} 6e+01 1700000000\r\n"
    "DCGM_FI_DEV_FB_USED{uuid=\"GPU-b\",gpu=\"6\"} 9223372036854775794\n";

DcgmDevices parse_exposition(std::string_view text) {
    DcgmDevices devices;
    for (const auto line : split(text, "\n")) {
        add_line(devices, line);
    }
    return devices;
}

using Percents = std::vector<std::optional<double>>;

Percents matched(const std::vector<std::pair<std::string, std::string>>& ids) {
    Node node;
    for (const auto& [uuid, bus_id] : ids) {
        node.gpus.push_back({static_cast<int>(node.gpus.size()), "", GpuUse::idle, {}, uuid, bus_id});
    }
    match_readings(node, parse_exposition(k_two_cards));
    Percents percents;
    for (const Gpu& gpu : node.gpus) {
        CHECK(!gpu.reading.memory_used_mib);
        percents.push_back(gpu.reading.utilisation);
    }
    return percents;
}

}  // namespace

TEST_CASE("a reading follows the UUID or bus id, and position only where nothing speaks against it") {
    CHECK(matched({{"GPU-b", ""}, {"", "0000:3b:00.0"}}) == Percents{60, 10});
    CHECK(matched({{"", ""}, {"", ""}}) == Percents{10, 60});
    CHECK(matched({{"GPU-b", ""}, {"", ""}}) == Percents{60, std::nullopt});
    CHECK(matched({{"GPU-gone", ""}, {"", ""}}) == Percents(2));
    CHECK(matched({{"", ""}, {"", ""}, {"", ""}}) == Percents(3));
}

TEST_CASE("mangled metrics give no impossible reading") {
    Chance chance(13);
    for (int round = 0; round < 20000; ++round) {
        for (const auto& [key, device] : parse_exposition(chance.mangle(std::string(k_two_cards)))) {
            const double percent = device.reading().utilisation.value_or(0);
            REQUIRE((percent >= 0 && percent <= 100));
        }
    }
}

TEST_CASE("real exporters' pages are read", "[public]") {
    const auto t4 = public_data("gpu/dcgm-t4.prom");
    const auto mig = public_data("gpu/dcgm-a100-mig.prom");
    if (!t4 || !mig) {
        return;
    }
    const DcgmDevices cards = parse_exposition(*t4);
    REQUIRE(cards.size() == 2);
    CHECK(cards.begin()->second.reading().memory_total_mib.value() == Approx(15000).margin(400));
    const DcgmDevices instances = parse_exposition(*mig);
    CHECK(instances.size() > 2);
    for (const auto& [key, device] : instances) {
        CHECK((!device.profile.empty() && device.reading().utilisation));
    }
}

TEST_CASE("constraints are read from left to right, as Slurm does") {
    CHECK(Constraint("a&b").allows({"b", "a"}));
    CHECK(!Constraint("a|b&c").allows({"a"}));
    CHECK(Constraint("a|(b&c)").allows({"a"}));
    for (const char* bad : {"", "a&", "(a", "a)", "a*2", "[a|b]"}) {
        CHECK_THROWS(Constraint(bad));
    }
}

}  // namespace gpu_report::test
