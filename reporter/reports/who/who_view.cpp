#include "reporter/reports/who/who_view.h"

#include <fmt/core.h>

#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

Fields fields_of(const GpuHolder& holder, const TimeZone& zone) {
    const auto& gpu = holder.gpu;
    Fields fields;
    fields.add("cluster", holder.job.cluster)
        .add("node", holder.node)
        .add("index", gpu ? std::optional<int64_t>(gpu->index) : std::nullopt);
    fields.add("job", int64_t{holder.job.id}).add("user", holder.job.user);
    fields.add("start", format_iso(holder.start, zone))
        .add_text("end", end_text(holder.end, holder.ending, format_iso, zone));
    fields.add("display_id", display_id(holder.job))
        .add_text("name", holder.job.name)
        .add_text("account", holder.job.account);
    fields.add_text("type", holder.type)
        .add_text("uuid", gpu ? gpu->uuid : "")
        .add("share", gpu ? gpu->share : std::nullopt);
    return fields.add("end_estimated", holder.ending == Ending::estimated)
        .add("end_lost", holder.has_lost_end)
        .add("counted_until", format_iso(holder.end, zone));
}

}  // namespace

std::string who_text(const std::vector<GpuHolder>& holders, const std::string& subject, Window window,
                     const TimeZone& zone, const Style& style) {
    const std::string when = window.length() == 1
                                 ? fmt::format("at {} ({})", format_local(window.from, zone), zone.name())
                                 : "from " + describe(window, zone);
    if (holders.empty()) {
        return style.line(fmt::format("No recorded job held {} {}.", printable(subject), when));
    }
    Table table({{"GPU"}, {"JOB"}, {"USER"}, {"START"}, {"END"}, {"NAME", Table::Column::shrinks, 1}});
    for (const GpuHolder& holder : holders) {
        const std::string end = end_text(holder.end, holder.ending, format_local, zone);
        const bool is_part = holder.gpu && holder.gpu->share != 1.0;
        table.add({holder.node + ":" + (holder.gpu ? std::to_string(holder.gpu->index) : k_unknown) +
                       (is_part ? " (part)" : ""),
                   display_id(holder.job), holder.job.user, format_local(holder.start, zone),
                   holder.has_lost_end ? "not recorded"
                   : end.empty()       ? "running"
                                       : (holder.ending == Ending::estimated ? "by " : "") + end,
                   holder.job.name});
    }
    return style.line(printable(subject) + " " + when, ink::k_bold) + "\n" + table.draw(style);
}

Json who_json(const std::vector<GpuHolder>& holders, Window window, const TimeZone& zone) {
    Json list = Json::array();
    for (const GpuHolder& holder : holders) {
        list.add(fields_of(holder, zone).json());
    }
    return std::move(window_fields(window, zone).json().set("holders", std::move(list)));
}

std::string who_csv(const std::vector<GpuHolder>& holders, const TimeZone& zone) {
    std::string text = fields_of(GpuHolder{}, zone).csv_header();
    for (const GpuHolder& holder : holders) {
        text += fields_of(holder, zone).csv_row();
    }
    return text;
}

}  // namespace gpu_report
