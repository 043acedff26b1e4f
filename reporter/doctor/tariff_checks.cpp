#include "reporter/doctor/tariff_checks.h"

#include "reporter/accounting/totals/tariff_names.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/slurm/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {

Diagnostics check_tariff(const Installation& site) {
    const Settings& settings = site.settings;
    if (settings.prices.prices.empty() && settings.budgets.empty()) {
        return {{Diagnostic::Level::ok, "config_has_no_tariff"_msg}};
    }
    const std::string& state_dir = required_state_dir(settings);
    const auto ask_slurm = [&](KnownNames& names) {
        add_slurm_names(state_dir, names);
        if (site.slurm_problem.empty()) {
            LocalSlurm slurm(settings.slurm_timeout);
            KnownNames live = read_controller_names(slurm, site.cluster.nodes);
            names.types.merge(live.types);
            names.partitions.merge(live.partitions);
            if (site.cluster.config.has_database) {
                add_database_names(slurm, names);
            }
        }
    };
    UnknownNames unknown;
    with_ledger(state_dir, {.aliases = settings.user_aliases}, [&](Ledger& ledger) {
        PriceList prices = settings.prices;
        std::vector<Budget> budgets = settings.budgets;
        unknown = match_names(prices, budgets, name_sources(ledger, prices, budgets, ask_slurm));
    });
    Diagnostics found;
    for (const Warnings* texts : {&unknown.of_prices, &unknown.of_budgets}) {
        for (const Message& text : *texts) {
            found.push_back({Diagnostic::Level::problem, text, "fix_spelling"_msg,
                             text.has("user"_msg) ? "budget_names_unknown_user"_msg : Message()});
        }
    }
    return or_ok(std::move(found), "tariff_names_exist"_msg);
}

}  // namespace gpu_report
