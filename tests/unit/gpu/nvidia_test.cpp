#include <fmt/format.h>

#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "reporter/gpu/makes.h"
#include "reporter/gpu/nvidia/nvidia.h"
#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/xid.h"
#include "reporter/util/http_client.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("nvidia-smi's rows read back among messages, whatever the last field holds") {
    Chance chance(21);
    for (int round = 0; round < 300; ++round) {
        const std::string name = "x" + chance.text("a, ;'/", 10) + "y";
        const int pid = chance.between(1, 99999);
        const auto rows = parse_smi_rows(fmt::format("Warning: a, b, c\nGPU-1, {}, {}\r\n\n", pid, name),
                                         "gpu_uuid,pid,process_name");
        REQUIRE(rows.size() == 1);
        REQUIRE(std::tuple(rows[0].gpu().uuid, rows[0].number("pid"), rows[0].text("process_name")) ==
                std::tuple("GPU-1", pid, name));
    }
}

TEST_CASE("no value is neither a number nor a fault") {
    for (const std::string value : {"[N/A]", "N/A", "[Not Supported]", "[Insufficient Permissions]"}) {
        const SmiRow row = parse_smi_rows("0, " + value, "index,x").at(0);
        CHECK((!row.number("x") && row.error().empty() && !row.says_yes("x")));
    }
    CHECK(parse_smi_rows("0, [Unknown Error]", "index,x").at(0).error() == "Unknown Error");
}

TEST_CASE("a lost GPU is named in each driver's spelling") {
    const auto lost = [](const std::string& gpu) {
        return parse_lost_gpus("Unable to determine the device handle for " + gpu + ": Unknown Error").at(0);
    };
    CHECK(lost("GPU 0000:0A:00.0") == GpuName{{}, "", "0000:0a:00"});
    CHECK(lost("GPU0000:0A:00.0") == GpuName{{}, "", "0000:0a:00"});
    CHECK(lost("GPU2: 00000000:0A:00.0") == GpuName{2, "", "0000:0a:00"});
}

TEST_CASE("models get the names that sites give their types") {
    CHECK(type_of_model("NVIDIA H100 80GB HBM3") == "h100");
    CHECK(type_of_model("Tesla V100-SXM2-32GB") == "v100");
    CHECK(type_of_model("NVIDIA GeForce RTX 4080 SUPER") == "rtx4080super");
}

TEST_CASE("GPUs on the bus are told from their sound devices and from built-in graphics") {
    const GpuMakes found = makes_on_bus(
        "00:02.0 VGA compatible controller [0300]: Intel Corporation UHD Graphics 770 [8086:4680]\n"
        "03:00.0 VGA compatible controller [0300]: Matrox Electronics Systems Ltd. G200eR2 [102b:0534]\n"
        "3b:00.0 3D controller: NVIDIA Corporation GA100\n"
        "3b:00.1 Audio device [0403]: NVIDIA Corporation GA102 High Definition Audio [10de:1aef]\n"
        "0000:86:00.0 [0302]: [10DE:20B2]\n"
        "00:18.0 Host bridge [0600]: Advanced Micro Devices, Inc. [AMD] Starship [1022:1490]\n"
        "0000:43:00.0 [0380]: [1002:740F]\n"
        "0000:44:00.0 [1200]: [1002:74A1]\n"
        "c3:00.0 Display controller: Intel Corporation Ponte Vecchio XT\n",
        nvidia_vendor(), gpu_vendors());
    CHECK(std::pair(found.own, found.others) == std::pair<int64_t, int64_t>(2, 3));
}

TEST_CASE("a type tells the make only if it is a model's name") {
    const auto makes = [](const std::vector<std::string>& types) {
        std::vector<Gpu> gpus;
        for (const std::string& type : types) {
            gpus.emplace_back().type = type;
        }
        const GpuMakes found = makes_by_type(gpus, nvidia_vendor(), gpu_vendors());
        return fmt::format("{} {}", found.own, found.others);
    };
    CHECK(makes({"a100", "H200", "l40s", "rtx_4090", "tesla_v100"}) == "5 0");
    CHECK(makes({"MI250X", "amd_instinct_mi300a", "gfx90a", "max1550", "pvc"}) == "0 5");
    CHECK(makes({"", "big", "a", "mig1g"}) == "0 0");
}

TEST_CASE("some Xid codes are harmless by their text") {
    const auto is_harmless = [](const std::string& text) {
        return parse_xids("[ 1.0] host kernel: NVRM: Xid (0000:3b:00): " + text).at(0).is_harmless;
    };
    CHECK(is_harmless("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"));
    CHECK(!is_harmless("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"));
    CHECK(!is_harmless("149, NETIR_LINK_EVT Fatal XC0 i0 Link 08"));
}

TEST_CASE("a failed assertion in a kernel is one Xid, as driver 580 logged it on an H100") {
    const auto events = parse_xids(
        "[    1.527700] NVRM: gpuClearFbhubPoisonIntrForBug2924523_GA100: FBHUB Interrupt detected.\n"
        "[  169.212179] NVRM: GPU at PCI:0000:00:06: GPU-00000000-0000-0000-0000-000000000001\n"
        "[  169.212189] NVRM: GPU Board Serial Number: 1\n"
        "[  169.212190] NVRM: Xid (PCI:0000:00:06): 43, pid=1281, name=python3, channel 0x0000001f\n");
    REQUIRE(events.size() == 1);
    CHECK(std::tuple(events[0].code, events[0].gpu.bus_id) == std::tuple(43, "0000:00:06"));
}

