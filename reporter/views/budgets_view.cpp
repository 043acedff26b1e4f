#include "reporter/views/budgets_view.h"

#include <algorithm>

#include "reporter/model/coverage.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

Message outlook(const BudgetUse& budget) {
    if (!budget.runs_out) {
        return budget.is_complete() ? "lasts"_msg : verbatim(k_unknown);
    }
    return budget.is_used_up ? "ran_out"_msg(budget.last_day()) : "runs_out"_msg(budget.last_day());
}

}  // namespace

std::string budget_table(const std::vector<BudgetUse>& budgets, const Style& style) {
    Table table({{"title_budget"_msg},
                 {"title_period"_msg},
                 {"title_limit"_msg, Column::right},
                 {"title_used"_msg, Column::right},
                 {"title_share"_msg, Column::right, 1},
                 {"title_committed"_msg, Column::right, 2},
                 {"title_left"_msg, Column::right, 3},
                 {"title_outlook"_msg}});
    for (const BudgetUse& budget : budgets) {
        const auto amount = [&](double value) {
            return budget.is_money() || value < 0 ? format_money(std::llround(value * 100))
                                                  : format_amount(value);
        };
        table.add({budget.name,
                   budget.period_name,
                   format_count(budget.limit) + " " + describe_budget_unit(budget.unit()).text(),
                   mark_for(budget.is_lower_bound, budget.is_estimate) + amount(budget.used),
                   format_percent(budget.share()),
                   amount(budget.committed),
                   mark_for_rest(budget.is_lower_bound, budget.is_estimate) + amount(budget.left()),
                   {outlook(budget), budget.is_used_up ? ink::k_red
                                     : budget.runs_out ? ink::k_yellow
                                                       : ""}});
    }
    return table.draw(style);
}

Fields budget_fields(const BudgetUse& budget) {
    return Fields()
        .add("period", budget.period_name)
        .add("from", format_iso(budget.period.from, budget.zone))
        .add("to", format_iso(budget.period.to, budget.zone))
        .add("share", budget.share())
        .add("used_up", budget.is_used_up)
        .add_text("runs_out", budget.last_day())
        .add("unit", budget.unit())
        .add("limit", budget.limit)
        .add("used", budget.used)
        .add("committed", budget.committed)
        .add("left", budget.left())
        .add("complete", budget.is_complete())
        .add("outlook", outlook(budget))
        .add_last("estimate", budget.is_estimate)
        .add_newest("lasting_per_day", budget.lasting_rate);
}

Json budget_json(const BudgetUse& budget) {
    Json object = Json::object();
    budget_fields(budget).add_to(
        object.set(budget.holder == Budget::Holder::user ? "user" : "account", budget.name));
    return std::move(object.set("problems", budget.problems));
}

}  // namespace gpu_report
