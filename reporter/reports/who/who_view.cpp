#include "reporter/reports/who/who_view.h"

#include "reporter/render/table.h"
#include "reporter/util/json_list.h"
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
    fields.add("start", IsoTime(holder.start, zone))
        .add_text("end", end_text(holder.end, holder.ending, format_iso, zone));
    fields.add("display_id", display_id(holder.job))
        .add_text("name", holder.job.name)
        .add_text("account", holder.job.account);
    fields.add_text("type", holder.type)
        .add_text("uuid", gpu ? std::string_view(gpu->uuid) : "")
        .add("share", gpu ? gpu->share : std::nullopt);
    return fields.add("end_estimated", holder.ending == Ending::estimated)
        .add("end_lost", holder.has_lost_end)
        .add("counted_until", IsoTime(holder.end, zone));
}

}  // namespace

std::string who_text(const std::vector<GpuHolder>& holders, const std::string& subject, Window window,
                     const TimeZone& zone, const Style& style) {
    const bool is_moment = window.length() == 1;
    const Message when = is_moment ? "with_particulars"_msg(format_local(window.from, zone), zone.name())
                                   : describe(window, zone);
    if (holders.empty()) {
        return style.line(is_moment ? "nobody_held_at"_msg(subject, when)
                                    : "nobody_held_from"_msg(subject, when));
    }
    Table table({{"title_gpu"_msg},
                 {"title_job"_msg},
                 {"title_user"_msg},
                 {"title_start"_msg},
                 {"title_end"_msg},
                 {"title_name"_msg, Table::Column::shrinks, 1}});
    table.add_many(holders.size(), [&](size_t number, Table::Row& row) {
        const GpuHolder& holder = holders[number];
        const std::string end = end_text(holder.end, holder.ending, format_local, zone);
        const bool is_part = holder.gpu && holder.gpu->share != 1.0;
        const std::string gpu =
            holder.node + ":" + (holder.gpu ? std::to_string(holder.gpu->index) : k_unknown);
        row = {is_part ? Table::Cell("part_of_gpu"_msg(gpu)) : gpu,
               display_id(holder.job),
               holder.job.user,
               format_local(holder.start, zone),
               holder.has_lost_end                  ? "end_not_recorded"_msg
               : end.empty()                        ? "still_running"_msg
               : holder.ending == Ending::estimated ? "ended_by"_msg(end)
                                                    : verbatim(end),
               holder.job.name};
    });
    return style.line(is_moment ? "holders_at"_msg(subject, when) : "holders_from"_msg(subject, when),
                      ink::k_bold) +
           "\n" + table.draw(style);
}

Json who_json(const std::vector<GpuHolder>& holders, Window window, const TimeZone& zone) {
    const Json list =
        long_list_of(holders, [&](const GpuHolder& holder) { return fields_of(holder, zone).json(); });
    return std::move(window_fields(window, zone).json().set("holders", list));
}

std::string who_csv(const std::vector<GpuHolder>& holders, const TimeZone& zone) {
    return csv_of(holders, [&](const GpuHolder& holder) { return fields_of(holder, zone); });
}

}  // namespace gpu_report
