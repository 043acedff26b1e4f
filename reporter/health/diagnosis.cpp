#include "reporter/health/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>

#include "reporter/sources/ledger/checksum.h"
#include "reporter/sources/nvidia/smi.h"
#include "reporter/sources/nvidia/xid.h"
#include "reporter/support/words.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

constexpr int k_command_not_found = 127;

bool is_same_gpu(const GpuName& a, const GpuName& b) {
    return (!a.uuid.empty() && a.uuid == b.uuid) || (!a.bus_id.empty() && a.bus_id == b.bus_id);
}

GpuName name_of(const HeldGpu& device) {
    return {{}, device.uuid, plain_bus_id(device.bus_id)};
}

class Examination {
public:
    Examination(const Probe& probe, const std::vector<HeldGpu>& devices)
        : m_probe(probe),
          m_devices(devices),
          m_rows(parse_smi_rows(probe.sections["gpus"].text, k_health_fields)),
          m_lost(parse_lost_gpus(probe.sections["gpus"].text)) {
        result.saw_gpus = !m_rows.empty() && !probe.smi_hung;
    }

    void check_driver(const Node& node) {
        const auto& [text, status] = m_probe.sections["gpus"];
        for (const GpuName& gpu : m_lost) {
            add("gpu_lost", "it is lost", gpu);
        }
        if (m_probe.smi_hung) {
            add("smi_hung", "nvidia-smi hangs");
        } else if (status == k_command_not_found) {
            add("smi_missing", "nvidia-smi is not installed, or not on PATH");
        } else if (m_lost.empty() && status != 0) {
            add("smi_failed", "nvidia-smi fails: " + smi_complaint(text, status.value_or(0)));
        } else if (m_lost.empty()) {
            check_count(std::ssize(node.gpus));
        }
    }

    void check_gpus() {
        for (const SmiRow& row : m_rows) {
            if (const std::string error = row.error(); !error.empty()) {
                add(error == "GPU is lost" ? "gpu_lost" : "gpu_error", "nvidia-smi says " + quote(error),
                    row.gpu());
            }
            if (const auto count =
                    static_cast<int64_t>(row.number("ecc.errors.uncorrected.volatile.total").value_or(0));
                count > 0) {
                add("ecc", counted(count, "uncorrectable ECC error"), row.gpu());
            }
        }
        for (const SmiRow& row : parse_smi_rows(m_probe.sections["remapping"].text, k_remapping_fields)) {
            if (row.says_yes("remapped_rows.failure")) {
                add("row_remapping", "row remapping failed", row.gpu());
            } else if (row.says_yes("remapped_rows.pending")) {
                note("a row will be remapped at its next reset", row.gpu());
            }
        }
        for (const SmiRow& row : parse_smi_rows(m_probe.sections["recovery"].text, k_recovery_fields)) {
            if (const std::string action = row.text("gpu_recovery_action");
                !action.empty() && action != "None") {
                add("gpu_error", "the driver asks for " + quote(action), row.gpu());
            }
        }
    }

    void check_log(const CheckSettings& settings) {
        const std::string& log = m_probe.sections["log"].text;
        if (!log.ends_with("readable")) {
            result.notes.emplace_back(
                "Xid errors were not checked: this user can read the kernel's log neither with dmesg nor "
                "with journalctl");
        }
        const auto boot = split_words(m_probe.sections["boot"].text);
        result.boot_id = boot.empty() ? "" : boot[0];
        const double uptime = boot.size() > 1 ? parse_number<double>(boot[1]).value_or(0) : 0;
        std::map<std::tuple<std::string, int, bool>, XidEvent> latest;
        for (const XidEvent& event : parse_xids(log)) {
            if (!event.uptime || uptime - *event.uptime <= static_cast<double>(settings.xid_window)) {
                latest[{event.gpu.bus_id, event.code, event.is_harmless}] = event;
            }
        }
        for (const auto& [key, event] : latest) {
            const std::string_view meaning = meaning_of_xid(event.code);
            const std::string text =
                fmt::format("Xid {}{}{}", event.code, meaning.empty() ? "" : ", ", meaning);
            if (!event.is_harmless && std::ranges::count(settings.drain_xids, event.code) > 0) {
                Fault fault = placed("xid", text, event.gpu);
                fault.xid = event.code;
                fault.event = result.events.emplace_back(
                    fmt::format("{:x}", checksum_of(event.line.data(), event.line.size())));
                result.faults.push_back(std::move(fault));
            } else if (!event.is_harmless && !meaning.empty()) {
                note(text, event.gpu);
            }
        }
    }

    Diagnosis result;

private:
    void check_count(int64_t configured) {
        const int64_t found = std::ssize(m_rows) + count_extra_mig_devices(m_probe.sections["list"].text);
        if (found >= configured) {
            return;
        }
        const std::string text =
            fmt::format("nvidia-smi finds {} of the {} that Slurm has", found, counted(configured, "GPU"));
        std::vector<GpuName> absent;
        for (const HeldGpu& device : m_devices) {
            const GpuName gpu = name_of(device);
            if (std::ranges::none_of(m_rows,
                                     [&](const SmiRow& row) { return is_same_gpu(row.gpu(), gpu); })) {
                absent.push_back(gpu);
            }
        }
        // If the numbers differ, the ledger's list is out of date.
        for (const GpuName& gpu :
             std::ssize(absent) == configured - found ? absent : std::vector<GpuName>(1)) {
            add("gpu_missing", gpu.is_known() ? "it is missing; " + text : text, gpu);
        }
    }

    // With all the names that are known of the GPU.
    Fault placed(const char* kind, const std::string& text, GpuName gpu) const {
        const auto learn = [&](const GpuName& other) {
            if (!is_same_gpu(gpu, other)) {
                return false;
            }
            gpu = {gpu.index ? gpu.index : other.index, gpu.uuid.empty() ? other.uuid : gpu.uuid,
                   gpu.bus_id.empty() ? other.bus_id : gpu.bus_id};
            return true;
        };
        std::ranges::for_each(m_rows, learn, &SmiRow::gpu);
        std::ranges::for_each(m_lost, learn);
        std::optional<int> slurm_index;
        for (const HeldGpu& device : m_devices) {
            slurm_index = learn(name_of(device)) ? device.index : slurm_index;
        }
        gpu.uuid = shorten(printable(gpu.uuid), 48);
        return {kind, text, gpu, slurm_index};
    }

    void add(const char* kind, const std::string& text, const GpuName& gpu = {}) {
        const Fault fault = placed(kind, text, gpu);
        if (std::ranges::none_of(result.faults,
                                 [&](const Fault& known) { return known.is_same_as(fault); })) {
            result.faults.push_back(fault);
        }
    }

    void note(const std::string& text, const GpuName& gpu) {
        result.notes.push_back(placed("", text, gpu).describe());
    }

    const Probe& m_probe;
    const std::vector<HeldGpu>& m_devices;
    std::vector<SmiRow> m_rows;
    std::vector<GpuName> m_lost;
};

}  // namespace

Diagnosis diagnose(const Probe& probe, const Node& node, const std::vector<HeldGpu>& devices,
                   const CheckSettings& settings) {
    Examination examination(probe, devices);
    examination.check_driver(node);
    examination.check_gpus();
    examination.check_log(settings);
    return std::move(examination.result);
}

}  // namespace gpu_report
