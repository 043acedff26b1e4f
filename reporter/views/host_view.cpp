#include "reporter/views/host_view.h"

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "reporter/model/names.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

constexpr size_t k_bar_width = 6;

std::string meter(std::optional<double> part, std::optional<double> whole, const Style& style) {
    if (!part || !(whole > 0)) {
        return std::string(k_bar_width + 2, ' ');
    }
    const std::string bar = style.bar(*part / whole.value(), k_bar_width);
    return "[" + bar + std::string(k_bar_width - display_width(bar), ' ') + "]";
}

Message state_of(const FreeGpu& entry, const FreeNode& node, const Cluster& host) {
    std::vector<Message> parts;
    for (const Fault& fault : node.node->faults) {
        if (entry.gpu->is_sick && fault.gpu.bus_id == entry.gpu->bus_id) {
            parts.push_back("sick"_msg(fault.text));
        }
    }
    for (const size_t holder : entry.gpu->holders) {
        const Job& job = host.jobs[holder];
        const std::string& name = job.info.name;
        parts.push_back(job.is_process ? "held_by_process"_msg(job.info.user, job.label(),
                                                               name.substr(name.rfind('/') + 1))
                                       : "held_by_job"_msg(job.info.user, job.label(), name));
    }
    return !parts.empty()                    ? joined(parts, ", ")
           : entry.status == GpuStatus::free ? "gpu_is_free"_msg
           : entry.status == GpuStatus::used ? "gpu_is_busy"_msg
                                             : reason_on(node);
}

}  // namespace

std::string hosts_text(const LiveReports& reports, const Style& style) {
    Table table({{"title_server"_msg, Column::shrinks},
                 {"title_gpu"_msg, Column::right},
                 {"title_type"_msg},
                 {"title_use"_msg},
                 {"title_gpu_memory"_msg},
                 {"title_who"_msg, Column::shrinks}});
    GpuCounts counts;
    for (const FreeReport& report : reports.clusters) {
        if (!report.cluster->is_host || report.nodes.empty()) {
            continue;
        }
        for (const FreeGpu& entry : report.nodes.front().gpus) {
            const Gpu& gpu = *entry.gpu;
            const Reading& reading = gpu.reading;
            const std::string use = percent_text(reading.utilisation);
            counts.add(entry.status);
            table.add(
                {report.cluster->name,
                 gpu.index ? std::to_string(*gpu.index) : k_unknown,
                 gpu.type.empty() ? k_unknown : gpu.type,
                 fmt::format("{} {:>4}", meter(reading.utilisation, 100, style), use),
                 fmt::format("{} {:>2}/{}G", meter(reading.memory_used_mib, reading.memory_total_mib, style),
                             gibibytes(reading.memory_used_mib), gibibytes(reading.memory_total_mib)),
                 {state_of(entry, report.nodes.front(), *report.cluster), gpu.is_sick ? ink::k_red
                                                                          : entry.status == GpuStatus::free
                                                                              ? ink::k_green
                                                                              : ""}});
        }
    }
    return table.empty()
               ? ""
               : style.paint("servers_gpus_free"_msg(counts.free, counts.total()).text(), ink::k_bold) +
                     "\n\n" + table.draw(style);
}

}  // namespace gpu_report
