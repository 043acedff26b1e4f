#include "reporter/gpu/nvidia/nvml_reader.h"

#include <fmt/core.h>
#include <algorithm>
#include <climits>
#include <cstring>
#include <span>

#include "reporter/gpu/nvidia/nvml_activity.h"
#include "reporter/gpu/nvidia/traits.h"
#include "reporter/util/error.h"
#include "spank/base/file.h"

namespace gpu_report {
namespace {

using namespace nvml;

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
        if (gpu.uuid.empty() ? gpu.bus_id.empty() : !is_nvidias_uuid(gpu.uuid)) {
            return std::nullopt;
        }
        Card& card = m_cards[gpu.index];
        if (card.device == nullptr) {
            open(gpu, card);
        }
        GpuSample sample;
        sample.uuid = card.uuid;
        const nvmlReturn_t result = read_memory(card, sample.reading);
        card.activity.read(library(), card.device, card.whole, card.is_instance, sample.reading);
        read_clocks(card, sample.reading);
        if (!card.is_instance) {
            read_whole_card(card, wanted.is_shared, sample);
        } else if (!card.activity.are_supported()) {
            sample.why_no_utilisation = "nvml_tells_no_use_of_instance"_msg;
        }
        if (!sample.reading.memory_total_mib && !sample.reading.utilisation && !sample.reading.power_watts) {
            throw SourceError("nvml_tells_nothing_of"_msg(gpu.uuid.empty() ? gpu.bus_id : gpu.uuid,
                                                          library().describe(result)));
        }
        return sample;
    }

private:
    struct Card {
        nvmlDevice_t device = nullptr;
        nvmlDevice_t whole = nullptr;  // the card of an instance, and else the same
        bool is_instance = false;
        bool keeps_freed_memory = false;
        std::string uuid;
        std::map<nvmlSamplingType_t, unsigned long long> last_samples;
        unsigned long long last_process_sample = 0;
        ActivityCounters activity;
    };

    // In percent.
    struct Engines {
        std::optional<double> kernels;
        std::optional<double> video;     // the busier of the encoder and the decoder
        std::optional<double> pictures;  // likewise, for JPEG and optical flow
        std::optional<double> memory;
    };

    const NvmlLibrary& library() { return m_library ? *m_library : m_library.emplace(); }

    void open(const HeldGpu& gpu, Card& card) {
        card.device = library().find(gpu);
        card.is_instance = gpu.uuid.starts_with("MIG-");
        card.uuid = library().uuid_of(card.device);
        if (!card.is_instance) {
            card.whole = card.device;
        } else if (NVML_CALL(library(), nvmlDeviceGetDeviceHandleFromMigDeviceHandle, card.device,
                             &card.whole) != NVML_SUCCESS) {
            card.whole = nullptr;
        }
        unsigned node = UINT_MAX;
        card.keeps_freed_memory =
            keeps_freed_memory(library().model_of(card.device)) ||
            (NVML_CALL(library(), nvmlDeviceGetNumaNodeId, card.device, &node) == NVML_SUCCESS &&
             node != UINT_MAX);
    }

    // The older call counts the driver's own memory as used.
    nvmlReturn_t read_memory(const Card& card, Reading& reading) {
        nvmlMemory_v2_t memory{k_memory_version, 0, 0, 0, 0};
        nvmlReturn_t result = NVML_CALL(library(), nvmlDeviceGetMemoryInfo_v2, card.device, &memory);
        if (nvmlMemory_t older{}; result != NVML_SUCCESS && library().has("nvmlDeviceGetMemoryInfo")) {
            result = NVML_CALL(library(), nvmlDeviceGetMemoryInfo, card.device, &older);
            memory = {0, older.total, 0, older.free, older.used};
        }
        reading.memory_used_mib =
            card.keeps_freed_memory ? memory_of_processes(card) : value_if(result, memory.used, k_mib_a_byte);
        reading.memory_total_mib = value_if(result, memory.total, k_mib_a_byte);
        return result;
    }

    std::optional<double> memory_of_processes(const Card& card) {
        const auto running = list_processes(card, "nvmlDeviceGetComputeRunningProcesses_v3");
        if (!running || std::ranges::count(*running, ULLONG_MAX, &nvmlProcessInfo_t::usedGpuMemory) > 0) {
            return std::nullopt;
        }
        double mib = 0;
        for (const nvmlProcessInfo_t& process : *running) {
            mib += static_cast<double>(process.usedGpuMemory) * k_mib_a_byte;
        }
        return mib;
    }

    // What slows a card down slows its instances too.
    void read_clocks(const Card& card, Reading& reading) {
        if (unsigned long long reasons = 0;
            card.whole != nullptr && (NVML_CALL(library(), nvmlDeviceGetCurrentClocksEventReasons, card.whole,
                                                &reasons) == NVML_SUCCESS ||
                                      NVML_CALL(library(), nvmlDeviceGetCurrentClocksThrottleReasons,
                                                card.whole, &reasons) == NVML_SUCCESS)) {
            take_clock_reasons(reading, reasons);
        }
    }

