#include "reporter/cli/history.h"

#include <map>

#include "reporter/questions/usage/usage.h"
#include "reporter/sources/ledger/ledger.h"
#include "reporter/support/accounts.h"
#include "reporter/support/log.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

std::string state_named(const std::string& name) {
    const std::map<std::string, std::string> short_forms{
        {"BF", "BOOT_FAIL"}, {"CA", "CANCELLED"}, {"CD", "COMPLETED"},      {"DL", "DEADLINE"},
        {"F", "FAILED"},     {"NF", "NODE_FAIL"}, {"OOM", "OUT_OF_MEMORY"}, {"PR", "PREEMPTED"},
        {"R", "RUNNING"},    {"RQ", "REQUEUED"},  {"TO", "TIMEOUT"}};
    const auto known = short_forms.find(to_upper(name));
    return known == short_forms.end() ? name : known->second;
}

}  // namespace

UsageFilter usage_filter(const Invocation& call) {
    const Arguments& arguments = call.arguments;
    UsageFilter filter{arguments.clusters,
                       arguments.users,
                       arguments.groups,
                       arguments.accounts,
                       arguments.partitions,
                       arguments.qos,
                       {},
                       arguments.types,
                       call.nodes(),
                       arguments.all_jobs};
    if (filter.clusters == std::vector<std::string>{"all"}) {
        filter.clusters.clear();
    }
    for (std::string& user : filter.users) {
        user = parse_number<uint32_t>(user) ? find_user(user).value_or(user) : user;
    }
    if (arguments.me) {
        filter.users.push_back(current_user());
    }
    std::ranges::transform(arguments.states, std::back_inserter(filter.states), state_named);
    return filter;
}

void ask_history(Invocation& call, const UsageFilter& filter, Time now, const HistoryQuestion& question) {
    const Settings& settings = call.settings;
    Warnings warnings;
    bool is_slow = false;
    const std::string index_problem = with_ledger(required_state_dir(settings), {}, [&](Ledger& ledger) {
        warnings.clear();
        std::optional<Site> site;
        const UsageContext context{
            {now, settings.max_open_run},
            settings.prices,
            settings.budgets,
            [&]() -> const Site& { return site ? *site : site.emplace(ledger.records_of(0)); },
            groups_of};
        question(ledger, context, warnings);
        if (call.arguments.action != Action::job) {
            check_filter(filter, ledger, context, [](bool of_group, const std::string& name) {
                return of_group ? is_group(name) : find_user(name).has_value();
            });
        }
        ledger.add_warnings(warnings);
        is_slow = ledger.is_slow();
    });
    std::ranges::move(warnings, std::back_inserter(call.warnings));
    // Notes, not warnings: the answer is the same, only slower.
    if (!index_problem.empty()) {
        log_note("answering from the ledger alone, because " + index_problem +
                 "; `gpu-report sync` rebuilds the index");
    } else if (is_slow) {
        log_note(
            "much of the ledger is not in the index; `gpu-report sync`, run by the state directory's owner, "
            "makes this instant");
    }
}

}  // namespace gpu_report
