#include "reporter/query/history.h"

#include <algorithm>
#include <map>
#include <utility>

#include "reporter/accounting/totals/tariff_names.h"
#include "reporter/gpu/fault_store.h"
#include "reporter/ledger/store/bill_files.h"
#include "reporter/ledger/store/demand_files.h"
#include "reporter/ledger/store/down_files.h"
#include "reporter/ledger/store/forecast_files.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/store/record_digests.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/model/names.h"
#include "reporter/query/closed_bills.h"
#include "reporter/query/scoped_history.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/json_list.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

// A user who may not write the site's ledger has the jobs of their own queues in another.
std::map<JobId, std::vector<Record>> own_queue_records(const Settings& settings) {
    std::map<JobId, std::vector<Record>> by_job;
    const std::string directory = queue_state_dir(settings);
    if (directory == settings.state_dir || !path_exists(directory)) {
        return by_job;
    }
    with_ledger(directory, {}, [&](Ledger& ledger) {
        std::vector<JobId> ids;
        ledger.scan({}, [&](const RowBatch& rows) {
            std::ranges::transform(rows, std::back_inserter(ids), &UsageRow::job);
        });
        by_job = ledger.records_by_job(std::move(ids));
        for (auto& [job, records] : by_job) {
            std::erase_if(records, [](const Record& record) { return record.source != RecordSource::queue; });
        }
    });
    return by_job;
}

struct Tariff {
    PriceList prices;
    std::vector<Budget> budgets;
};

// A part of a holder's use would be a wrong figure, so only the budgets that the scope covers are kept.
Tariff tariff_for(Ledger& ledger, const Settings& settings, const HistoryNeeds& needs,
                  const AccessScope& scope, Warnings& warnings) {
    Tariff tariff{settings.prices, {}};
    std::ranges::copy_if(settings.budgets, std::back_inserter(tariff.budgets), [&](const Budget& budget) {
        return !needs.needs_budget || needs.needs_budget(budget);
    });
    const auto of_slurm = [&](KnownNames& names) { add_slurm_names(required_state_dir(settings), names); };
    UnknownNames unknown = match_names(tariff.prices, tariff.budgets,
                                       name_sources(ledger, tariff.prices, tariff.budgets, of_slurm));
    if (!tariff.prices.prices.empty()) {
        tariff.prices.closed = read_closed_prices(required_state_dir(settings));
        std::erase_if(tariff.prices.closed,
                      [&](const PriceList& list) { return !settings.prices.has_currency(list.currency); });
    }
    if (tariff.prices.usage_factors) {
        tariff.prices.usage_factors = ledger.site().usage_factors();
    }
    std::ranges::move(unknown.of_prices, std::back_inserter(warnings));
    if (!scope.user) {
        std::ranges::move(unknown.of_budgets, std::back_inserter(warnings));
        return tariff;
    }
    std::erase_if(tariff.budgets, [&](const Budget& budget) {
        return budget.holder == Budget::Holder::user ? !scope.has_all_of_user(budget.name)
                                                     : !scope.has_all_of_account(ledger.site(), budget.name);
    });
    return tariff;
}

void add_live_measures(const HistoryNeeds& needs, Ledger& ledger) {
    if (needs.running_figures == HistoryNeeds::Freshness::none) {
        return;
    }
    RowSelection selection;
    if (const auto& users = needs.filter.users; !users.empty()) {
        selection.wants_user = [&users](const std::string& user) {
            return std::ranges::count(users, user) > 0;
        };
    }
    ledger.add_live_measures(selection, {needs.jobs.begin(), needs.jobs.end()},
                             needs.running_figures == HistoryNeeds::Freshness::in_totals);
}

// Null if they cannot be read, which only bills need tell of.
Json closed_periods_json(const UsageContext& context) {
    try {
        return list_of(context.closed_bills([](const Bill&) { return false; }), [](const Bill& bill) {
            return Json::object()
                .set("period", bill.period)
                .set("first_day", bill.first_day)
                .set("last_day", bill.last_day);
        });
    } catch (const std::runtime_error&) {
        return nullptr;
    }
}

// The ledger's files are named after nodes.
void warn_of_damage(const Ledger& ledger, const AccessScope& scope, Warnings& warnings) {
    Warnings damage;
    ledger.add_warnings(damage);
    if (scope.nodes_of && !damage.empty()) {
        damage = {"part_ledger_could_not_be"_msg};
    }
    std::ranges::move(damage, std::back_inserter(warnings));
}

}  // namespace

