// What jobs are charged for, as bills and budgets add it up.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reporter/accounting/totals/slicer.h"
#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"

namespace gpu_report {

// What jobs with the same labels used during a time in which no price changed and no account moved.
struct Charge {
    // The names last as long as the history.
    std::string_view cluster;
    std::string_view account;
    std::string_view user;
    std::string_view type;
    std::string_view why_not_charged;  // empty if it is charged
    std::string parents;  // of the account at that time, from the top, each ending in a line break
    Time from = 0;
    JobId job = 0;  // only if they are kept apart
    Rates rates;
    JobDoubts doubts = {};  // a job is counted in just one of its charges
    Quantities used = {};
    double measured_seconds = 0;
    double idle_seconds = 0;
    // Of each job that still runs: what it holds in a second, and when its time limit ends it.
    std::vector<std::pair<Quantities, Time>> running = {};

    bool is_charged() const { return why_not_charged.empty(); }
};

struct ChargeQuery {
    std::vector<Time> cuts;  // it runs from the first to the last, and no charge spans one
    std::function<bool(const std::string& cluster, const std::string& account, const std::string& user)>
        is_wanted = {};
    bool keeps_jobs_apart = false;
    bool with_idle_time = true;
};

// Of all jobs, or all that are wanted, with or without GPUs.
std::vector<Charge> find_charges(History& history, ChargeQuery query, const UsageContext& context);

// The names in Charge::parents.
std::vector<std::string> names_in_parents(std::string_view parents);

// One resource at one price, for one account on one cluster. Each is rounded by itself.
struct ChargeLine {
    std::string_view cluster;
    std::string_view account;
    std::string_view parents;
    Resource resource = Resource::gpu;
    std::string_view type;
    const Price* price = nullptr;
    double quantity = 0;
    bool has_unknown_part = false;
    std::map<std::string_view, double> by_user = {};

    double hours() const { return quantity / static_cast<double>(Quantities::unit_of(resource)); }
    std::optional<Cents> amount() const {
        return price == nullptr
                   ? std::nullopt
                   : std::optional(amount_for(quantity, Quantities::unit_of(resource), price->per_hour));
    }
    bool is_complete() const { return price != nullptr && !has_unknown_part; }
};

using Charges = std::vector<const Charge*>;

// Whether they are charged or not.
std::vector<ChargeLine> lines_of(const Charges& charges);
JobDoubts doubts_of(const Charges& charges);

}  // namespace gpu_report
