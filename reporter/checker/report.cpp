#include "reporter/checker/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "reporter/render/table.h"
#include "reporter/util/calendar.h"
#include "reporter/util/display_text.h"
#include "reporter/views/cluster_view.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string jobs_text(const std::vector<GpuHolder>& holders, const TimeZone& zone) {
    std::vector<std::string> jobs;
    for (const GpuHolder& holder : holders) {
        jobs.push_back(fmt::format("job {} of {} ({} {})", display_id(holder.job), holder.job.user,
                                   is_open(holder.ending) ? "since" : "until",
                                   format_local(is_open(holder.ending) ? holder.start : holder.end, zone)));
    }
    return jobs.empty() ? "no job" : join(jobs, ", ");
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

std::vector<std::string> describe(const Finding& finding, const TimeZone& zone) {
    if (!finding.jobs_are_known) {
        return {finding.fault.describe(), "  its jobs are unknown: the ledger cannot be read"};
    }
    const std::string place = finding.fault.slurm_index ? "  on it" : "  on the node's GPUs";
    return {finding.fault.describe(), place + " now: " + jobs_text(finding.jobs_now, zone),
            place + " before: " + jobs_text(finding.jobs_before, zone)};
}

std::string summary_of(const CheckReport& report) {
    return fmt::format("{}: {} healthy, {} sick, {} unchecked", counted(std::ssize(report.nodes), "node"),
                       report.count("healthy"), report.count("sick"), report.count("unchecked"));
}

std::string check_text(const CheckReport& report, const Style& style) {
    Table table({{"NODE"}, {"STATE"}, {"HEALTH"}, {"FINDING"}});
    for (const NodeCheck& node : report.nodes) {
        std::vector<std::string> lines{node.problem};
        for (const Finding& finding : node.is_sick() ? node.findings : std::vector<Finding>{}) {
            std::ranges::move(describe(finding, report.zone), std::back_inserter(lines));
        }
        lines.push_back(node.action_text);
        lines.insert(lines.end(), node.notes.begin(), node.notes.end());
        std::erase(lines, "");
        table.add({node.name,
                   node.state,
                   {node.status(), node.is_sick()         ? ink::k_red
                                   : node.problem.empty() ? ink::k_green
                                                          : ink::k_yellow},
                   lines.empty() ? "" : lines.front()});
        for (size_t i = 1; i < lines.size(); ++i) {
            table.add({"", "", "", lines[i]});
        }
    }
    return (table.empty() ? "" : table.draw(style) + "\n") + summary_of(report) + "\n";
}

std::string check_line(const CheckReport& report) {
    for (const NodeCheck& node : report.nodes) {
        if (node.is_sick() || !node.problem.empty()) {
            return shorten(printable(node.is_sick() ? node.findings.front().fault.describe() : node.problem),
                           200) +
                   "\n";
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
            faults.add(
                std::move(fault_fields(finding.fault, report.zone)
                              .json()
                              .set("jobs_now", holders_json(finding, finding.jobs_now, report.zone))
                              .set("jobs_before", holders_json(finding, finding.jobs_before, report.zone))));
        }
        Fields fields;
        fields.add("name", node.name)
            .add("state", node.state)
            .add("status", node.status())
            .add_text("error", node.problem);
        fields.add_text("action", k_actions.at(static_cast<size_t>(node.action)))
            .add_text("action_text", node.action_text);
        nodes.add(std::move(fields.json().set("faults", std::move(faults)).set("notes", node.notes)));
    }
    Json answer = Json::object();
    answer.set("cluster", report.cluster)
        .set("healthy", report.count("healthy"))
        .set("sick", report.count("sick"));
    return std::move(answer.set("unchecked", report.count("unchecked")).set("nodes", std::move(nodes)));
}

}  // namespace gpu_report
