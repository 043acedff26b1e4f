#include <unistd.h>

#include <csignal>
#include <map>

#include "spank/child.h"
#include "spank/node/driver.h"
#include "spank/node/observation.h"
#include "spank/options.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

using namespace spank;
using namespace std::chrono_literals;

namespace {

Layout layout_of(const std::string& gres, const std::vector<std::string>& gres_conf = {}) {
    return Layout::parse(
        {"NodeName=other Gres=gpu:9", "NodeName=DEFAULT gres=" + gres, "nodename=n[1-3] CPUs=4"}, gres_conf,
        "n2");
}

Record observe_on(const Layout& layout, const std::string& gpus, const std::string& visible = "") {
    std::map<std::string, std::string> variables{
        {"SLURM_CLUSTER_NAME", "c"}, {"SLURM_JOB_ID", "5"},    {"SLURM_JOB_USER", "alice"},
        {"SLURMD_NODENAME", "n2"},   {"SLURM_JOB_GPUS", gpus}, {"CUDA_VISIBLE_DEVICES", visible}};
    return observe(
        RecordKind::start, [&](const char* name) { return variables[name]; }, layout, k_t0);
}

}  // namespace

TEST_CASE("the hook's variables are believed only on a node of one type with no shards") {
    CHECK(observe_on(layout_of("gpu:a100:4"), "1,2").complete);
    CHECK(observe_on(layout_of("gpu:4"), "1,2").complete);
    CHECK(!observe_on(layout_of("gpu:a100:4"), "7").complete);
    CHECK(!observe_on(layout_of("gpu:v100:8,gpu:t4:4"), "8,9").complete);
    CHECK(!observe_on(layout_of("gpu:a100:4,mps:400"), "0").gpus.at(0).share);
    CHECK(!observe_on(Layout::parse({}, {}, "dynamic"), "0").complete);
}

TEST_CASE("indices come from Slurm even when CUDA_VISIBLE_DEVICES holds UUIDs") {
    CHECK(observe_on(layout_of("gpu:1g.5gb:7"), "2,5", "MIG-aa,MIG-bb").gpus ==
          std::vector<HeldGpu>{{2, "1g.5gb", "MIG-aa", {}}, {5, "1g.5gb", "MIG-bb", {}}});
}

TEST_CASE("device files follow the order of slurm.conf, not of gres.conf") {
    const Layout layout = layout_of(
        "gpu:t4:2,gpu:v100:2,shard:10",
        {"Name=gpu Type=v100 File=/dev/nvidia[0-1]", "NodeName=n3 Name=gpu Type=t4 File=/dev/x",
         "NodeName=n[1-2] Name=gpu Type=t4 File=/dev/nvidia[4,7]", "Name=shard Count=8 File=/dev/nvidia7"});
    CHECK(layout.file_of(1) == "/dev/nvidia7");
    CHECK(layout.type_of(2) == "v100");
    CHECK(layout.units_of(1) == 8);
    CHECK(!layout.units_of(0));
}

