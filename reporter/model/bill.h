// A bill as a value, and its JSON, which is also how a closed one is stored.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/model/money.h"
#include "reporter/util/time_text.h"
#include "spank/base/json.h"

namespace gpu_report {

// Of the jobs that ran under no account.
constexpr std::string_view k_no_account = "(none)";

struct BillLine {
    std::string kind;  // gpu, cpu, memory, credit or adjustment
    Message item;
    Message note;
    std::string account;  // the statement's own, or one below it
    std::string cluster;  // empty for a credit
    double quantity = 0;
    std::optional<double> rate;
    std::optional<Cents> amount;
    bool is_complete = true;
    std::string adjusts = {};               // the closed period that it corrects
    std::vector<std::string> parents = {};  // of the account at the time, from the top
};

// Of a user, or of what was not charged for one reason.
struct BillShare {
    std::string name;
    double gpu_hours = 0;
    std::optional<double> cpu_hours = 0.0;
    std::optional<Cents> amount = 0;
};

// Why time was not charged: one of these, or a state of Slurm's. Closed bills and programs compare them.
constexpr std::string_view k_failed_launch = "failed launch";
constexpr std::string_view k_unknown_requeue = "requeued for an unknown cause";
Message describe_not_charged(std::string_view reason);

struct BudgetLeft {
    std::string period;
    std::string unit;  // as BudgetUse::unit()
    double limit = 0;
    double used = 0;
    double left = 0;
    bool is_complete = true;
    bool is_estimate = false;
};

struct Statement {
    std::string account;
    std::string parent = {};
    std::vector<BillLine> lines = {};
    std::vector<BillShare> users = {};
    std::vector<BillShare> not_charged = {};
    std::vector<BudgetLeft> budgets = {};
    double gpu_hours = 0;
    double measured_gpu_hours = 0;
    double idle_gpu_hours = 0;
    bool has_gap = false;
    bool is_estimate = false;
    std::vector<Message> problems = {};  // those of the bill that concern it

    // Of the lines that have an amount.
    Cents sum() const;
    bool is_priced() const;
    bool is_complete() const { return is_priced() && !has_gap && !is_estimate; }
};

struct Bill {
    std::string period;
    // Periods are compared by their dates, which a change of the site's zone leaves alone.
    std::string first_day;
    std::string last_day;
    Window window;
    std::string from;  // the window, in the site's zone
    std::string to;
    std::string timezone;
    std::string currency;
    std::string issuer;
    std::string closed;  // the time, or empty for a draft
    bool is_over = false;
    std::vector<Message> problems;  // why it is not closed without --force
    std::vector<Statement> statements;

    // Unknown while some time has no price. Closing fixes it at what has one.
    std::optional<Cents> total_of(const Statement& statement) const;
    // Each line once, though the statements of parents repeat it.
    std::vector<const BillLine*> distinct_lines() const;
    std::optional<Cents> total() const;
};

// Worded for the reader.
Json bill_json(const Bill& bill);
// For a file, or for another gpu-report: in English, with the ids beside it.
Json stored_bill_json(const Bill& bill);
// Nothing unless it is a whole bill, whose lines add up to its totals.
std::optional<Bill> parse_bill(std::string_view json);

}  // namespace gpu_report
