#include "reporter/questions/usage/usage.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/questions/usage/budgets.h"
#include "reporter/questions/usage/capacity.h"
#include "reporter/questions/usage/tally.h"
#include "reporter/support/words.h"

namespace gpu_report {
namespace {

bool by_place(const std::vector<UsageKey>& keys) {
    return std::ranges::any_of(keys,
                               [](UsageKey key) { return key == UsageKey::node || key == UsageKey::gpu; });
}

bool uses_more(const UsageGroup& a, const UsageGroup& b) {
    return std::tie(b.usage.gpu_seconds, b.usage.cpu_seconds, a.values) <
           std::tie(a.usage.gpu_seconds, a.usage.cpu_seconds, b.values);
}

// Times and places go in their own order. Anything else goes by use, each within the keys before it.
void sort_groups(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys) {
    std::map<std::vector<std::string>, double> use_of_prefix;
    for (const UsageGroup& group : groups) {
        for (size_t i = 0; i + 1 < keys.size(); ++i) {
            if (keys[i] < UsageKey::node) {
                use_of_prefix[{group.values.begin(), group.values.begin() + static_cast<ptrdiff_t>(i) + 1}] +=
                    group.usage.gpu_seconds;
            }
        }
    }
    std::ranges::sort(groups, [&](const UsageGroup& a, const UsageGroup& b) {
        const auto [in_a, in_b] = std::ranges::mismatch(a.values, b.values);
        if (in_a == a.values.end()) {
            return natural_less(a.node, b.node);
        }
        if (keys[static_cast<size_t>(in_a - a.values.begin())] >= UsageKey::node) {
            return in_a->empty() || in_b->empty() ? in_b->empty() : natural_less(*in_a, *in_b);
        }
        if (in_a + 1 == a.values.end()) {
            return uses_more(a, b);
        }
        return std::pair(-use_of_prefix.at({a.values.begin(), in_a + 1}), *in_a) <
               std::pair(-use_of_prefix.at({b.values.begin(), in_b + 1}), *in_b);
    });
}

void arrange_rows(UsageReport& report, const UsageContext& context, Warnings& warnings) {
    const UsageRequest& request = report.request;
    if (has_capacity(request.keys) &&
        !add_capacity(report.rows, request.keys, request.filter, request.window, context)) {
        warnings.emplace_back(
            "the share of capacity is unknown where `gpu-report sync` has not seen the nodes or their type "
            "of GPU");
    }
    if (std::ranges::count(request.keys, UsageKey::gpu) > 0 &&
        std::ranges::any_of(report.rows, [](const UsageGroup& row) { return !row.index; })) {
        warnings.emplace_back(
            "some jobs have no GPU indices, because they were imported or not fully recorded; they are "
            "listed under their node");
    }
    if (request.top) {
        std::ranges::sort(report.rows, uses_more);
        report.rows_left_out = report.rows.size() - std::min(report.rows.size(), *request.top);
        report.rows.resize(report.rows.size() - report.rows_left_out);
    } else {
        sort_groups(report.rows, request.keys);
    }
    attach_budgets(report.rows, request.keys, report.budgets);
}

void scan_usage(History& history, UsageReport& report, const UsageContext& context,
                std::vector<JobId>& job_ids, Warnings& warnings) {
    const UsageRequest& request = report.request;
    const Dictionary& dictionary = history.dictionary();
    Pricer pricer(context.prices, dictionary);
    const auto tally_by = [&](std::vector<UsageKey> keys) {
        return Tally(std::move(keys), request.window, dictionary, report.is_priced ? &pricer : nullptr,
                     request.with_peaks);
    };
    std::vector<Tally> tallies;
    tallies.push_back(tally_by(request.keys));
    // The one row of one user is the total.
    const bool row_is_total = request.keys == std::vector{UsageKey::user} && request.filter.users.size() == 1;
    if (!row_is_total) {
        tallies.push_back(tally_by({}));
    }
    if (request.with_breakdown) {
        tallies.push_back(tally_by({UsageKey::type}));
        tallies.push_back(tally_by({UsageKey::day}));
    }
    Slicer slicer(request.filter, request.window, context, dictionary);
    // The last tally has the finest buckets, if it is by day; else the first has.
    const auto cuts = (request.with_breakdown ? tallies.back() : tallies.front()).cuts_for_sums();
    if (cuts && tallies.front().cuts_for_sums() && !request.with_jobs && request.filter.nodes.empty()) {
        slicer.combine_within(*cuts);
    }
    history.scan(slicer.selection(), [&](std::span<const UsageRow> rows) {
        const auto slices = slicer.slice(rows);
        for (Tally& tally : tallies) {
            tally.add(slices);
        }
        for (const Slice& slice : request.with_jobs ? slices : slices.first(0)) {
            job_ids.push_back(slice.row->job);
        }
    });

    // Before recording began, and in the future, nothing is known; that is not the same as nothing used.
    const auto known_groups = [&](Tally& tally) {
        auto groups = tally.groups(history.first_start().value_or(k_max_time));
        std::erase_if(groups, [&](const UsageGroup& group) {
            return group.usage.jobs == 0 && group.window.from >= context.horizon.now;
        });
        return groups;
    };
    report.rows = known_groups(tallies[0]);
    report.total = !row_is_total         ? tallies[1].groups(0).front().usage
                   : report.rows.empty() ? Usage{}
                                         : report.rows.front().usage;
    if (request.with_breakdown) {
        report.by_type = tallies[tallies.size() - 2].groups();
        sort_groups(report.by_type, {UsageKey::type});
        report.by_day = known_groups(tallies.back());
    }
    slicer.add_warnings(by_place(request.keys), warnings);
    if (const auto& types = pricer.unpriced_types(); !types.empty()) {
        warnings.push_back(fmt::format("the cost is unknown where the config has no price for {} at the time",
                                       listed({types.begin(), types.end()})));
    }
}

}  // namespace

UsageReport find_usage(History& history, UsageRequest request, const UsageContext& context,
                       Warnings& warnings) {
    UsageReport report;
    report.request = std::move(request);
    report.zone = time_zone_name();
    report.is_priced = !context.prices.prices.empty();
    report.currency = context.prices.currency;
    std::vector<JobId> job_ids;
    Warnings found;
    scan_usage(history, report, context, job_ids, found);

    // Two clusters can each have a gpu01.
    UsageRequest& asked = report.request;
    if (by_place(asked.keys) && std::ranges::count(asked.keys, UsageKey::cluster) == 0 &&
        asked.filter.clusters.size() != 1 && history.dictionary().values_of(&Labels::cluster).size() > 1) {
        asked.keys.insert(asked.keys.begin(), UsageKey::cluster);
        return find_usage(history, asked, context, warnings);
    }
    warn_of_missing_history(history, asked.window, warnings);
    std::ranges::move(found, std::back_inserter(warnings));
    report.budgets = find_budget_use(history, asked.keys, asked.filter, asked.window, context);
    arrange_rows(report, context, warnings);
    if (asked.with_jobs) {
        std::ranges::sort(job_ids);
        job_ids.erase(std::unique(job_ids.begin(), job_ids.end()), job_ids.end());
        Warnings already_given;
        report.runs =
            list_runs(history, job_ids, asked.filter, asked.window, context, nullptr, already_given).runs;
    }
    return report;
}

void warn_of_missing_history(const History& history, Window window, Warnings& warnings) {
    const auto first = history.first_start();
    if (!first) {
        warnings.emplace_back(
            "the ledger holds no jobs yet; the plugin records them from its installation on, and `gpu-report "
            "import` adds older ones");
    } else if (window.from < *first) {
        warnings.push_back(fmt::format(
            "recording began at {}, so nothing is known of the time before; `gpu-report import` can add it",
            format_local(*first)));
    }
}

void check_filter(const UsageFilter& filter, const History& history, const UsageContext& context,
                  const std::function<bool(bool is_group, const std::string& name)>& exists) {
    const Dictionary& dictionary = history.dictionary();
    for (const bool is_group : {false, true}) {
        const auto label = is_group ? &Labels::group : &Labels::user;
        for (const std::string& name : is_group ? filter.groups : filter.users) {
            const auto has_it = [&](const Labels& labels) { return dictionary.name(labels.*label) == name; };
            if (std::ranges::none_of(dictionary.labels(), has_it) && !exists(is_group, name)) {
                throw InputError(fmt::format("there is no {} {} on this machine or in the ledger.{}",
                                             is_group ? "group" : "user", quote(name),
                                             suggestion(name, dictionary.values_of(label))));
            }
        }
    }
    const auto check = [&](std::string_view noun, const std::vector<std::string>& names,
                           NameId Labels::*label, std::vector<std::string> more) {
        if (!names.empty()) {
            std::ranges::move(dictionary.values_of(label), std::back_inserter(more));
            const std::set<std::string> choices(more.begin(), more.end());
            require_known(noun, names, {choices.begin(), choices.end()}, "in the ledger");
        }
    };
    std::vector<std::string> types{std::string(k_untyped)};
    std::vector<std::string> nodes = filter.nodes.empty()
                                         ? std::vector<std::string>{}
                                         : std::vector(dictionary.names().begin(), dictionary.names().end());
    if (!filter.types.empty() || !filter.nodes.empty()) {
        for (const Site::Installed& installed : context.site().installed()) {
            types.push_back(installed.gpus.type.empty() ? types.front() : installed.gpus.type);
            nodes.push_back(installed.node);
        }
    }
    check("cluster", filter.clusters, &Labels::cluster, {});
    check("account", filter.accounts, &Labels::account,
          filter.accounts.empty() ? std::vector<std::string>{} : context.site().accounts());
    check("partition", filter.partitions, &Labels::partition, {});
    check("QOS", filter.qos, &Labels::qos, {});
    check("GPU type", filter.types, &Labels::type, types);
    check("state", filter.states, &Labels::state,
          {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY",
           "PREEMPTED", "REQUEUED", "RUNNING", "TIMEOUT"});
    const NameSet wanted(filter.nodes);
    if (!filter.nodes.empty() &&
        std::ranges::none_of(nodes, [&](const std::string& node) { return wanted.selects(node); })) {
        throw InputError("there is no node " + quote(filter.nodes.front()) + " in the ledger." +
                         suggestion(filter.nodes.front(), nodes));
    }
}

}  // namespace gpu_report