TEST_CASE("a GPU's UUID is found by its minor, or in the order that AutoDetect gives") {
    const TemporaryDirectory nvidia;
    nvidia.write("gpus/0000:07:00.0/information", "GPU UUID: \t GPU-a\nDevice Minor: \t 10\n");
    nvidia.write("gpus/0000:3b:00.0/information", "GPU UUID: \t GPU-b\nDevice Minor: \t 0\n");
    nvidia.write("gpus/0000:af:00.0/information", "GPU UUID: \t GPU-????????\nDevice Minor: \t 2\n");
    const auto uuids = [&](const Layout& layout, const std::string& told_of_first = "") {
        std::vector<HeldGpu> gpus;
        gpus.reserve(layout.gpu_count());
        for (size_t index = 0; index < layout.gpu_count(); ++index) {
            gpus.push_back({static_cast<int>(index), {}, index == 0 ? told_of_first : "", {}});
        }
        identify_gpus(gpus, layout, {nvidia.path("gpus"), nvidia.path("slurm"), nvidia.path("class")});
        std::string text;
        for (const HeldGpu& gpu : gpus) {
            text += gpu.uuid + ",";
        }
        return text;
    };
    CHECK(uuids(layout_of("gpu:3", {"Name=gpu File=/nowhere/nvidia[0,2,10]"})) == "GPU-b,,GPU-a,");
    CHECK(uuids(layout_of("gpu:3", {"AutoDetect=nvml"})) == "GPU-a,GPU-b,,");
    CHECK(uuids(layout_of("gpu:3", {"AutoDetect=NVIDIA"})) == "GPU-b,,GPU-a,");
    CHECK(uuids(layout_of("gpu:3", {"AutoDetect=full"})) == "GPU-b,,GPU-a,");
    CHECK(uuids(layout_of("gpu:3", {"NodeName=n2 AutoDetect=nvml", "AutoDetect=nvidia"})) == "GPU-a,GPU-b,,");
    CHECK(uuids(layout_of("gpu:2", {"AutoDetect=nvml", "Name=gpu File=/nowhere/nvidia[0,10]"})) ==
          "GPU-a,GPU-b,");
    CHECK(uuids(Layout::parse({}, {"AutoDetect=nvml"}, "dynamic").with_gres("gpu:a100:3(S:0)")) ==
          "GPU-a,GPU-b,,");
    CHECK(uuids(Layout::parse({}, {}, "dynamic").with_gres("gpu:3")) == "GPU-b,,GPU-a,");

    SECTION("none is guessed") {
        CHECK(uuids(layout_of("gpu:3", {"AutoDetect=rsmi"})) == ",,,");
        CHECK(uuids(layout_of("gpu:2", {"AutoDetect=nvidia"})) == ",,");
        CHECK(uuids(layout_of("gpu:1g.5gb:3", {"AutoDetect=nvml"})) == ",,,");
        CHECK(uuids(layout_of("gpu:3", {"AutoDetect=nvml"}), "GPU-b") == "GPU-b,,,");
        nvidia.write("capabilities/gpu10/mig/gi1/ci0/access", "");
        CHECK(uuids(layout_of("gpu:3", {"AutoDetect=nvml"})) == "GPU-b,,MIG-GPU-a/1/0,");
        CHECK(uuids(layout_of("gpu:3", {"AutoDetect=nvml"}), "MIG-c") == "MIG-c,,,");
        CHECK(uuids(layout_of("gpu:3", {"AutoDetect=nvidia"})) == ",,,");
        CHECK(uuids(layout_of("gpu:2,gpu:1g.5gb:2", {"AutoDetect=nvml"})) == ",,,,");
    }
}

