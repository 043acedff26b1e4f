#include "reporter/views/coverage_view.h"

namespace gpu_report {

Message describe(Window window, const TimeZone& zone) {
    return "window_in_zone"_msg(format_local(window.from, zone), format_local(window.to, zone), zone.name());
}

Json coverage_json(const Coverage& coverage, const TimeZone& zone) {
    const auto time_text = [&](std::optional<Time> time) { return time ? format_iso(*time, zone) : ""; };
    Json gaps = Json::array();
    for (const Gap& gap : coverage.gaps) {
        const Window part = clipped(gap.during, coverage.window);
        gaps.add(Fields()
                     .add_text("kind", gap.kind_name())
                     .add_text("cluster", gap.cluster)
                     .add("from", time_text(part.from))
                     .add("to", time_text(part.to))
                     .json());
    }
    Fields fields;
    fields.add("complete", coverage.certainty().is_complete())
        .add_text("recording_began", time_text(coverage.recording_began))
        .add_text("slurm_read_until", time_text(coverage.slurm_read_until));
    for (size_t doubt = 0; doubt < k_doubt_names.size(); ++doubt) {
        fields.add(k_doubt_names.at(doubt), coverage.jobs.at(doubt).jobs);
    }
    return std::move(fields.json().set("gaps", gaps));
}

Fields& add_completeness(Fields& fields, Certainty certainty) {
    return fields.add_last("complete", certainty.is_complete()).add_last("doubts", certainty.names());
}

}  // namespace gpu_report
