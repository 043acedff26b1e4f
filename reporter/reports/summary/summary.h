// A period of one group or of the whole site, from the engines of the other reports.
#pragma once

#include "reporter/accounting/demand/demand.h"
#include "reporter/accounting/usage/lending.h"
#include "reporter/accounting/usage/memory_need.h"
#include "reporter/accounting/usage/usage.h"
#include "reporter/accounting/waits/waits.h"
#include "reporter/diagnosis/failures.h"
#include "reporter/scheduler/allocation/allocation.h"
#include "reporter/scheduler/allocation/own_nodes.h"

namespace gpu_report {

// What is told of the whole, and of each member, department and type. Each is absent if no job counts for it.
struct SummaryRow {
    std::string name;
    std::optional<Usage> usage = {};
    std::optional<Usage> before = {};
    WaitFigures waits = {};
    std::optional<UsageByCause> failures = {};
    std::optional<double> capacity_share = {};
    std::optional<double> down_share = {};
};

struct Summary {
    std::vector<std::string> accounts;  // empty for the site
    Window window;
    Window window_before;
    std::string currency;
    bool is_priced = false;
    bool counts_cpu_jobs = false;  // because they have a price
    Coverage coverage = {};
    Coverage coverage_before = {};

    SummaryRow total = {};
    UsageKey step = UsageKey::month;
    std::vector<UsageGroup> over_time = {};
    std::vector<SummaryRow> parts = {};  // members of a group, or departments
    std::vector<SummaryRow> types = {};
    std::vector<BudgetUse> budgets = {};

    // Of a group:
    std::vector<GpuAllowance> allocations = {};
    std::vector<std::pair<OwnNodes, Lending>> own_nodes = {};
    // Of the site:
    std::vector<TypeDemand> demand = {};
    std::optional<MemoryNeed> memory = {};
};

// Of one who has no job in that time.
inline Usage unused_in(const Coverage& coverage) {
    Usage usage;
    usage.certainty = coverage.certainty();
    usage.certainty.doubts = 0;
    return usage;
}

inline std::optional<double> lost_hours_of(const SummaryRow& row, const Summary& summary) {
    return summary.coverage.certainty().is_blank
               ? std::nullopt
               : std::optional(row.failures ? row.failures->lost_gpu_seconds() / k_hour : 0);
}

// The filter has only clusters and accounts.
Summary find_summary(History& history, const UsageFilter& filter, Window window,
                     const std::vector<OwnNodes>& own_nodes, const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