Json names_in_history(const std::vector<std::string>& clusters, const QueryContext& caller,
                      const AccountsLed& accounts_led) {
    Json names = nullptr;
    const Time now = current_time();
    const std::string& viewer = caller.policy.viewer().user;
    PollRequest request;
    request.clusters = clusters;
    Warnings of_members;
    const auto associated =
        associated_accounts([&](Warnings& warnings) { return caller.poll(request, warnings); },
                            std::vector(viewer.empty() ? 0 : 1, viewer), of_members);
    Answer found = read_history(
        caller, now, {.is_total = false}, [&](History& history, const UsageContext& context, Warnings&) {
            history.scan(RowSelection::nothing(), [](std::span<const UsageRow>) {});
            std::map<std::string, std::map<std::string, double>, decltype(&natural_less)> gpus_by_node(
                &natural_less);
            for (const Site::Installed& installed : context.site().installed()) {
                if (installed.during.to > now && is_selected(clusters, installed.cluster)) {
                    gpus_by_node[installed.node][installed.cluster] += installed.gpus.count;
                }
            }
            Json nodes = Json::array();
            for (const auto& [node, by_cluster] : gpus_by_node) {
                for (const auto& [cluster, gpus] : by_cluster) {
                    nodes.add(Json::object().set("cluster", cluster).set("name", node).set("gpus", gpus));
                }
            }
            std::vector<std::string> accounts = history.dictionary().values_of(&Labels::account);
            std::vector<std::string> own;
            for (const Labels& labels : history.dictionary().labels()) {
                if (labels.account != 0 && history.dictionary().name(labels.user) == viewer) {
                    own.push_back(history.dictionary().name(labels.account));
                }
            }
            own = associated.contains(viewer) ? associated.at(viewer) : distinct(std::move(own));
            std::ranges::copy(own, std::back_inserter(accounts));
            std::ranges::copy(accounts_led.value_or(std::vector<std::string>{}),
                              std::back_inserter(accounts));
            for (const std::string& account : std::vector(accounts)) {
                std::ranges::copy(context.site().lineage("", account), std::back_inserter(accounts));
            }
            accounts = distinct(std::move(accounts));
            std::erase_if(accounts,
                          [&](const std::string& account) { return !context.has_all_of({}, {account}); });
            names = Json::object();
            names.set("clusters", history.dictionary().values_of(&Labels::cluster))
                .set("users", history.dictionary().values_of(&Labels::user))
                .set("accounts", accounts)
                .set("own_accounts", own)
                .set("led_accounts", accounts_led)
                .set("closed_periods", closed_periods_json(context))
                .set("partitions", history.dictionary().values_of(&Labels::partition))
                .set("qos", history.dictionary().values_of(&Labels::qos))
                .set("states", history.dictionary().values_of(&Labels::state))
                .set("types", history.dictionary().values_of(&Labels::type))
                .set("groups", history.dictionary().values_of(&Labels::group))
                .set("nodes", nodes);
        });
    std::ranges::move(of_members, std::back_inserter(found.warnings));
    return with_warnings(std::move(names), found.warnings);
}

Answer read_history(const QueryContext& caller, Time now, const HistoryNeeds& needs,
                    const HistoryReader& reader) {
    const AccessScope scope = caller.policy.required_history_scope();
    const Settings& settings = caller.settings;
    // For the hang alone. The ledger says better why else it cannot be read.
    can_read_directory(required_state_dir(settings), settings.state_dir_breakers);
    Answer found;
    bool is_slow = false;
    const Message index_problem =
        with_ledger(required_state_dir(settings), {.aliases = settings.user_aliases}, [&](Ledger& ledger) {
            found.warnings = caller.history_warnings;
            if (caller.policy.viewer().is_self && (!settings.hosts.empty() || settings.serve.is_personal())) {
                ledger.join(own_queue_records(settings));
            }
            if (!caller.history_warnings.empty()) {
                ledger.add_gap({Gap::Kind::silent, "", {0, k_max_time}});
            }
            add_live_measures(needs, ledger);
            const Tariff tariff =
                needs.with_tariff ? tariff_for(ledger, settings, needs, scope, found.warnings) : Tariff{};
            std::optional<ScopedHistory> part;
            History& history =
                scope.is_everything() ? static_cast<History&>(ledger) : part.emplace(ledger, scope);
            ClosedBills closed(ledger, settings, scope);
            UsageContext context{{now, settings.max_open_run},
                                 caller.zone,
                                 tariff.prices,
                                 tariff.budgets,
                                 [&]() -> const Site& { return history.site(); },
                                 groups_of,
                                 scope,
                                 caller.max_items,
                                 [&](const std::string& cluster, Window window) {
                                     return read_demand_samples(required_state_dir(settings), cluster,
                                                                window);
                                 },
                                 [&](const std::vector<std::string>& nodes, Warnings& warnings) {
                                     // The files are named after nodes.
                                     Warnings hidden;
                                     return read_fault_history(required_state_dir(settings), nodes,
                                                               scope.nodes_of ? hidden : warnings);
                                 },
                                 settings.co2_kg_per_kwh,
                                 std::bind_front(&ClosedBills::bills, &closed)};
            context.adjustments = [&](Warnings& warnings) -> const Adjustments& {
                return closed.adjustments(context, warnings);
            };
            context.down_time = [&](const std::string& cluster, Window window) {
                return read_down_time(required_state_dir(settings), cluster, window);
            };
            if (!scope.user) {
                context.forecast_samples = [&](const std::string& cluster) {
                    return read_forecast_samples(required_state_dir(settings), cluster);
                };
                context.record_digests = [&](std::vector<JobId> ids) {
                    return read_record_digests(ledger, std::move(ids));
                };
            }
            caller.policy.check(needs, context, found.warnings);
            reader(history, context, found.warnings);
            warn_of_damage(ledger, scope, found.warnings);
            is_slow = ledger.is_slow();
        });
    if (!index_problem.empty()) {
        found.notes.push_back("answering_from_ledger_alone"_msg(index_problem));
    } else if (is_slow) {
        found.notes.emplace_back("much_of_ledger_not_in_index"_msg);
    }
    return found;
}

}  // namespace gpu_report
