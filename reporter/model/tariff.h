// What jobs cost, and how much may be used.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/model/money.h"
#include "reporter/util/time_text.h"

namespace gpu_report {

enum class Resource { gpu, cpu, memory, billing };
inline constexpr std::array k_resources{Resource::gpu, Resource::cpu, Resource::memory, Resource::billing};

struct Price {
    std::string type;       // of GPU: "*" for any, and "untyped" for those with no type
    std::string partition;  // empty for any
    std::string qos;        // empty for any
    Time from = 0;
    double per_hour = 0;     // of a GPU, a CPU, a GiB or a billing unit
    std::string place = {};  // in the config
    Resource resource = Resource::gpu;
};

struct Credit {
    std::string account;
    Time day = 0;
    Cents amount = 0;
    std::string reason;
    std::string place = {};  // in the config
};

// What Slurm multiplies the usage of a QOS's jobs by.
struct UsageFactor {
    std::string cluster;
    std::string qos;
    Time from = 0;
    double factor = 1;
};

struct PriceList {
    std::string currency;
    std::vector<Price> prices;
    std::vector<std::string> not_charged = {};  // states of jobs
    std::vector<Credit> credits = {};
    // Each closed period keeps the list that it was billed by, in order of time.
    std::vector<PriceList> closed = {};
    // Of such a list.
    Window period = {};
    std::string bill_file = {};
    // Only where the site asks for them. In order of time.
    std::optional<std::vector<UsageFactor>> usage_factors = {};

    // One with no name is taken for any.
    bool has_currency(std::string_view name) const;
    const PriceList& in_force_at(Time time) const;
    std::vector<Credit> credits_in(Window window) const;
    // The most specific price in force: by QOS, then by partition, then by type, then the newest. May be
    // null.
    const Price* price_at(Time time, Resource resource, std::string_view type, std::string_view partition,
                          std::string_view qos) const;
    // Nothing if it is asked for and unknown. Before its first record, a QOS has the factor of that.
    std::optional<double> usage_factor_at(Time time, std::string_view cluster, std::string_view qos) const;
    // The ascending times at which a price or a factor takes force, beginning with 0.
    std::vector<Time> changes() const;
};

struct Budget {
    enum class Holder { account, user };
    enum class Unit { gpu_hours, billing_hours, money };

    Holder holder = Holder::account;
    std::string name;
    // One of these two: a budget for each calendar unit, or for one period.
    std::optional<CalendarUnit> every;
    Window period;
    std::string period_name;
    double limit = 0;
    TimeZone zone = {};      // of its periods and days
    std::string place = {};  // in the config
    Unit unit = Unit::gpu_hours;
};

// What new jobs can still use, of a budget or of one of Slurm's limits.
inline double left_of(double limit, double used, double committed) {
    return std::max(limit - used - committed, 0.0);
}

// A budget's unit is one of these or a currency. Closed bills and programs compare them.
constexpr std::string_view k_gpu_hours_unit = "GPU-hours";
constexpr std::string_view k_billing_hours_unit = "billing-hours";
Message describe_budget_unit(std::string_view unit);

// How much of a budget has been used at some time.
struct BudgetUse {
    Budget::Holder holder = Budget::Holder::account;
    std::string name;
    std::string period_name;
    Window period;
    std::string currency;  // empty for hours
    double limit = 0;
    TimeZone zone = {};  // in which its days are told
    double used = 0;
    bool is_lower_bound = false;
    bool is_estimate = false;
    std::vector<Message> problems = {};  // why it is one of those
    double committed = 0;                // what running jobs will add, if they run to their time limits
    bool is_used_up = false;
    // The day on which it ran out, or will. Absent if it lasts the period.
    std::optional<Time> runs_out = {};
    std::vector<std::pair<Time, double>> by_day = {};  // what had been used at the end of each
    Resource resource = Resource::gpu;                 // whose hours it counts, unless it is of money
    // What can be used in each day that is left, so that it just lasts. Absent once the period is over.
    std::optional<double> lasting_rate = {};

    bool is_money() const { return !currency.empty(); }
    std::string unit() const {
        return is_money() ? currency
                          : std::string(resource == Resource::gpu ? k_gpu_hours_unit : k_billing_hours_unit);
    }
    bool is_complete() const { return !is_lower_bound && !is_estimate; }
    double left() const {
        const double rest = left_of(limit, used, committed);
        return is_money() ? std::round(rest * 100) / 100 : rest;
    }
    // Such as 2026-12-01; empty if it lasts.
    std::string last_day() const { return runs_out ? name_of(CalendarUnit::day, *runs_out, zone) : ""; }
    std::optional<double> share() const { return limit > 0 ? std::optional(used / limit) : std::nullopt; }
};

}  // namespace gpu_report
