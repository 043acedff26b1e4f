// A stand-in for libnvidia-ml. Each GPU is a file in $SIMULATED_GPUS, named by its UUID, with lines such as
// "use 80". A call whose value is missing is not supported. Where NVIDIA's header is at hand, it is compiled
// with that.
//
// A link named by a bus id leads to that card, and one such as UUID+0 to its first MIG instance. The file
// "driver" can give its "version", and the "seconds" that it takes to start.
#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "reporter/gpu/nvidia/nvml_api.h"

#if __has_include(<nvml.h>)
#include <nvml.h>

namespace ours = gpu_report::nvml;
#define SAME_PLACE(type, member) static_assert(offsetof(type, member) == offsetof(ours::type, member))
#define SAME_END(type, member) \
    SAME_PLACE(type, member);  \
    static_assert(sizeof(type) == sizeof(ours::type))
#define SAME_VALUE(name) static_assert(static_cast<unsigned>(name) == static_cast<unsigned>(ours::name))
SAME_END(nvmlUtilization_t, gpu);
SAME_END(nvmlMemory_t, used);
SAME_END(nvmlMemory_v2_t, used);
SAME_END(nvmlSample_t, sampleValue);
SAME_END(nvmlProcessInfo_t, usedGpuMemory);
SAME_END(nvmlProcessUtilizationSample_t, smUtil);
SAME_PLACE(nvmlProcessUtilizationSample_t, encUtil);
SAME_PLACE(nvmlProcessUtilizationSample_t, decUtil);
SAME_END(nvmlGpmMetric_t, value);
SAME_PLACE(nvmlGpmMetricsGet_t, metrics);
SAME_VALUE(NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(NVML_ERROR_NOT_FOUND);
SAME_VALUE(NVML_GPU_UTILIZATION_SAMPLES);
SAME_VALUE(NVML_ENC_UTILIZATION_SAMPLES);
SAME_VALUE(NVML_DEC_UTILIZATION_SAMPLES);
SAME_VALUE(NVML_JPG_UTILIZATION_SAMPLES);
SAME_VALUE(NVML_OFA_UTILIZATION_SAMPLES);
SAME_VALUE(NVML_VALUE_TYPE_UNSIGNED_INT);
SAME_VALUE(NVML_TEMPERATURE_GPU);
static_assert(sizeof(nvmlGpmMetricsGet_t) <= sizeof(ours::nvmlGpmMetricsGet_t));
static_assert(ours::k_memory_version == nvmlMemory_v2 &&
              ours::k_init_without_attaching == NVML_INIT_FLAG_NO_ATTACH);
constexpr bool spans(ours::GpmEngines engines, unsigned first, unsigned last) {
    return engines.first == first && engines.count == last - first + 1;
}
static_assert(spans(ours::k_gpm_video[0], NVML_GPM_METRIC_NVDEC_0_UTIL, NVML_GPM_METRIC_NVDEC_7_UTIL) &&
              spans(ours::k_gpm_video[1], NVML_GPM_METRIC_NVJPG_0_UTIL, NVML_GPM_METRIC_NVJPG_7_UTIL) &&
              spans(ours::k_gpm_video[2], NVML_GPM_METRIC_NVOFA_0_UTIL, NVML_GPM_METRIC_NVOFA_0_UTIL) &&
              spans(ours::k_gpm_video[3], NVML_GPM_METRIC_NVOFA_1_UTIL, NVML_GPM_METRIC_NVOFA_1_UTIL) &&
              spans(ours::k_gpm_video[4], NVML_GPM_METRIC_NVENC_0_UTIL, NVML_GPM_METRIC_NVENC_3_UTIL));
static_assert(ours::k_gpm_graphics == NVML_GPM_METRIC_GRAPHICS_UTIL &&
              ours::k_gpm_sm == NVML_GPM_METRIC_SM_UTIL &&
              ours::k_gpm_tensor == NVML_GPM_METRIC_ANY_TENSOR_UTIL &&
              ours::k_gpm_memory == NVML_GPM_METRIC_DRAM_BW_UTIL &&
              ours::k_metrics_version == NVML_GPM_METRICS_GET_VERSION);
static_assert(ours::k_heat_reasons ==
                  (nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown) &&
              ours::k_hardware_reason == nvmlClocksThrottleReasonHwSlowdown &&
              ours::k_power_brake_reason == nvmlClocksThrottleReasonHwPowerBrakeSlowdown &&
              ours::k_power_cap_reason == nvmlClocksThrottleReasonSwPowerCap);
static_assert(ours::k_longest_name >= NVML_DEVICE_UUID_V2_BUFFER_SIZE &&
              ours::k_longest_name >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
#else
using namespace gpu_report::nvml;
#endif

namespace {

constexpr double k_mib = 1 << 20;

struct Card {
    std::string path;
    std::ifstream attachment;  // as the driver keeps a device open
    std::map<std::string, double> values;
    double counted_from = 0;
    double counted_until = 0;
    double joules = 0;
};

Card*& latest_card() {
    static Card* card = nullptr;
    return card;
}

std::map<std::string, double> values_in(const std::string& path) {
    std::map<std::string, double> values;
    std::ifstream file(path);
    for (std::string key; file >> key;) {
        file >> values[key];
    }
    return values;
}

std::filesystem::path directory() {
    const char* name = std::getenv("SIMULATED_GPUS");
    return name != nullptr ? name : "";
}

struct Driver {
    bool has_gpus = false;
    std::deque<Card> attached;
};

Driver& driver() {
    static Driver state;
    return state;
}

nvmlReturn_t attach(const std::string& name, nvmlDevice_t* device) {
    std::error_code error;
    const std::string path = std::filesystem::canonical(directory() / name, error);
    if (error || !driver().has_gpus) {
        return NVML_ERROR_NOT_FOUND;
    }
    *device = std::bit_cast<nvmlDevice_t>(
        &driver().attached.emplace_back(Card{path, std::ifstream(path), values_in(path)}));
    return NVML_SUCCESS;
}

void attach_all() {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(directory(), error)) {
        if (nvmlDevice_t device = nullptr; entry.path().filename().string().starts_with("GPU-")) {
            attach(entry.path().filename(), &device);
        }
    }
}

Card& read_card(nvmlDevice_t device) {
    Card& card = *(latest_card() = std::bit_cast<Card*>(device));
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
        card.values = values_in(card.path);
        if (!card.values.contains("hang")) {
            return card;
        }
    }
}

template <typename Number>
nvmlReturn_t give(const Card& card, const std::string& key, double scale, Number* number) {
    if (card.values.contains("error")) {
        return static_cast<nvmlReturn_t>(card.values.at("error"));
    }
    if (!card.values.contains(key)) {
        return NVML_ERROR_NOT_SUPPORTED;
    }
    *number = static_cast<Number>(card.values.at(key) * scale);
    return NVML_SUCCESS;
}

double seconds_now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Calls `use` with the number of each process, from 0, and the start of its keys.
template <typename Use>
nvmlReturn_t give_processes(const Card& card, unsigned* count, const Use& use) {
    for (*count = 0; card.values.contains(std::to_string(*count) + ".pid"); ++*count) {
        use(*count, std::to_string(*count));
    }
    return *count > 0 || card.values.contains("numa") ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

#ifdef EARLY_535
constexpr size_t k_process_size = sizeof(nvmlProcessInfo_t) + sizeof(unsigned long long);
#else
constexpr size_t k_process_size = sizeof(nvmlProcessInfo_t);
#endif

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
#pragma GCC visibility push(default)
extern "C" {

// As DCGM's source tells: unless it attaches the GPUs at its start, a driver up to 610 has none.
nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
    auto settings = values_in(directory() / "driver");
    std::this_thread::sleep_for(std::chrono::duration<double>(settings["seconds"]));
    const bool attaches = (flags & gpu_report::nvml::k_init_without_attaching) == 0;
    driver().has_gpus = attaches || settings["version"] > 610;
    if (attaches) {
        attach_all();
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2() {
    return ::nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlShutdown() {
    driver() = {};
    return NVML_SUCCESS;
}

// Only whether there are any.
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
    *count = driver().has_gpus ? 1 : 0;
    return NVML_SUCCESS;
}

// nvml.h warns that this may attach the other GPUs.
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
    attach_all();
    return attach(uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, nvmlDevice_t* device) {
    return attach(bus_id, device);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t card, unsigned index, nvmlDevice_t* instance) {
    return attach(std::filesystem::path(std::bit_cast<Card*>(card)->path).filename().string() + "+" +
                      std::to_string(index),
                  instance);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
    std::filesystem::path(std::bit_cast<Card*>(device)->path).filename().string().copy(uuid, length - 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned* node) {
    return give(*std::bit_cast<Card*>(device), "numa", 1, node);
}

// The sampler asks for this first, so the other calls need not read the file again.
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
    const Card& card = read_card(device);
    give(card, "total", k_mib, &memory->total);
    return give(card, "memory", k_mib, &memory->used);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
    give(*std::bit_cast<Card*>(device), "memory_busy", 1, &rates->memory);
    return give(*std::bit_cast<Card*>(device), "use", 1, &rates->gpu);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* percent, unsigned* /*period*/) {
    return give(*std::bit_cast<Card*>(device), "encoder", 1, percent);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned* percent, unsigned* /*period*/) {
    return give(*std::bit_cast<Card*>(device), "decoder", 1, percent);
}

nvmlReturn_t nvmlDeviceGetJpgUtilization(nvmlDevice_t device, unsigned* percent, unsigned* /*period*/) {
    return give(*std::bit_cast<Card*>(device), "jpg", 1, percent);
}

nvmlReturn_t nvmlDeviceGetOfaUtilization(nvmlDevice_t device, unsigned* percent, unsigned* /*period*/) {
    return give(*std::bit_cast<Card*>(device), "ofa", 1, percent);
}

// "bursts" is the mean of a history in which the present value never shows.
nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type, unsigned long long /*after*/,
                                  nvmlValueType_t* value_type, unsigned* count, nvmlSample_t* samples) {
    *value_type = NVML_VALUE_TYPE_UNSIGNED_INT;
    *count = 2;
    samples[0].timeStamp = samples[1].timeStamp = static_cast<unsigned long long>(seconds_now() * 1e6);
    samples[1].sampleValue.uiVal = 0;
    const char* key = type == NVML_GPU_UTILIZATION_SAMPLES   ? "bursts"
                      : type == NVML_DEC_UTILIZATION_SAMPLES ? "decoder_bursts"
                                                             : "";
    return give(*std::bit_cast<Card*>(device), key, 2, &samples[0].sampleValue.uiVal);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
    return give(*std::bit_cast<Card*>(device), "watts", 1000, milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
    return give(*std::bit_cast<Card*>(device), "limit", 1000, milliwatts);
}

// It counts from the second "counted_from" of the monotonic clock.
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* millijoules) {
    Card& card = *std::bit_cast<Card*>(device);
    const double now = seconds_now();
    if (card.counted_from != card.values["counted_from"]) {
        card.counted_from = card.counted_until = card.values["counted_from"];
        card.joules = 0;
    }
    double watts = 0;
    const nvmlReturn_t result = give(card, "watts", 1, &watts);
    card.joules += watts * std::max(now - std::exchange(card.counted_until, now), 0.0);
    *millijoules = static_cast<unsigned long long>(1000 * card.joules);
    return result;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* celsius) {
    return give(*std::bit_cast<Card*>(device), "celsius", 1, celsius);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons) {
    return give(*std::bit_cast<Card*>(device), "throttle", 1, reasons);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* processes) {
    const Card& card = *std::bit_cast<Card*>(device);
    return give_processes(card, count, [&](unsigned i, const std::string& key) {
        nvmlProcessInfo_t process{};
        give(card, key + ".pid", 1, &process.pid);
        give(card, key + ".memory", k_mib, &process.usedGpuMemory);
        std::memcpy(std::bit_cast<char*>(processes) + i * k_process_size, &process, sizeof process);
    });
}

#ifdef EARLY_535
// nvitop knows those drivers by having this call, and lacking nvmlDeviceGetRunningProcessDetailList.
nvmlReturn_t early_535_call() asm("nvmlDeviceGetConfComputeMemSizeInfo");
nvmlReturn_t early_535_call() {
    return NVML_ERROR_NOT_SUPPORTED;
}
#endif

// The first "mps_clients" processes are those.
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* processes) {
    ::nvmlDeviceGetComputeRunningProcesses_v3(device, count, processes);
    return give(*std::bit_cast<Card*>(device), "mps_clients", 1, count);
}

// A process that did nothing has no sample.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long /*after*/) {
    const Card& card = *std::bit_cast<Card*>(device);
    unsigned taken = 0;
    const nvmlReturn_t result = give_processes(card, count, [&](unsigned /*i*/, const std::string& key) {
        if (give(card, key + ".use", 1, &samples[taken].smUtil) == NVML_SUCCESS) {
            give(card, key + ".encoder", 1, &samples[taken].encUtil);
            give(card, key + ".pid", 1, &samples[taken++].pid);
        }
    });
    *count = taken;
    return result;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance, nvmlDevice_t* card) {
    *card = instance;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t instance, unsigned* id) {
    return give(*std::bit_cast<Card*>(instance), "instance", 1, id);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t /*instance*/, unsigned* id) {
    *id = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t card, nvmlGpmSample_t /*sample*/) {
    double ignored = 0;
    return give(*std::bit_cast<Card*>(card), "metric_2", 1, &ignored);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
    *sample = std::bit_cast<nvmlGpmSample_t>(&latest_card());
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t /*card*/, unsigned /*instance*/, nvmlGpmSample_t /*sample*/) {
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metrics) {
    for (unsigned i = 0; i < metrics->numMetrics; ++i) {
        nvmlGpmMetric_t& metric = metrics->metrics[i];
        metric.nvmlReturn =
            give(*latest_card(), "metric_" + std::to_string(metric.metricId), 1, &metric.value);
    }
    return NVML_SUCCESS;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