    void read_whole_card(Card& card, bool is_shared, GpuSample& sample) {
        Reading& reading = sample.reading;
        const Engines engines = engines_of(card);
        if (engines.kernels) {
            reading.utilisation = std::max({engines.kernels, engines.video, engines.pictures});
        } else {
            sample.why_no_utilisation = "nvml_tells_no_use_of_card"_msg;
        }
        reading.memory_busy = engines.memory;
        if (is_shared) {
            read_processes(card, sample);
            // The driver does not tell which process uses those.
            sample.shows_all_work = sample.shows_all_work && engines.pictures.value_or(0) == 0;
        }
        unsigned number = 0;
        unsigned long long large = 0;
        reading.power_watts =
            value_if(NVML_CALL(library(), nvmlDeviceGetPowerUsage, card.device, &number), number, 1e-3);
        reading.power_limit_watts = value_if(
            NVML_CALL(library(), nvmlDeviceGetEnforcedPowerLimit, card.device, &number), number, 1e-3);
        reading.temperature = value_if(
            NVML_CALL(library(), nvmlDeviceGetTemperature, card.device, NVML_TEMPERATURE_GPU, &number),
            number);
        sample.energy_joules = value_if(
            NVML_CALL(library(), nvmlDeviceGetTotalEnergyConsumption, card.device, &large), large, 1e-3);
    }

    // The driver's own history shows the bursts between two of our readings.
    std::optional<double> mean_since_last(Card& card, nvmlSamplingType_t engine) {
        std::vector<nvmlSample_t> samples(k_most_entries);
        unsigned count = k_most_entries;
        nvmlValueType_t type{};
        unsigned long long& last = card.last_samples[engine];
        const unsigned long long after = last;
        const bool has_samples = NVML_CALL(library(), nvmlDeviceGetSamples, card.device, engine, after, &type,
                                           &count, samples.data()) == NVML_SUCCESS &&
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
        const nvmlReturn_t has_rates =
            NVML_CALL(library(), nvmlDeviceGetUtilizationRates, card.device, &rates);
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
                return library().call<decltype(nvmlDeviceGetEncoderUtilization)>(call, card.device, &now,
                                                                                 &period);
            });
        };
        return {percent(NVML_GPU_UTILIZATION_SAMPLES, rates.gpu, [&] { return has_rates; }),
                std::max(other(NVML_ENC_UTILIZATION_SAMPLES, "nvmlDeviceGetEncoderUtilization"),
                         other(NVML_DEC_UTILIZATION_SAMPLES, "nvmlDeviceGetDecoderUtilization")),
                std::max(other(NVML_JPG_UTILIZATION_SAMPLES, "nvmlDeviceGetJpgUtilization"),
                         other(NVML_OFA_UTILIZATION_SAMPLES, "nvmlDeviceGetOfaUtilization")),
                value_if(has_rates, rates.memory)};
    }

    // Nothing if the driver does not tell.
    std::optional<std::vector<nvmlProcessInfo_t>> list_processes(const Card& card, const char* call) {
        // The first drivers of 535 have a further field in each. They alone have the one call and lack the
        // other.
        const bool is_longer = library().has("nvmlDeviceGetConfComputeMemSizeInfo") &&
                               !library().has("nvmlDeviceGetRunningProcessDetailList");
        const size_t size = sizeof(nvmlProcessInfo_t) + (is_longer ? sizeof(unsigned long long) : 0);
        std::vector<nvmlProcessInfo_t> room(size_t{2} * k_most_entries);
        unsigned count = k_most_entries;
        if (library().call<decltype(nvmlDeviceGetComputeRunningProcesses_v3)>(call, card.device, &count,
                                                                              room.data()) != NVML_SUCCESS) {
            return std::nullopt;
        }
        std::vector<nvmlProcessInfo_t> running(std::min(count, k_most_entries));
        for (size_t i = 0; i < running.size(); ++i) {
            std::memcpy(&running[i], &std::as_bytes(std::span(room))[i * size], sizeof(nvmlProcessInfo_t));
        }
        return running;
    }

    void read_processes(Card& card, GpuSample& found) {
        std::vector<nvmlProcessUtilizationSample_t> samples(k_most_entries);
        unsigned count = k_most_entries;
        const nvmlReturn_t result = NVML_CALL(library(), nvmlDeviceGetProcessUtilization, card.device,
                                              samples.data(), &count, card.last_process_sample);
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

    std::optional<NvmlLibrary> m_library;
    std::map<int, Card> m_cards;
};

}  // namespace

std::unique_ptr<GpuReader> new_nvml_reader() {
    return std::make_unique<NvmlReader>();
}

}  // namespace gpu_report