TEST_CASE("AMD's and Intel's cards are found by their files, or in an order that is certain") {
    const TemporaryDirectory root;
    const auto add = [&](int minor, const std::string& maker, const std::string& bus) {
        const std::string card = "class/drm/renderD" + std::to_string(minor) + "/device/";
        root.write(card + "vendor", maker + "\n");
        root.write(card + "uevent", "DRIVER=x\nPCI_SLOT_NAME=0000:" + bus + ":00.0\n");
        root.write(card + "drm/card" + std::to_string(minor - 127) + "/dev", "");
    };
    const auto buses = [&](const Layout& layout) {
        std::vector<HeldGpu> gpus(layout.gpu_count());
        std::ranges::for_each(gpus, [index = 0](HeldGpu& gpu) mutable { gpu.index = index++; });
        identify_gpus(gpus, layout, {root.path("none"), root.path("slurm"), root.path("class")});
        std::string text;
        std::ranges::for_each(gpus, [&](const HeldGpu& gpu) {
            text += (gpu.bus_id.empty() ? "?" : gpu.bus_id.substr(5, 2)) + " ";
        });
        return text;
    };
    SECTION("Intel's") {
        add(128, "0x8086", "9a");
        add(129, "0x8086", "1a");
        add(130, "0x8086", "3a");
        CHECK(buses(layout_of("gpu:2", {"Name=gpu File=/no/card[2-3]"})) == "1a 3a ");
        CHECK(buses(layout_of("gpu:1", {"Name=gpu MultipleFiles=/no/card1,/no/renderD128"})) == "9a ");
        CHECK(buses(layout_of("gpu:2", {"AutoDetect=oneapi", "Name=gpu File=/no/renderD[129-130]"})) ==
              "1a 3a ");
        root.write("slurm/gpu_oneapi.so", "of Slurm 22.05");
        CHECK(buses(layout_of("gpu:3", {"AutoDetect=oneapi"})) == "? ? ? ");
        root.write("slurm/gpu_oneapi.so", "sets ZE_ENABLE_PCI_ID_DEVICE_ORDER");
        CHECK(buses(layout_of("gpu:3", {"AutoDetect=oneapi"})) == "1a 3a 9a ");
        CHECK(buses(layout_of("gpu:3", {"AutoDetect=rsmi"})) == "? ? ? ");
    }
    SECTION("an MI300's partitions") {
        add(128, "0x1002", "1b");
        add(136, "0x1002", "3d");
        // KFD has had the partition's number at either end. The files of unused partitions have no node.
        root.write("class/kfd/kfd/topology/nodes/2/properties",
                   "location_id 6913\ndomain 0\ndrm_render_minor 129\n");
        root.write("class/kfd/kfd/topology/nodes/4/properties",
                   "location_id 268451072\ndomain 0\ndrm_render_minor 137\n");
        root.write("class/kfd/kfd/topology/nodes/0/properties",
                   "location_id 0\ndomain 0\ndrm_render_minor 0\n");
        root.write("class/drm/renderD130/device/uevent", "");
        CHECK(buses(layout_of("gpu:4", {"AutoDetect=rsmi"})) == "1b 1b 3d 3d ");
        CHECK(buses(layout_of("gpu:2", {"AutoDetect=rsmi"})) == "? ? ");
    }
}

TEST_CASE("a node's GPUs are found behind an Include that names the cluster") {
    const TemporaryDirectory etc;
    etc.write("fox/nodes.conf", "Include fox/gpu-%c.conf\n");
    etc.write("fox/gpu-fox.conf", "NodeName=n2 Gres=gpu:a100:2\n");
    etc.write("gres.conf", "Name=gpu Type=a100 File=/dev/nvidia[4-5]\n");
    const Layout layout =
        Layout::read(etc.write("slurm.conf", "ClusterName=Fox\nInclude %c/nodes.conf\n"), "n2");
    CHECK(!layout.is_dynamic());
    CHECK(layout.file_of(1) == "/dev/nvidia5");
}

TEST_CASE("a user with no name is recorded by the digits of the uid") {
    const auto job_of = [](const std::string& user, const std::string& uid) {
        std::map<std::string, std::string> variables{{"SLURM_CLUSTER_NAME", "c"},
                                                     {"SLURM_JOB_ID", "5"},
                                                     {"SLURM_JOB_USER", user},
                                                     {"SLURM_JOB_UID", uid},
                                                     {"SLURMD_NODENAME", "n2"}};
        return observe(
                   RecordKind::start, [&](const char* name) { return variables[name]; }, layout_of("gpu:1"),
                   k_t0)
            .job;
    };
    CHECK(job_of("alice", "1000").uid == 1000);
    CHECK(job_of("alice", "1000").user == "alice");
    CHECK(job_of("", "1000").user == "1000");
    CHECK(job_of("nobody", "1000").user == "1000");
    CHECK(job_of("nobody", "65534").user == "nobody");
}

TEST_CASE("a bad option is reported and the others still count") {
    std::vector<std::string> problems;
    const spank::Options options =
        parse_options({"state_dir=/s", "spool_dir=relative", "LOOKUP=No", "typo=1"}, problems);
    CHECK(problems.size() == 2);
    CHECK(options.state_dir == "/s");
    CHECK(options.spool_dir == spank::Options{}.spool_dir);
    CHECK(!options.lookup);
}

TEST_CASE("a child that hangs or crashes gives no answer, and nothing worse") {
    CHECK(ask_child(10s, [] { return "yes"; }) == "yes");
    CHECK(!ask_child(20ms, [] { return std::to_string(pause()); }));
    CHECK(ask_child(10s, [] { return std::to_string(raise(SIGKILL)); }) == std::string());
}

}  // namespace gpu_report::test
