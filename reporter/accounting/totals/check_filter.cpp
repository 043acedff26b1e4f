#include "reporter/accounting/totals/check_filter.h"

#include <algorithm>
#include <set>

#include "reporter/model/names.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "spank/record/job_state.h"

namespace gpu_report {
namespace {

void check_people(const UsageFilter& filter, const Dictionary& dictionary) {
    for (const bool of_groups : {false, true}) {
        const auto label = of_groups ? &Labels::group : &Labels::user;
        for (const std::string& name : of_groups ? filter.groups : filter.users) {
            const auto has_it = [&](const Labels& labels) { return dictionary.name(labels.*label) == name; };
            if (std::ranges::none_of(dictionary.labels(), has_it) &&
                !(of_groups ? is_group(name) : find_user(name).has_value())) {
                const MessageId noun = of_groups ? "group"_msg : "user"_msg;
                throw InputError(with_suggestion(sentence("there_no_on_this_machine"_msg(noun, quote(name))),
                                                 name, dictionary.values_of(label)));
            }
        }
    }
}

}  // namespace

void check_filter(const UsageFilter& filter, const History& history, const UsageContext& context) {
    const Dictionary& dictionary = history.dictionary();
    const NameScope where = context.scope.user ? NameScope::visible_jobs : NameScope::ledger;
    check_people(filter, dictionary);
    const auto check = [&](MessageId noun, const std::vector<std::string>& names, NameId Labels::*label,
                           std::vector<std::string> more) {
        if (!names.empty()) {
            std::ranges::move(dictionary.values_of(label), std::back_inserter(more));
            const std::set<std::string> choices(more.begin(), more.end());
            require_known(noun, names, {choices.begin(), choices.end()}, where);
        }
    };
    std::vector<std::string> types{std::string(k_untyped)};
    std::vector<std::string> nodes = filter.nodes.empty()
                                         ? std::vector<std::string>{}
                                         : std::vector(dictionary.names().begin(), dictionary.names().end());
    if (!filter.types.empty() || !filter.nodes.empty()) {
        for (const Site::Installed& installed : context.site().installed()) {
            types.push_back(type_name(installed.gpus.type));
            nodes.push_back(installed.node);
        }
    }
    check("cluster"_msg, filter.clusters, &Labels::cluster, {});
    check("account_3"_msg, filter.accounts, &Labels::account,
          filter.accounts.empty() ? std::vector<std::string>{} : context.site().accounts());
    check("partition_4"_msg, filter.partitions, &Labels::partition, {});
    check("qos_noun"_msg, filter.qos, &Labels::qos, {});
    check("gpu_type"_msg, filter.types, &Labels::type, types);
    std::vector<std::string> states;
    for (const JobState& state : k_job_states) {
        if (!state.code.empty()) {
            states.emplace_back(state.name);
        }
    }
    check("state"_msg, filter.states, &Labels::state, states);
    const NameSet wanted(filter.nodes);
    if (!filter.nodes.empty() &&
        std::ranges::none_of(nodes, [&](const std::string& node) { return wanted.selects(node); })) {
        const std::string quoted = quote(filter.nodes.front());
        const std::string bare = quoted.substr(1, quoted.size() - 2);
        const Message missing = context.scope.is_everything()
                                    ? "there_no_in_ledger"_msg("node_3"_msg, bare)
                                    : "there_no_among_those_you"_msg("node_3"_msg, bare);
        throw InputError(with_suggestion(sentence(missing), filter.nodes.front(), nodes));
    }
}

}  // namespace gpu_report
