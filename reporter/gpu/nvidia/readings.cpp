#include "reporter/gpu/nvidia/readings.h"

#include <algorithm>
#include <string_view>

#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/traits.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_gpu_fields =
    "index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,pstate,temperature.gpu,name";
constexpr std::string_view k_process_fields = "gpu_uuid,pid,used_gpu_memory,process_name";
constexpr std::string_view k_video_fields = "uuid,utilization.encoder,utilization.decoder";

std::optional<double> memory_of(const std::vector<SmiRow>& processes, const std::string& uuid) {
    double mib = 0;
    for (const SmiRow& process : processes) {
        const auto own = process.gpu().uuid == uuid ? process.number("used_gpu_memory") : 0;
        if (!own) {
            return std::nullopt;
        }
        mib += *own;
    }
    return mib;
}

}  // namespace

std::string smi_poll_fields() {
    return assignment("gpu_fields", k_gpu_fields) + assignment("process_fields", k_process_fields) +
           assignment("video_fields", k_video_fields);
}

HostReadings read_smi_poll(const Sections& sections) {
    const Section& answer = sections["gpus"];
    HostReadings found;
    found.is_installed = answer.status != k_command_not_found;
    found.has_hung = answer.status == k_command_timed_out;
    found.why_no_utilisation = "nvidia_smi_gives_no_utilisation"_msg;
    found.lists_processes = sections["processes"].status == 0;
    const std::vector<SmiRow> processes = parse_smi_rows(sections["processes"].text(), k_process_fields);
    for (const SmiRow& row : parse_smi_rows(answer.text(), k_gpu_fields)) {
        const auto used = !keeps_freed_memory(row.text("name")) ? row.number("memory.used")
                          : found.lists_processes               ? memory_of(processes, row.gpu().uuid)
                                                                : std::nullopt;
        found.cards.push_back({row.gpu(),
                               type_of_model(row.text("name")),
                               {row.number("utilization.gpu"), used, row.number("memory.total")}});
        if (const std::string error = row.error(); !error.empty()) {
            found.cards.back().fault = {"gpu_error", "nvidia_smi_says"_msg(quote(error))};
        }
    }
    if (found.cards.empty()) {
        found.complaint = smi_complaint(answer.text(), answer.status.value_or(0));
        return found;
    }
    for (const SmiRow& row : parse_smi_rows(sections["video"].text(), k_video_fields)) {
        for (HostReadings::Card& card : found.cards) {
            if (auto& percent = card.reading.utilisation; percent && card.name.uuid == row.gpu().uuid) {
                percent =
                    std::max({percent, row.number("utilization.encoder"), row.number("utilization.decoder")});
            }
        }
    }
    for (const GpuName& lost : parse_lost_gpus(answer.text())) {
        found.cards.push_back({lost, {}, {}, Symptom{"gpu_lost", "lost"_msg}});
    }
    for (const SmiRow& row : processes) {
        found.processes.push_back({row.gpu().uuid, row.text("pid"), row.text("process_name")});
    }
    return found;
}

}  // namespace gpu_report
