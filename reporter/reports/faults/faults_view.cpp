#include "reporter/reports/faults/faults_view.h"

#include <fmt/core.h>
#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"

namespace gpu_report {

namespace {

double in_hours(Seconds seconds) {
    return static_cast<double>(seconds) / k_hour;
}

std::vector<std::string> jobs_of(const CardFaults::Entry& entry) {
    std::vector<std::string> jobs;
    for (const GpuHolder& holder : entry.jobs) {
        jobs.push_back(fmt::format("{} ({})", display_id(holder.job), holder.job.user));
    }
    return jobs;
}

Fields episode_fields(const CardFaults::Entry& entry, const TimeZone& zone) {
    const FaultEpisode& episode = entry.episode;
    const Fault& fault = episode.fault;
    Fields fields;
    fields.add_text("uuid", fault.gpu.uuid)
        .add("cluster", episode.cluster)
        .add("node", episode.node)
        .add("slurm_index", std::optional<int64_t>(fault.slurm_index));
    fields.add_text("bus_id", fault.gpu.bus_id)
        .add("kind", fault.kind)
        .add("xid", std::optional<int64_t>(fault.xid))
        .add("text", fault.text);
    return fields.add("since", format_iso(fault.since, zone))
        .add_text("until", episode.cleared ? format_iso(*episode.cleared, zone) : "")
        .add("out_of_service_hours", in_hours(entry.out_of_service.length()));
}

}  // namespace

std::string faults_text(const std::vector<CardFaults>& cards, Window window, const TimeZone& zone,
                        const Style& style) {
    const Message when = describe(window, zone);
    std::string text = style.line(cards.empty() ? "no_fault_recorded"_msg(when) : "faults_from"_msg(when));
    for (const CardFaults& card : cards) {
        text += "\n" +
                style.line(card.uuid.empty() ? "no_card_known"_msg(card.faults.front().episode.node)
                                             : verbatim(card.uuid),
                           ink::k_bold) +
                style.line("faults_of_card"_msg(card.faults.size(),
                                                format_amount(in_hours(card.time_out_of_service())),
                                                card.job_ids().size()));
        Table table({{"title_found"_msg},
                     {"title_gone"_msg},
                     {"title_where"_msg},
                     {"title_fault"_msg, Table::Column::shrinks}});
        for (const CardFaults::Entry& entry : card.faults) {
            const FaultEpisode& episode = entry.episode;
            const auto index = episode.fault.slurm_index;
            table.add({format_local(episode.fault.since, zone).substr(0, 16),
                       episode.cleared ? verbatim(format_local(*episode.cleared, zone).substr(0, 16))
                                       : "not_gone_yet"_msg,
                       fmt::format("{} {}{}", episode.cluster, episode.node,
                                   index ? fmt::format(":{}", *index) : ""),
                       episode.fault.text});
            if (!entry.jobs.empty()) {
                table.add_note("jobs_hit"_msg(listed(jobs_of(entry), 20)));
            }
        }
        text += table.draw(style);
    }
    return text;
}

Json faults_json(const std::vector<CardFaults>& cards, Window window, const TimeZone& zone) {
    Json list = Json::array();
    for (const CardFaults& card : cards) {
        Json faults = Json::array();
        for (const CardFaults::Entry& entry : card.faults) {
            Json jobs = Json::array();
            for (const GpuHolder& holder : entry.jobs) {
                jobs.add(Json::object()
                             .set("job", holder.job.id)
                             .set("display_id", display_id(holder.job))
                             .set("user", holder.job.user));
            }
            faults.add(episode_fields(entry, zone).json().set("jobs", jobs));
        }
        Json item = Json::object();
        item.set("uuid", text_or_null(card.uuid))
            .set("out_of_service_hours", in_hours(card.time_out_of_service()))
            .set("jobs_hit", card.job_ids().size());
        list.add(item.set("faults", faults));
    }
    return std::move(window_fields(window, zone).json().set("cards", list));
}

std::string faults_csv(const std::vector<CardFaults>& cards, const TimeZone& zone) {
    const auto fields_of = [&](const CardFaults::Entry& entry) {
        return episode_fields(entry, zone).add("jobs", join(jobs_of(entry), " "));
    };
    std::string text = fields_of({}).csv_header();
    for (const CardFaults& card : cards) {
        for (const CardFaults::Entry& entry : card.faults) {
            fields_of(entry).append_csv_row(text);
        }
    }
    return text;
}

}  // namespace gpu_report
