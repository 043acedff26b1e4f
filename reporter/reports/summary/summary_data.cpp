#include "reporter/reports/summary/summary_view.h"
#include "reporter/util/json_list.h"
#include "reporter/views/budgets_view.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

Fields& add_usage(Fields& fields, const Usage& usage, const Summary& summary) {
    add_hours(fields, usage).add("billing_hours", usage.billing_hours()).add("jobs", usage.jobs);
    if (summary.is_priced) {
        fields.add("cost", usage.certainty.is_blank ? std::nullopt : usage.cost);
    }
    return add_completeness(add_measured(add_certainty(fields, usage), usage), usage.certainty);
}

Fields row_fields(const SummaryRow& row, const char* key, const Summary& summary) {
    Fields fields;
    if (key != nullptr) {
        fields.add_text(key, row.name);
    }
    add_usage(fields, row.usage.value_or(unused_in(summary.coverage)), summary);
    fields.add("median_wait_seconds", row.waits.median).add("p90_wait_seconds", row.waits.p90);
    if (key != nullptr && std::string_view(key) == "type") {
        fields.add("capacity_share", row.capacity_share).add("down_share", row.down_share);
    } else {
        fields.add("lost_gpu_hours", lost_hours_of(row, summary));
    }
    return fields;
}

Json row_json(const SummaryRow& row, const char* key, const Summary& summary) {
    Fields before;
    add_usage(before, row.before.value_or(unused_in(summary.coverage_before)), summary);
    return row_fields(row, key, summary).json().set("before", before.json());
}

Json allowance_json(const GpuAllowance& row) {
    return Fields()
        .add("cluster", row.cluster)
        .add_text("account", row.account)
        .add_text("qos", row.qos)
        .add_text("type", row.type)
        .add("limit_gpu_hours", row.limit_hours)
        .add("used_gpu_hours", row.used_hours)
        .add("left_gpu_hours", row.left_hours())
        .add("lasting_per_day", row.lasting_rate)
        .json();
}

Json own_nodes_json(const std::pair<OwnNodes, Lending>& entry) {
    const auto& [own, lending] = entry;
    return Json::object()
        .set("cluster", own.cluster)
        .set("partitions", own.partitions)
        .set("nodes", own.nodes)
        .set("own_gpu_hours", lending.own_use / k_hour)
        .set("lent_gpu_hours", lending.lent ? Json(*lending.lent / k_hour) : nullptr)
        .set("borrowed_gpu_hours", lending.borrowed / k_hour);
}

Json type_demand_json(const TypeDemand& type) {
    const DemandFigures figures(type.total);
    return Fields()
        .add("cluster", type.cluster)
        .add_text("type", type.type)
        .add("gpus", figures.gpus())
        .add("held", figures.of(figures.sums.held))
        .add("queued", figures.of(figures.sums.queued))
        .add("peak_queued", figures.sums.most_queued)
        .add("full_share", figures.full())
        .add("queued_lower_bound", type.total.queued_is_lower_bound())
        .json();
}

Json memory_json(const MemoryNeed& need) {
    return Json::object()
        .set("measured_share", need.measured_share)
        .set("classes", list_of(need.classes, [](const MemoryNeed::Class& one) {
                 return Json::object()
                     .set("up_to_gib", one.most_gib)
                     .set("runs", one.runs)
                     .set("gpu_hours", one.gpu_seconds / k_hour)
                     .set("share_that_fits", one.share_that_fits);
             }));
}

}  // namespace

std::string summary_csv(const Summary& summary) {
    const char* const key = summary.accounts.empty() ? "department" : "user";
    return csv_of(summary.parts, [&](const SummaryRow& row) { return row_fields(row, key, summary); });
}

Json summary_json(const Summary& summary, const TimeZone& zone) {
    const bool is_of_site = summary.accounts.empty();
    Json answer = window_fields(summary.window, zone).json();
    answer.set("accounts", summary.accounts)
        .set("period_before", window_fields(summary.window_before, zone).json());
    if (summary.is_priced) {
        answer.set("currency", text_or_null(summary.currency));
    }
    answer.set("total", row_json(summary.total, nullptr, summary))
        .set("coverage", coverage_json(summary.coverage, zone));
    answer.set("over_time", list_of(summary.over_time, [&](const UsageGroup& step) {
                   Fields fields;
                   return add_usage(fields.add("period", step.values.back()), step.usage, summary).json();
               }));
    answer.set(is_of_site ? "departments" : "members", list_of(summary.parts, [&](const SummaryRow& row) {
                   return row_json(row, is_of_site ? "department" : "user", summary);
               }));
    answer.set("types",
               list_of(summary.types, [&](const SummaryRow& row) { return row_json(row, "type", summary); }));
    answer.set("budgets", list_of(summary.budgets, budget_json));
    if (summary.memory) {
        return answer.set("demand", list_of(summary.demand, type_demand_json))
            .set("gpu_memory", memory_json(*summary.memory));
    }
    return answer.set("allocations", list_of(summary.allocations, allowance_json))
        .set("own_nodes", list_of(summary.own_nodes, own_nodes_json));
}

}  // namespace gpu_report
