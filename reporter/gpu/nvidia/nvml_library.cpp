#include "reporter/gpu/nvidia/nvml_library.h"

#include <fmt/core.h>

#include "reporter/util/error.h"

namespace gpu_report {

using namespace nvml;

NvmlLibrary::NvmlLibrary() : m_library("libnvidia-ml.so.1", "nvml_missing"_msg) {
    // A GPU that this process has attached cannot be reset, so it would rather attach only those that it
    // reads. But most drivers up to 610 then start well and have no GPUs.
    nvmlReturn_t result = NVML_CALL(*this, nvmlInitWithFlags, k_init_without_attaching);
    if (unsigned count = 0; result == NVML_SUCCESS) {
        if (NVML_CALL(*this, nvmlDeviceGetCount_v2, &count) == NVML_SUCCESS && count > 0) {
            return;
        }
        NVML_CALL(*this, nvmlShutdown);
    }
    result = has("nvmlInit_v2") ? NVML_CALL(*this, nvmlInit_v2) : NVML_CALL(*this, nvmlInitWithFlags, 0U);
    if (result != NVML_SUCCESS) {
        throw SourceError("nvml_cannot_start"_msg(describe(result)));
    }
}

// By a name such as MIG-GPU-card/1/0, which newer drivers no longer look up.
nvmlReturn_t NvmlLibrary::find_instance(const HeldGpu& gpu, nvmlDevice_t* device) const {
    constexpr unsigned k_most_instances = 64;
    nvmlDevice_t card = nullptr;
    const nvmlReturn_t result = NVML_CALL(*this, nvmlDeviceGetHandleByPciBusId_v2, gpu.bus_id.c_str(), &card);
    for (unsigned place = 0; result == NVML_SUCCESS && place < k_most_instances; ++place) {
        unsigned instance = 0;
        unsigned compute = 0;
        if (NVML_CALL(*this, nvmlDeviceGetMigDeviceHandleByIndex, card, place, device) == NVML_SUCCESS &&
            NVML_CALL(*this, nvmlDeviceGetGpuInstanceId, *device, &instance) == NVML_SUCCESS &&
            NVML_CALL(*this, nvmlDeviceGetComputeInstanceId, *device, &compute) == NVML_SUCCESS &&
            gpu.uuid.ends_with(fmt::format("/{}/{}", instance, compute))) {
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlDevice_t NvmlLibrary::find(const HeldGpu& gpu) const {
    nvmlDevice_t device = nullptr;
    nvmlReturn_t result = NVML_ERROR_NOT_FOUND;
    // A search by UUID attaches the other GPUs on its way, so the bus is tried first.
    if (gpu.uuid.starts_with("MIG-")) {
        result = gpu.uuid.find('/') != std::string::npos ? find_instance(gpu, &device) : result;
    } else if (!gpu.bus_id.empty()) {
        result = NVML_CALL(*this, nvmlDeviceGetHandleByPciBusId_v2, gpu.bus_id.c_str(), &device);
        result = result == NVML_SUCCESS && !gpu.uuid.empty() && uuid_of(device) != gpu.uuid
                     ? NVML_ERROR_NOT_FOUND
                     : result;
    }
    if (result != NVML_SUCCESS && !gpu.uuid.empty()) {
        result = NVML_CALL(*this, nvmlDeviceGetHandleByUUID, gpu.uuid.c_str(), &device);
    }
    if (result != NVML_SUCCESS) {
        throw SourceError(
            "nvml_does_not_find"_msg(gpu.uuid.empty() ? gpu.bus_id : gpu.uuid, describe(result)));
    }
    return device;
}

std::string NvmlLibrary::uuid_of(nvmlDevice_t device) const {
    std::array<char, k_longest_name> text{};
    return NVML_CALL(*this, nvmlDeviceGetUUID, device, text.data(), k_longest_name) == NVML_SUCCESS
               ? text.data()
               : "";
}

std::string NvmlLibrary::model_of(nvmlDevice_t device) const {
    std::array<char, k_longest_name> text{};
    return NVML_CALL(*this, nvmlDeviceGetName, device, text.data(), k_longest_name) == NVML_SUCCESS
               ? text.data()
               : "";
}

std::string NvmlLibrary::describe(nvmlReturn_t error) const {
    const auto words = m_library.find_if_there<decltype(nvmlErrorString)>("nvmlErrorString");
    return std::to_string(error) + (words != nullptr ? std::string(", ") + words(error) : "");
}

}  // namespace gpu_report
