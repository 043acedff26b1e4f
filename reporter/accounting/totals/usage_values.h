#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/access_scope.h"
#include "reporter/model/bill.h"
#include "reporter/model/bill_basis.h"
#include "reporter/model/coverage.h"
#include "reporter/model/demand_sample.h"
#include "reporter/model/down_time.h"
#include "reporter/model/forecast_samples.h"
#include "reporter/model/health.h"
#include "reporter/model/run.h"
#include "reporter/model/site.h"
#include "reporter/model/tariff.h"
#include "reporter/model/usage_row.h"
#include "reporter/util/error.h"

namespace gpu_report {

// What usage can be grouped by. Those up to `type` are labels of a row.
enum class UsageKey {
    cluster,
    user,
    account,
    partition,
    qos,
    state,
    type,
    node,
    gpu,
    day,
    week,
    month,
    quarter,
    year
};

std::string_view name_of(UsageKey key);
// Throws InputError, with the choices.
UsageKey parse_usage_key(std::string_view name);
std::optional<CalendarUnit> calendar_unit_of(UsageKey key);
// 0 for a key that is no label.
NameId label_for(UsageKey key, const Labels& labels);
// The window's ends, and between them the starts of the calendar's units among the keys.
std::vector<uint32_t> cuts_in(Window window, const std::vector<UsageKey>& keys, const TimeZone& zone);
// Whether groups by these keys tell nodes apart.
bool by_place(const std::vector<UsageKey>& keys);

// Empty lists select everything.
struct UsageFilter {
    std::vector<std::string> clusters;
    std::vector<std::string> users;
    std::vector<std::string> groups;
    std::vector<std::string> accounts;
    std::vector<std::string> partitions;
    std::vector<std::string> qos;
    std::vector<std::string> states;
    std::vector<std::string> types;
    std::vector<std::string> nodes;
    bool cpu_jobs_too = false;
    std::vector<std::string> job_names = {};

    // By something else than the hardware that they ran on.
    bool picks_jobs() const {
        return !users.empty() || !groups.empty() || !accounts.empty() || !partitions.empty() ||
               !qos.empty() || !states.empty() || !job_names.empty();
    }
};

// Whether the groups need the cluster as a key too, because two clusters can each have a gpu01.
bool mixes_clusters(const std::vector<UsageKey>& keys, const UsageFilter& filter,
                    const Dictionary& dictionary);

// What an answer lists.
enum class ItemKind { job, row };

// What a report needs besides the history.
struct UsageContext {
    OpenRunLimits open_runs;
    const TimeZone& zone;
    const PriceList& prices;
    const std::vector<Budget>& budgets;
    // These are asked only when needed.
    std::function<const Site&()> site;
    std::function<std::vector<std::string>(const std::string& user)> groups_of;
    AccessScope scope = {};       // to which the history has already been cut
    size_t max_items = SIZE_MAX;  // rows or jobs in one answer
    // In order of time. Only for a viewer who may see the whole cluster.
    std::function<std::vector<DemandSample>(const std::string& cluster, Window)> demand_samples = {};
    // Of these nodes, or with none of all.
    std::function<std::vector<FaultEpisode>(const std::vector<std::string>& nodes, Warnings&)> faults = {};
    std::optional<double> co2_kg_per_kwh = {};
    // In order of time, with the statements that the viewer may see. Only those bills are sure to have any,
    // of whose period the argument says that they are needed.
    std::function<std::vector<Bill>(const std::function<bool(const Bill&)>&)> closed_bills = {};
    // For the period after the last closed one. Only a viewer who may see all jobs gets the bases.
    std::function<const Adjustments&(Warnings&)> adjustments = {};
    DigestReader record_digests = {};
    std::function<std::vector<ForecastSample>(const std::string& cluster)> forecast_samples = {};
    std::function<DownTime(const std::string& cluster, Window)> down_time = {};

    // Whether the viewer has every job of these users, or of these accounts. An empty list is of all.
    bool has_all_of(const std::vector<std::string>& users, const std::vector<std::string>& accounts) const;
    // Throws InputError.
    void check_size(size_t items, ItemKind kind) const;
};

struct GpuTime {
    double gpu_seconds = 0;
    int64_t jobs = 0;
    Certainty certainty;

    bool knows_gpu_time() const {
        return gpu_seconds > 0 || !(certainty.is_blank || certainty.has(Doubt::unknown_gpus));
    }
    double gpu_hours() const { return gpu_seconds / k_hour; }
};

struct Usage : GpuTime {
    std::optional<double> cpu_seconds = 0.0;      // absent if it is known for none of the jobs
    std::optional<double> billing_seconds = 0.0;  // absent unless it is known for all
    bool cpus_partly_unknown = false;             // the figure leaves out a job for which they are unknown
    bool provisional = false;                     // it holds a run that is still open
    std::optional<double> cost = 0.0;             // absent if any of the GPU time has no price
    double peak_gpus = 0;
    double peak_cpus = 0;
    // Each job's own peak, added up.
    double summed_gpus = 0;
    double summed_cpus = 0;
    // The GPU time for which there is telemetry, and what that showed.
    double measured_seconds = 0;
    FigureValues figures;
    bool figures_are_estimates = false;  // they are stored by day, and much of them is from a part of one
    double energy_seconds = 0;           // the GPU time whose energy is known
    std::optional<double> co2_kg;

    double share_of_time(double seconds) const {
        return gpu_seconds > 0 ? std::min(seconds / gpu_seconds, 1.0) : 0;
    }

    bool is_measured() const { return figures[k_utilisation].has_value(); }
    std::optional<double> idle_hours() const { return figures[k_idle_time]; }
    double measured_share() const { return share_of_time(measured_seconds); }
    std::optional<double> billing_hours() const {
        return billing_seconds && !certainty.is_blank ? std::optional(*billing_seconds / k_hour)
                                                      : std::nullopt;
    }
    std::optional<double> cpu_hours() const {
        return cpu_seconds ? std::optional(*cpu_seconds / k_hour) : std::nullopt;
    }
};

struct UsageGroup {
    std::vector<std::string> values;  // one for each key; empty is unknown
    Window window;
    std::string node;
    std::optional<int> index;
    Usage usage;
    std::optional<double> capacity_share;
    std::shared_ptr<const BudgetUse> budget;
    bool is_partial = false;                // it may lack jobs that the viewer may not see
    std::optional<double> down_share = {};  // of its capacity, which was down or drained
};

}  // namespace gpu_report
