// The part of NVML's interface that we call, so that building needs no package of NVIDIA's. The tests'
// stand-in for the library checks the types and constants against NVIDIA's own header.
#pragma once

#include <array>

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
namespace gpu_report::nvml {

enum nvmlReturn_t : unsigned { NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3, NVML_ERROR_NOT_FOUND = 6 };
enum nvmlSamplingType_t : unsigned {
    NVML_GPU_UTILIZATION_SAMPLES = 1,
    NVML_ENC_UTILIZATION_SAMPLES = 3,
    NVML_DEC_UTILIZATION_SAMPLES = 4,
    NVML_JPG_UTILIZATION_SAMPLES = 8,
    NVML_OFA_UTILIZATION_SAMPLES = 9
};
enum nvmlValueType_t : unsigned { NVML_VALUE_TYPE_UNSIGNED_INT = 1 };
enum nvmlTemperatureSensors_t : unsigned { NVML_TEMPERATURE_GPU = 0 };

constexpr unsigned k_init_without_attaching = 2;
// The GPM metrics of one kind of engine, each of which has its own.
struct GpmEngines {
    unsigned first;
    unsigned count;
};
constexpr unsigned k_gpm_graphics = 1;
constexpr unsigned k_gpm_sm = 2;
constexpr unsigned k_gpm_tensor = 5;
constexpr unsigned k_gpm_memory = 10;
// Decoders, and those for JPEG, for optical flow and for encoding. Old drivers lack the last.
constexpr auto k_gpm_video = std::to_array<GpmEngines>({{30, 8}, {40, 8}, {50, 1}, {51, 1}, {166, 4}});
constexpr unsigned k_metrics_version = 1;
// What holds the clocks down. Heat does so in software or in hardware.
constexpr unsigned long long k_power_cap_reason = 0x4;
constexpr unsigned long long k_hardware_reason = 0x8;
constexpr unsigned long long k_heat_reasons = 0x20U | 0x40U;
constexpr unsigned long long k_power_brake_reason = 0x80;
constexpr unsigned k_longest_name = 96;

using nvmlDevice_t = struct Device*;
using nvmlGpmSample_t = struct GpmSample*;

struct nvmlUtilization_t {
    unsigned gpu;
    unsigned memory;
};

struct nvmlMemory_t {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
};

struct nvmlMemory_v2_t {
    unsigned version;
    unsigned long long total;
    unsigned long long reserved;
    unsigned long long free;
    unsigned long long used;
};
constexpr unsigned k_memory_version = sizeof(nvmlMemory_v2_t) | 2U << 24U;

struct nvmlSample_t {
    unsigned long long timeStamp;
    struct alignas(double) {
        unsigned uiVal;
    } sampleValue;
};

struct nvmlProcessInfo_t {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId;
    unsigned computeInstanceId;
};

struct nvmlProcessUtilizationSample_t {
    unsigned pid;
    unsigned long long timeStamp;
    unsigned smUtil;
    unsigned memUtil;
    unsigned encUtil;
    unsigned decUtil;
};

struct nvmlGpmMetric_t {
    unsigned metricId;
    nvmlReturn_t nvmlReturn;
    double value;
    std::array<char*, 3> metricInfo;
};

struct nvmlGpmMetricsGet_t {
    unsigned version;
    unsigned numMetrics;
    nvmlGpmSample_t sample1;
    nvmlGpmSample_t sample2;
    std::array<nvmlGpmMetric_t, 1024> metrics;  // each release has more
};

nvmlReturn_t nvmlInit_v2();
nvmlReturn_t nvmlInitWithFlags(unsigned flags);
nvmlReturn_t nvmlShutdown();
const char* nvmlErrorString(nvmlReturn_t error);
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count);
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length);
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length);
nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned* node);
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device);
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, nvmlDevice_t* device);
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates);
nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* percent, unsigned* period);
nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned* percent, unsigned* period);
nvmlReturn_t nvmlDeviceGetJpgUtilization(nvmlDevice_t device, unsigned* percent, unsigned* period);
nvmlReturn_t nvmlDeviceGetOfaUtilization(nvmlDevice_t device, unsigned* percent, unsigned* period);
nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type, unsigned long long after,
                                  nvmlValueType_t* value_type, unsigned* count, nvmlSample_t* samples);
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory);
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory);
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts);
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts);
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* millijoules);
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned* celsius);
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* reasons);
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons);
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* processes);
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* processes);
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long after);
nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance, nvmlDevice_t* card);
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t instance, unsigned* id);
nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t instance, unsigned* id);
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t card, unsigned index, nvmlDevice_t* instance);
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample);
nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t card, nvmlGpmSample_t sample);
nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t card, unsigned instance, nvmlGpmSample_t sample);
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metrics);

}  // namespace gpu_report::nvml
// NOLINTEND(readability-identifier-naming)
