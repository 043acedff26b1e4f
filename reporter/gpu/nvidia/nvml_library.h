// NVIDIA's library, once it is started, and the finding of a GPU in it.
#pragma once

#include "reporter/gpu/nvidia/nvml_api.h"
#include "reporter/util/shared_library.h"
#include "spank/record/record.h"

namespace gpu_report {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NVML_CALL(library, name, ...) (library).call<decltype(nvml::name)>(#name __VA_OPT__(, ) __VA_ARGS__)

class NvmlLibrary {
public:
    // Throws SourceError.
    NvmlLibrary();

    // A call that this driver lacks is one that its GPUs do not support.
    template <typename Function, typename... Arguments>
    nvml::nvmlReturn_t call(const char* name, Arguments... arguments) const {
        Function* const function = m_library.find_if_there<Function>(name);
        return function != nullptr ? function(arguments...) : nvml::NVML_ERROR_NOT_SUPPORTED;
    }
    bool has(const char* name) const { return m_library.find_if_there<void()>(name) != nullptr; }

    // Throws SourceError.
    nvml::nvmlDevice_t find(const HeldGpu& gpu) const;
    // Empty if the driver does not tell.
    std::string uuid_of(nvml::nvmlDevice_t device) const;
    std::string model_of(nvml::nvmlDevice_t device) const;
    // Its number, and the library's words for it.
    std::string describe(nvml::nvmlReturn_t error) const;

private:
    nvml::nvmlReturn_t find_instance(const HeldGpu& gpu, nvml::nvmlDevice_t* device) const;

    SharedLibrary m_library;
};

}  // namespace gpu_report
