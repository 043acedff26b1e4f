#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "reporter/gpu/exporters/series.h"
#include "reporter/gpu/nvidia/dcgm.h"
#include "reporter/scheduler/request/job_request.h"
#include "reporter/slurm/node_gpus.h"
#include "spank/base/text.h"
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
        read_series(line, [&](auto metric, const auto& labels, auto value) {
            add_sample(devices, metric, labels, value);
        });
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

// Each card is a list of MIG profiles, which is empty if it is whole. The nth device is n% busy.
std::string page_of(const std::vector<std::vector<std::string>>& cards) {
    std::string page;
    int number = 0;
    for (size_t card = 0; card < cards.size(); ++card) {
        const std::string labels = fmt::format(R"(gpu="{0}",UUID="GPU-{0}",modelName="NVIDIA A100")", card);
        page += fmt::format("DCGM_FI_DEV_GPU_UTIL{{{}}} {}\n", labels, cards[card].empty() ? ++number : 0);
        for (const std::string& profile : cards[card]) {
            ++number;
            const std::string own =
                fmt::format(R"({{{},GPU_I_PROFILE="{}",GPU_I_ID="{}"}})", labels, profile, number + 7);
            page += fmt::format("DCGM_FI_DEV_GPU_UTIL{0} 0\nDCGM_FI_PROF_GR_ENGINE_UTIL_RATIO{0} {1}\n", own,
                                number / 100.0);
        }
    }
    return page;
}

// The readings of a node as scontrol describes it, with ? for none.
std::string readings_of(const std::string& page, std::string_view gres, std::string_view used = "gpu:0",
                        const std::vector<std::string>& uuids = {}) {
    Node node;
    REQUIRE(read_node_gpus(gres, used, node));
    for (size_t i = 0; i < uuids.size(); ++i) {
        node.gpus.at(i).uuid = uuids[i];
    }
    match_readings(node, parse_exposition(page));
    std::string text;
    for (const Gpu& gpu : node.gpus) {
        text += gpu.reading.utilisation ? fmt::format("{:g}", *gpu.reading.utilisation) : "?";
    }
    return text;
}

}  // namespace

TEST_CASE("the names and units of dcgm-exporter 4.9 give the same readings") {
    const DcgmDevices devices = parse_exposition(R"(
DCGM_FI_DEV_GPU_UTIL_RATIO{gpu="0"} 0.29
DCGM_FI_DEV_FB_USED_BYTES{gpu="0"} 3.145728e+10
DCGM_FI_DEV_FB_CAPACITY_BYTES{gpu="0"} 42949672960
DCGM_FI_DEV_GPU_UTIL_RATIO{gpu="1"} 140737488355330
DCGM_FI_DEV_FB_USED_BYTES{gpu="1"} 9223372036854775794
DCGM_FI_DEV_GPU_UTIL{gpu="2",GPU_I_ID="1"} 0)");
    const Reading reading = devices.at({0, -1}).reading();
    CHECK(Percents{reading.utilisation, reading.memory_used_mib, reading.memory_total_mib} ==
          Percents{29, 30000, 40960});
    const Reading blank = devices.at({1, -1}).reading();
    CHECK((!blank.utilisation && !blank.memory_used_mib));
    CHECK(!devices.at({2, 1}).reading().utilisation);
}

TEST_CASE("encoding and decoding are work") {
    for (const std::string series :
         {"DEV_ENC_UTIL{gpu=\"0\"} 40", "DEV_DEC_UTIL{gpu=\"0\"} 40", "DEV_ENC_UTIL_RATIO{gpu=\"0\"} 0.4",
          "DEV_DEC_UTIL_RATIO{gpu=\"0\"} 0.4", "PROF_NVJPG7_ACTIVE{gpu=\"0\"} 0.4",
          "PROF_NVDEC_UTIL_3_RATIO{gpu=\"0\"} 0.4"}) {
        const std::string page = "DCGM_FI_" + series + "\nDCGM_FI_DEV_DEC_UTIL{gpu=\"0\"} 1\n";
        CHECK(readings_of(page + "DCGM_FI_DEV_GPU_UTIL{gpu=\"0\"} 0", "gpu:1") == "40");
        CHECK(readings_of(page + "DCGM_FI_DEV_GPU_UTIL{gpu=\"0\"} 70", "gpu:1") == "70");
        CHECK(readings_of(page, "gpu:1") == "?");
    }
    const std::string instance = page_of({{"7g.40gb"}});
    CHECK(parse_exposition(instance).at({0, 8}).reading().lacks_video);
    const Reading decoding =
        parse_exposition(instance + R"(DCGM_FI_PROF_NVDEC0_ACTIVE{gpu="0",GPU_I_ID="8"} 0.3)")
            .at({0, 8})
            .reading();
    CHECK((decoding.utilisation == 30 && !decoding.lacks_video));
}

