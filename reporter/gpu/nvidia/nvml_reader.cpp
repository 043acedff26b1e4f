#include "reporter/gpu/nvidia/nvml_reader.h"

#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include <span>
#include <utility>

#include "reporter/gpu/nvidia/nvml_api.h"
#include "reporter/util/error.h"
#include "reporter/util/shared_library.h"
#include "spank/base/file.h"

namespace gpu_report {
namespace {

using namespace nvml;

// A call that this driver lacks is one that its GPUs do not support.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NVML_CALL(name, ...) \
    call_if_there(m_library.value().find_if_there<decltype(name)>(#name) __VA_OPT__(, ) __VA_ARGS__)

template <typename Function, typename... Arguments>
nvmlReturn_t call_if_there(Function* function, Arguments... arguments) {
    return function != nullptr ? function(arguments...) : NVML_ERROR_NOT_SUPPORTED;
}

template <typename Number>
std::optional<double> value_if(nvmlReturn_t result, const Number& value, double scale = 1) {
    return result == NVML_SUCCESS ? std::optional(static_cast<double>(value) * scale) : std::nullopt;
}

constexpr double k_mib_a_byte = 1.0 / (1 << 20);
constexpr unsigned k_most_entries = 1024;

// The driver puts the work of its clients down to it, whichever job it was started in.
bool is_mps_server(uint32_t pid) {
    return read_file(fmt::format("/proc/{}/comm", pid), 256).value_or("").starts_with("nvidia-cuda-mps");
}

class NvmlReader : public GpuReader {
public:
    std::optional<GpuSample> read(const WantedGpu& wanted) override {
        const HeldGpu& gpu = wanted.gpu;
        if (gpu.uuid.empty() && gpu.bus_id.empty()) {
            return std::nullopt;
        }
        Card& card = m_cards[gpu.index];
        if (card.device == nullptr) {
            card.device = find(gpu);
        }
        GpuSample sample;
        read_memory(card.device, sample.reading);
        // All else that NVML tells of a MIG instance is of its whole card.
        if (gpu.uuid.starts_with("MIG-")) {
            sample.reading.utilisation = instance_utilisation(card);
            return sample;
        }
        const Engines engines = engines_of(card);
        if (engines.kernels) {
            sample.reading.utilisation = std::max({engines.kernels, engines.video, engines.pictures});
        }
        if (wanted.is_shared) {
            read_processes(card, sample);
            // The driver does not tell which process uses those.
            sample.shows_all_work = sample.shows_all_work && engines.pictures.value_or(0) == 0;
        }
        unsigned number = 0;
        unsigned long long large = 0;
        sample.reading.power_watts =
            value_if(NVML_CALL(nvmlDeviceGetPowerUsage, card.device, &number), number, 1e-3);
        sample.reading.temperature =
            value_if(NVML_CALL(nvmlDeviceGetTemperature, card.device, NVML_TEMPERATURE_GPU, &number), number);
        sample.energy_joules =
            value_if(NVML_CALL(nvmlDeviceGetTotalEnergyConsumption, card.device, &large), large, 1e-3);
        if (NVML_CALL(nvmlDeviceGetCurrentClocksThrottleReasons, card.device, &large) == NVML_SUCCESS) {
            sample.reading.is_throttled = (large & k_slowdown_reasons) != 0;
        }
        return sample;
    }

private:
    struct Card {
        nvmlDevice_t device = nullptr;
        std::map<nvmlSamplingType_t, unsigned long long> last_samples;
        unsigned long long last_process_sample = 0;
        std::array<nvmlGpmSample_t, 2> metrics{};  // the earlier first
        bool has_earlier_metrics = false;
    };

    // In percent.
    struct Engines {
        std::optional<double> kernels;
        std::optional<double> video;     // the busier of the encoder and the decoder
        std::optional<double> pictures;  // likewise, for JPEG and optical flow
    };

    void open() {
        if (!m_library) {
            m_library.emplace("libnvidia-ml.so.1", "nvml_missing"_msg);
        }
        // A GPU that this process has attached cannot be reset, so it attaches only those that it reads.
        nvmlReturn_t result = NVML_CALL(nvmlInitWithFlags, k_init_without_attaching);
        result = result == NVML_SUCCESS ? result : NVML_CALL(nvmlInit_v2);
        if (result != NVML_SUCCESS) {
            throw SourceError("nvml_cannot_start"_msg(static_cast<unsigned>(result)));
        }
        m_is_open = true;
    }

    nvmlDevice_t find(const HeldGpu& gpu) {
        if (!m_is_open) {
            open();
        }
        nvmlDevice_t device = nullptr;
        const nvmlReturn_t result =
            gpu.uuid.empty() ? NVML_CALL(nvmlDeviceGetHandleByPciBusId_v2, gpu.bus_id.c_str(), &device)
                             : NVML_CALL(nvmlDeviceGetHandleByUUID, gpu.uuid.c_str(), &device);
        if (result != NVML_SUCCESS) {
            throw SourceError("nvml_does_not_find"_msg(gpu.uuid.empty() ? gpu.bus_id : gpu.uuid,
                                                       static_cast<unsigned>(result)));
        }
        return device;
    }

    // The older call counts the driver's own memory as used.
    void read_memory(nvmlDevice_t device, Reading& reading) {
        nvmlMemory_v2_t memory{k_memory_version, 0, 0, 0, 0};
        nvmlReturn_t result = NVML_CALL(nvmlDeviceGetMemoryInfo_v2, device, &memory);
        if (nvmlMemory_t older{}; result != NVML_SUCCESS) {
            result = NVML_CALL(nvmlDeviceGetMemoryInfo, device, &older);
            memory = {0, older.total, 0, older.free, older.used};
        }
        reading.memory_used_mib = value_if(result, memory.used, k_mib_a_byte);
        reading.memory_total_mib = value_if(result, memory.total, k_mib_a_byte);
    }

    // The driver's own history shows the bursts between two of our readings.
    std::optional<double> mean_since_last(Card& card, nvmlSamplingType_t engine) {
        std::vector<nvmlSample_t> samples(k_most_entries);
        unsigned count = k_most_entries;
        nvmlValueType_t type{};
        unsigned long long& last = card.last_samples[engine];
        const unsigned long long after = last;
        const bool has_samples = NVML_CALL(nvmlDeviceGetSamples, card.device, engine, after, &type, &count,
                                           samples.data()) == NVML_SUCCESS &&
                                 type == NVML_VALUE_TYPE_UNSIGNED_INT;
        double sum = 0;
        double taken = 0;
        for (const nvmlSample_t& sample :
             std::span(samples).first(has_samples ? std::min(count, k_most_entries) : 0)) {
            last = std::max(last, sample.timeStamp);
            // The first look reaches back to before the job.
            const bool counts = after > 0 && sample.timeStamp > after && sample.sampleValue.uiVal <= 100;
            sum += counts ? sample.sampleValue.uiVal : 0;
            taken += counts ? 1 : 0;
        }
        return taken > 0 ? std::optional(sum / taken) : std::nullopt;
    }

    Engines engines_of(Card& card) {
        nvmlUtilization_t rates{};
        unsigned now = 0;
        unsigned period = 0;
        const auto percent = [&](nvmlSamplingType_t engine, const unsigned& present,
                                 const auto& read_present) {
            const auto mean = mean_since_last(card, engine);
            const auto value = mean ? mean : value_if(read_present(), present);
            return value <= 100 ? value : std::nullopt;
        };
        const auto other = [&](nvmlSamplingType_t engine, const char* call) {
            return percent(engine, now, [&] {
                return call_if_there(
                    m_library.value().find_if_there<decltype(nvmlDeviceGetEncoderUtilization)>(call),
                    card.device, &now, &period);
            });
        };
        return {percent(NVML_GPU_UTILIZATION_SAMPLES, rates.gpu,
                        [&] { return NVML_CALL(nvmlDeviceGetUtilizationRates, card.device, &rates); }),
                std::max(other(NVML_ENC_UTILIZATION_SAMPLES, "nvmlDeviceGetEncoderUtilization"),
                         other(NVML_DEC_UTILIZATION_SAMPLES, "nvmlDeviceGetDecoderUtilization")),
                std::max(other(NVML_JPG_UTILIZATION_SAMPLES, "nvmlDeviceGetJpgUtilization"),
                         other(NVML_OFA_UTILIZATION_SAMPLES, "nvmlDeviceGetOfaUtilization"))};
    }

    // Nothing if the driver does not tell.
    std::optional<std::vector<nvmlProcessInfo_t>> list_processes(const Card& card, const char* call) {
        std::vector<nvmlProcessInfo_t> running(k_most_entries);
        unsigned count = k_most_entries;
        if (call_if_there(
                m_library.value().find_if_there<decltype(nvmlDeviceGetComputeRunningProcesses_v3)>(call),
                card.device, &count, running.data()) != NVML_SUCCESS) {
            return std::nullopt;
        }
        running.resize(std::min(count, k_most_entries));
        return running;
    }

    void read_processes(Card& card, GpuSample& found) {
        std::vector<nvmlProcessUtilizationSample_t> samples(k_most_entries);
        unsigned count = k_most_entries;
        const nvmlReturn_t result = NVML_CALL(nvmlDeviceGetProcessUtilization, card.device, samples.data(),
                                              &count, card.last_process_sample);
        if (result != NVML_SUCCESS && result != NVML_ERROR_NOT_FOUND) {
            return;
        }
        std::map<uint32_t, GpuSample::Process> by_pid;
        for (const auto& sample :
             std::span(samples).first(result == NVML_SUCCESS ? std::min(count, k_most_entries) : 0)) {
            card.last_process_sample = std::max(card.last_process_sample, sample.timeStamp);
            GpuSample::Process& process = by_pid[sample.pid];
            const unsigned busiest =
                std::min(std::max({sample.smUtil, sample.encUtil, sample.decUtil}), 100U);
            process.utilisation = std::max<double>(process.utilisation.value_or(0), busiest);
        }
        const auto mps_clients = list_processes(card, "nvmlDeviceGetMPSComputeRunningProcesses_v3");
        for (const auto& running :
             {list_processes(card, "nvmlDeviceGetComputeRunningProcesses_v3"), mps_clients}) {
            for (const nvmlProcessInfo_t& process : running.value_or(std::vector<nvmlProcessInfo_t>{})) {
                by_pid[process.pid].memory_mib =
                    value_if(process.usedGpuMemory == ULLONG_MAX ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS,
                             process.usedGpuMemory, k_mib_a_byte);
            }
        }
        // Cards before Volta list no clients, so there any busy process may be serving the others.
        found.shows_all_work = mps_clients && mps_clients->empty();
        std::vector<GpuSample::Process>& processes = found.processes.emplace();
        for (const auto& [pid, process] : by_pid) {
            processes.push_back({is_mps_server(pid) ? 0 : pid, process.utilisation, process.memory_mib});
        }
    }

    std::optional<double> busiest_of(const Card& card, GpmEngines engines) {
        const auto request = std::make_unique<nvmlGpmMetricsGet_t>(
            nvmlGpmMetricsGet_t{k_metrics_version, engines.count, card.metrics[0], card.metrics[1], {}});
        const auto metrics = std::span(request->metrics).first(engines.count);
        for (unsigned id = engines.first; nvmlGpmMetric_t & metric : metrics) {
            metric.metricId = id++;
        }
        std::optional<double> most;
        if (NVML_CALL(nvmlGpmMetricsGet, request.get()) == NVML_SUCCESS) {
            for (const nvmlGpmMetric_t& metric : metrics) {
                if (metric.nvmlReturn == NVML_SUCCESS && metric.value >= 0) {
                    most = std::max(most.value_or(0), std::min(metric.value, 100.0));
                }
            }
        }
        return most;
    }

    // Only cards from Hopper on tell it.
    std::optional<double> instance_utilisation(Card& card) {
        nvmlDevice_t whole = nullptr;
        unsigned instance = 0;
        const auto is_allocated = [&](nvmlGpmSample_t& sample) {
            return sample != nullptr || NVML_CALL(nvmlGpmSampleAlloc, &sample) == NVML_SUCCESS;
        };
        std::swap(card.metrics[0], card.metrics[1]);
        const bool has_later =
            std::ranges::all_of(card.metrics, is_allocated) &&
            NVML_CALL(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, card.device, &whole) == NVML_SUCCESS &&
            NVML_CALL(nvmlDeviceGetGpuInstanceId, card.device, &instance) == NVML_SUCCESS &&
            NVML_CALL(nvmlGpmMigSampleGet, whole, instance, card.metrics[1]) == NVML_SUCCESS;
        if (!std::exchange(card.has_earlier_metrics, has_later) || !has_later) {
            return std::nullopt;
        }
        std::optional<double> percent = busiest_of(card, k_gpm_graphics);
        for (const GpmEngines engines : k_gpm_video) {
            percent = percent ? std::max(percent, busiest_of(card, engines)) : std::nullopt;
        }
        return percent;
    }

    std::optional<SharedLibrary> m_library;
    bool m_is_open = false;
    std::map<int, Card> m_cards;
};

#undef NVML_CALL

}  // namespace

std::unique_ptr<GpuReader> new_nvml_reader() {
    return std::make_unique<NvmlReader>();
}

}  // namespace gpu_report
