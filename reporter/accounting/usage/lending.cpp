#include "reporter/accounting/usage/lending.h"

#include "reporter/accounting/usage/usage.h"

namespace gpu_report {

Lending find_lending(History& history, const std::string& cluster, const std::vector<std::string>& accounts,
                     const std::vector<std::string>& own_nodes, Window window, const UsageContext& context) {
    const auto gpu_seconds = [&](const std::vector<std::string>& of_accounts,
                                 const std::vector<std::string>& on_nodes) {
        UsageRequest request;
        request.window = window;
        request.filter.clusters = {cluster};
        request.filter.accounts = of_accounts;
        request.filter.nodes = on_nodes;
        request.keys = std::vector{UsageKey::cluster};
        request.with_budgets = false;
        Warnings told_with_the_total;
        return find_usage(history, request, context, told_with_the_total).total.gpu_seconds;
    };
    const double own_use = gpu_seconds(accounts, own_nodes);
    return {own_use,
            context.has_all_of({}, {}) ? std::optional(gpu_seconds({}, own_nodes) - own_use) : std::nullopt,
            gpu_seconds(accounts, {}) - own_use};
}

}  // namespace gpu_report
