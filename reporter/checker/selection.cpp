#include "reporter/checker/selection.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>

#include "reporter/model/names.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string_view long_form(std::string_view word) {
    static const std::map<std::string_view, std::string_view> forms{{"alloc", "allocated"},
                                                                    {"mix", "mixed"},
                                                                    {"comp", "completing"},
                                                                    {"drained", "drain"},
                                                                    {"draining", "drain"},
                                                                    {"drng", "drain"},
                                                                    {"failing", "fail"},
                                                                    {"maint", "maintenance"},
                                                                    {"resv", "reserved"},
                                                                    {"plnd", "planned"},
                                                                    {"no_respond", "not_responding"}};
    word = word.substr(0, word.find_first_of("*~#%$@!^-"));
    const auto form = forms.find(word);
    return form == forms.end() ? word : form->second;
}

bool has_any_state(const Node& node, const std::vector<std::string>& words) {
    return std::ranges::any_of(words, [&](const std::string& word) { return has_state(node, word); });
}

void warn_of_unknown(std::string_view key, const std::vector<std::string>& names,
                     const std::set<std::string>& known, Warnings& warnings) {
    std::vector<std::string> unknown;
    std::ranges::copy_if(names, std::back_inserter(unknown),
                         [&](const std::string& name) { return !known.contains(name); });
    if (!unknown.empty()) {
        warnings.push_back(with_suggestion("config_names_unknown_to_slurm"_msg(key, listed(unknown)),
                                           unknown.front(), {known.begin(), known.end()}));
    }
}

void warn_of_unknown_names(const std::vector<Node>& nodes, const CheckSettings::Nodes& rules,
                           Warnings& warnings) {
    std::set<std::string> names;
    std::set<std::string> partitions;
    for (const Node& node : nodes) {
        names.insert(to_lower(node.name));
        std::ranges::transform(node.partitions, std::inserter(partitions, partitions.end()), to_lower);
    }
    warn_of_unknown("partitions_to_check", rules.partitions, partitions, warnings);
    warn_of_unknown("include_nodes", rules.included, names, warnings);
    for (const std::vector<std::string>* states : {&rules.states, &rules.states_not}) {
        for (const std::string& state : *states) {
            if (parse_node_state(state).obstacle.has("in_state"_msg)) {
                warnings.push_back("not_a_node_state"_msg(quote(state)));
            }
        }
    }
}

}  // namespace

bool has_state(const Node& node, std::string_view word) {
    const auto parts = split(node.state_text, "+");
    return std::ranges::all_of(split(word, "+"), [&](std::string_view wanted) {
        return std::ranges::count(parts, long_form(wanted), long_form) > 0;
    });
}

void require_selectable(const CheckSettings::Nodes& rules) {
    const auto is_in = [](const std::vector<std::string>& list) {
        return [&list](const std::string& name) { return std::ranges::count(list, name) > 0; };
    };
    const std::set excluded(rules.excluded.begin(), rules.excluded.end());
    if (!std::ranges::all_of(rules.included,
                             [&](const std::string& name) { return excluded.contains(name); })) {
        return;
    }
    if (rules.partitions.empty()) {
        throw InputError("selects_no_node"_msg("set_nodes_to_check"_msg));
    }
    if (!rules.states.empty() && std::ranges::all_of(rules.states, is_in(rules.states_not))) {
        throw InputError("selects_no_node"_msg("all_states_excluded"_msg));
    }
}

std::vector<const Node*> select_nodes(const std::vector<Node>& nodes, const CheckSettings::Nodes& rules,
                                      Warnings& warnings) {
    warn_of_unknown_names(nodes, rules, warnings);
    const std::set included(rules.included.begin(), rules.included.end());
    const std::set excluded(rules.excluded.begin(), rules.excluded.end());
    const auto is_wanted = [&](const std::string& partition) {
        return !rules.partitions.empty() && is_selected(rules.partitions, partition);
    };
    std::vector<const Node*> chosen;
    bool has_candidate = false;
    for (const Node& node : nodes) {
        const std::string name = to_lower(node.name);
        // A partition's nodes with no GPU have no vendor's tool either, and must not be drained for that.
        if (excluded.contains(name) ||
            !(included.contains(name) ||
              (!node.gpus.empty() && std::ranges::any_of(node.partitions, is_wanted)))) {
            continue;
        }
        has_candidate = true;
        if (included.contains(name) || ((rules.states.empty() || has_any_state(node, rules.states)) &&
                                        !has_any_state(node, rules.states_not) && !node.state.powered_down)) {
            chosen.push_back(&node);
        }
    }
    if (!has_candidate) {
        throw InputError("selects_no_node"_msg(warnings.empty() ? "partitions_have_no_gpu_node"_msg
                                                                : joined(warnings, " ")));
    }
    return chosen;
}

}  // namespace gpu_report