TEST_CASE("a MIG instance is read only if its card and its profile leave no other") {
    const std::vector<std::string> card{"4g.20gb", "3g.20gb"};
    CHECK(readings_of(page_of({card}), "gpu:3g.20gb:1,gpu:A100_4G.19GB:1") == "21");
    CHECK(readings_of(page_of({card}), "gpu:small:1,gpu:big:1") == "??");
    CHECK(readings_of(page_of({card}), "gpu:2") == "??");
    CHECK(readings_of(page_of({{"3g.20gb", "3g.20gb"}}), "gpu:3g.20gb:2", "gpu:0", {"GPU-0", "GPU-0"}) ==
          "??");
    const std::string gres = "gpu:4g.20gb:3,gpu:3g.20gb:3";
    CHECK(readings_of(page_of({card, card, card}), gres) == "??????");
    CHECK(readings_of(page_of({card, card, card}), gres, "gpu:0",
                      {"GPU-2", "GPU-0", "GPU-1", "GPU-2", "GPU-0", "GPU-1"}) == "513624");
    CHECK(readings_of(page_of({{"3g.20gb", "3g.20gb"}, {}}), "gpu:a100:1,gpu:3g.20gb:2") == "3??");
    CHECK(readings_of(page_of({{"7g.40gb"}, {}}), "gpu:a100:1,gpu:slice:1") == "21");
}

TEST_CASE("a card's own series say nothing of its instances") {
    CHECK(readings_of(page_of({{}}), "gpu:2", "gpu:0", {"GPU-0", "GPU-0"}) == "??");
    CHECK(readings_of(page_of({{}}), "gpu:3g.20gb:1") == "?");
    CHECK(readings_of(page_of({{}}), "gpu:t1000_4g:1") == "1");
}

TEST_CASE("on any mix of cards and instances, a reading is the GPU's own or is missing") {
    struct Device {
        std::string profile;
        size_t card;
        double percent;
    };
    const std::vector<std::vector<std::string>> splits{{},
                                                       {},
                                                       {"7g.40gb"},
                                                       {"3g.20gb", "3g.20gb"},
                                                       {"4g.20gb", "2g.10gb", "1g.5gb"},
                                                       {"2g.10gb", "1g.5gb", "1g.5gb"}};
    std::mt19937 random(12);
    for (int round = 0; round < 3000; ++round) {
        std::vector<std::vector<std::string>> cards(1 + random() % 4);
        std::vector<Device> devices;
        for (size_t card = 0; card < cards.size(); ++card) {
            cards[card] = splits[random() % splits.size()];
            for (const std::string& profile :
                 cards[card].empty() ? std::vector<std::string>{""} : cards[card]) {
                devices.push_back({profile, card, static_cast<double>(devices.size() + 1)});
            }
        }
        // No types, the profiles' names, the site's own for each profile, or one for all instances.
        const auto naming = random() % 4;
        const auto type_of = [&](const Device& device) -> std::string {
            return naming == 0              ? ""
                   : device.profile.empty() ? "a100"
                   : naming == 1            ? device.profile
                   : naming == 2            ? "size" + device.profile.substr(0, 1)
                                            : "slice";
        };
        std::ranges::shuffle(devices, random);
        const bool has_uuids = random() % 2 == 0;
        Node node;
        std::vector<std::string> types;
        for (const Device& device : devices) {
            Gpu& gpu = node.gpus.emplace_back();
            gpu.index = static_cast<int>(types.size());
            gpu.type = types.emplace_back(type_of(device));
            gpu.uuid = has_uuids ? fmt::format("GPU-{}", device.card) : "";
        }
        match_readings(node, parse_exposition(page_of(cards)));
        INFO(fmt::format("cards {}, types {}, UUIDs {}", cards, types, has_uuids));
        for (size_t i = 0; i < devices.size(); ++i) {
            const auto& percent = node.gpus[i].reading.utilisation;
            REQUIRE(percent.value_or(devices[i].percent) == devices[i].percent);
            REQUIRE((percent || !has_uuids || !devices[i].profile.empty()));
        }
    }
}

TEST_CASE("a reading follows the UUID or bus id, and never the position") {
    CHECK(matched({{"GPU-b", ""}, {"", "0000:3b:00.0"}}) == Percents{60, 10});
    CHECK(matched({{"", ""}, {"", ""}}) == Percents(2));
    CHECK(matched({{"GPU-b", ""}, {"", ""}}) == Percents{60, 10});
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
    for (const char* bad : {"", "a&", "(a", "a)", "a*x", "[a|b"}) {
        CHECK_THROWS(Constraint(bad));
    }
}

}  // namespace gpu_report::test
