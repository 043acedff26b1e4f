#include "reporter/checker/report.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "reporter/render/table.h"
#include "reporter/util/calendar.h"
#include "reporter/util/display_text.h"
#include "reporter/views/cluster_view.h"

namespace gpu_report {
namespace {

Message jobs_text(const std::vector<GpuHolder>& holders, const TimeZone& zone) {
    std::vector<Message> jobs;
    for (const GpuHolder& holder : holders) {
        const std::string id = display_id(holder.job);
        jobs.push_back(is_open(holder.ending)
                           ? "holder_since"_msg(id, holder.job.user, format_local(holder.start, zone))
                           : "holder_until"_msg(id, holder.job.user, format_local(holder.end, zone)));
    }
    return jobs.empty() ? "no_holder"_msg : joined(std::move(jobs), ", ");
}

Table::Cell health_cell(const NodeCheck& node) {
    return node.is_sick()         ? Table::Cell("health_sick"_msg, ink::k_red)
           : node.problem.empty() ? Table::Cell("health_healthy"_msg, ink::k_green)
                                  : Table::Cell("health_unchecked"_msg, ink::k_yellow);
}

Json holders_json(const Finding& finding, const std::vector<GpuHolder>& holders, const TimeZone& zone) {
    Json jobs = Json::array();
    for (const GpuHolder& holder : holders) {
        Fields fields;
        fields.add("job", int64_t{holder.job.id})
            .add("display_id", display_id(holder.job))
            .add("user", holder.job.user)
            .add_text("name", holder.job.name);
        jobs.add(fields.add("start", format_iso(holder.start, zone))
                     .add_text("end", is_open(holder.ending) ? "" : format_iso(holder.end, zone))
                     .json());
    }
    return finding.jobs_are_known ? std::move(jobs) : Json(nullptr);
}

}  // namespace

int64_t CheckReport::count(std::string_view status) const {
    return std::ranges::count(nodes, status, &NodeCheck::status);
}

std::vector<Message> describe(const Finding& finding, const TimeZone& zone) {
    if (!finding.jobs_are_known) {
        return {finding.fault.describe(), "indented"_msg("fault_jobs_unknown"_msg)};
    }
    const bool is_one_gpu = finding.fault.slurm_index.has_value();
    const Message now = jobs_text(finding.jobs_now, zone);
    const Message before = jobs_text(finding.jobs_before, zone);
    return {finding.fault.describe(),
            "indented"_msg(is_one_gpu ? "on_gpu_now"_msg(now) : "on_node_now"_msg(now)),
            "indented"_msg(is_one_gpu ? "on_gpu_before"_msg(before) : "on_node_before"_msg(before))};
}

Message summary_of(const CheckReport& report) {
    return "check_summary"_msg(report.nodes.size(), report.count("healthy"), report.count("sick"),
                               report.count("unchecked"));
}

std::string check_text(const CheckReport& report, const Style& style) {
    Table table({{"title_node"_msg}, {"title_state"_msg}, {"title_health"_msg}, {"title_finding"_msg}});
    for (const NodeCheck& node : report.nodes) {
        std::vector<Message> lines{node.problem};
        for (const Finding& finding : node.is_sick() ? node.findings : std::vector<Finding>{}) {
            std::ranges::move(describe(finding, report.zone), std::back_inserter(lines));
        }
        lines.push_back(node.action_text);
        lines.insert(lines.end(), node.notes.begin(), node.notes.end());
        std::erase(lines, Message());
        table.add({node.name, node.state, health_cell(node), lines.empty() ? Message() : lines.front()});
        for (size_t i = 1; i < lines.size(); ++i) {
            table.add({"", "", "", lines[i]});
        }
    }
    return (table.empty() ? "" : table.draw(style) + "\n") + summary_of(report).text() + "\n";
}

std::string check_line(const CheckReport& report) {
    for (const NodeCheck& node : report.nodes) {
        if (node.is_sick() || !node.problem.empty()) {
            const Message first = node.is_sick() ? node.findings.front().fault.describe() : node.problem;
            return shorten(printable(first.english()), 200) + "\n";
        }
    }
    return "healthy\n";
}

Json check_json(const CheckReport& report) {
    constexpr std::array k_actions = {"",           "drained", "would_drain", "already_drained",
                                      "left_alone", "capped",  "resumed",     "failed"};
    Json nodes = Json::array();
    for (const NodeCheck& node : report.nodes) {
        Json faults = Json::array();
        for (const Finding& finding : node.findings) {
            faults.add(fault_fields(finding.fault, report.zone)
                           .json()
                           .set("jobs_now", holders_json(finding, finding.jobs_now, report.zone))
                           .set("jobs_before", holders_json(finding, finding.jobs_before, report.zone)));
        }
        Fields fields;
        fields.add("name", node.name)
            .add("state", node.state)
            .add("status", node.status())
            .add_text("error", node.problem);
        fields.add_text("action", k_actions.at(static_cast<size_t>(node.action)))
            .add_text("action_text", node.action_text);
        nodes.add(fields.json().set("faults", faults).set("notes", node.notes));
    }
    Json answer = Json::object();
    answer.set("cluster", report.cluster)
        .set("healthy", report.count("healthy"))
        .set("sick", report.count("sick"));
    return std::move(answer.set("unchecked", report.count("unchecked")).set("nodes", nodes));
}

}  // namespace gpu_report