TEST_CASE("an Xid is the same behind every prefix, and with a MIG instance's ids") {
    const std::optional<double> unknown;
    const std::vector<std::pair<std::string, std::optional<double>>> prefixes{
        {"", unknown},
        {"[   12.500000] ", 12.5},
        {"[   12.500000] [ T1234] ", 12.5},
        {"[   12.500000][T1234567] ", 12.5},
        {"[   12.500000] [    C3] ", 12.5},
        {"[ T1234] ", unknown},
        {"<4>[   12.500000][    C3] ", 12.5},
        {"kern  :warn  : [   12.500000] ", 12.5},
        {"[   12.500000 <    0.100000>] ", 12.5},
        {"[Mon Feb 23 16:24:18 2026] [ T1234] ", unknown},
        {"2026-02-23T16:24:18,500000+00:00 ", unknown},
        {"[   12.500000] gpu01 kernel: ", 12.5},
        {"[   12.500000] kernel: [ T1234] ", 12.5},
        {"Feb  3 16:24:18 gpu01 kernel: [   12.500000] [ T1234] ", 12.5},
        {"2026-02-23T16:24:18+0000 gpu01.example.org kernel: ", unknown},
        {"Mon 2026-02-23 16:24:18 UTC gpu01 kernel: ", unknown}};
    for (const auto& [prefix, uptime] : prefixes) {
        for (const char* place : {"PCI:0000:86:00", "0000:86:00", "PCI:0000:86:00.0",
                                  "PCI:0000:86:00 GPU-I:05", "PCI:0000:86:00 GPU-I:05 GPU-CI:00"}) {
            const std::string line = fmt::format("{}NVRM: Xid ({}): 109, pid=1, name=x, Ch 8", prefix, place);
            INFO(line);
            const XidEvent event = parse_xids(line).at(0);
            CHECK(std::tuple(event.code, event.gpu.bus_id, event.uptime) ==
                  std::tuple(109, "0000:86:00", uptime));
        }
    }
}

TEST_CASE("an Xid inside another message is none") {
    for (const std::string prefix : {"[ 1.0] x[9]: segfault ", "[ 1.0] [drm] ", "[ 1.0] audit: a kernel: ",
                                     "[ 1.0] gpu01 alice[7]: ", "[ 1.0] gpu01 kernel: x kernel: "}) {
        CHECK(parse_xids(prefix + "NVRM: Xid (PCI:0000:86:00): 79, made up").empty());
    }
}

TEST_CASE("a GPU falls off the bus in each driver's words") {
    for (const char* log :
         {"NVRM: GPU 0000:86:00.0: GPU has fallen off the bus.",
          "NVRM: GPU at 0000:86:00.0 has fallen off the bus.",
          "[ 1.0] NVRM: The NVIDIA GPU 0000:86:00.0\n   NVRM: (PCI ID: 10de:20b0) installed in "
          "this system has\n   NVRM: fallen off the bus and is not responding to commands."}) {
        const XidEvent event = parse_xids(log).at(0);
        CHECK(std::tuple(event.code, event.gpu.bus_id) == std::tuple(79, "0000:86:00"));
    }
}

TEST_CASE("a real kernel log gives its Xid errors with their GPU", "[public]") {
    if (const auto log = public_data("gpu/xid-119.log")) {
        const XidEvent first = parse_xids(*log).at(0);
        CHECK(first.code == 119);
        CHECK(first.gpu == GpuName{{}, "GPU-509665ad-b600-ac93-3616-d754b23d636d", "0000:9b:00"});
    }
}

TEST_CASE("real healthy cards show no error in any field", "[public]") {
    for (const auto& [file, extra_devices] :
         {std::pair("gpu/smi-h100-mig.txt", 3), {"gpu/smi-rtx4080.txt", 0}}) {
        if (const auto text = public_data(file)) {
            const size_t start = text->find("--query-gpu=") + 12;
            const std::string fields = "place," + text->substr(start, text->find(' ', start) - start);
            const auto lines = split(std::string_view(*text).substr(text->find("\ntimestamp,") + 1), "\n");
            const SmiRow row = parse_smi_rows("0, " + std::string(lines.at(1)), fields).at(0);
            CHECK(row.error().empty());
            CHECK(row.gpu().uuid.starts_with("GPU-"));
            CHECK(row.number("memory.total") > 16000);
            CHECK(!row.says_yes("remapped_rows.failure"));
            CHECK(count_extra_mig_devices(*text) == extra_devices);
        }
    }
}

TEST_CASE("any text survives percent-encoding") {
    Chance chance(22);
    for (int round = 0; round < 500; ++round) {
        const std::string text = chance.text("a%4F \n\xE8", 12);
        REQUIRE(url_decode(url_encode(text)) == text);
    }
}

}  // namespace gpu_report::test
