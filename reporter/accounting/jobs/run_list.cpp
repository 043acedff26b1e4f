#include "reporter/accounting/jobs/run_list.h"

#include <algorithm>

#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

constexpr size_t k_runs_a_part = 16384;
// In an order that scatters the ids, each part reads most of the records.
constexpr size_t k_most_scattered_parts = 6;
constexpr size_t k_ids_a_task = 2048;
constexpr size_t k_bytes_a_write = 256 << 10;

template <typename Item>
using Ranked = std::vector<std::pair<RunRank, Item>>;

// Reads the runs of the jobs side by side. `take` may add an item for each, and they come in order of rank.
template <typename Item, typename Take>
Ranked<Item> read_ranked(History& history, std::span<const JobId> ids, const RunChoice& choice,
                         const UsageContext& context, const Take& take) {
    std::vector<Ranked<Item>> found((ids.size() + k_ids_a_task - 1) / k_ids_a_task);
    for_each_in_parallel(found.size(), k_lanes, [&](size_t task) {
        const auto rest = ids.subspan(task * k_ids_a_task);
        RunReader reader(choice.filter, choice.window, context);
        RunRanker ranker(choice.order, context, reader.dictionary());
        const RunReader::Sink sink = [&](RunUsage& entry, const RowBatch& rows,
                                         std::span<const Slice> slices) {
            take(ranker.rank_of(rows, slices, entry.run.job.name), entry, found[task]);
        };
        history.read_runs(rest.first(std::min(rest.size(), k_ids_a_task)),
                          [&](std::vector<Run>& runs) { reader.add(runs, nullptr, sink); });
    });
    std::vector<std::pair<RunRank, Item>*> order;
    for (Ranked<Item>& some : found) {
        std::ranges::transform(some, std::back_inserter(order), [](auto& item) { return &item; });
    }
    std::ranges::stable_sort(order, [](const auto* a, const auto* b) { return a->first < b->first; });
    Ranked<Item> all;
    all.reserve(order.size());
    std::ranges::transform(order, std::back_inserter(all), [](auto* item) { return std::move(*item); });
    return all;
}

template <typename Item, typename Make>
Ranked<Item> read_part(History& history, std::span<const RunRank> part, const RunChoice& choice,
                       const UsageContext& context, const Make& make) {
    std::vector<JobId> ids;
    std::ranges::transform(part, std::back_inserter(ids), &RunRank::job);
    Ranked<Item> items = read_ranked<Item>(
        history, distinct(std::move(ids)), choice, context,
        [&](RunRank rank, RunUsage& entry, Ranked<Item>& found) {
            // The index can have other readings of a running job than its records have.
            if (choice.order.key == JobOrder::Key::idle && is_open(entry.run.ending)) {
                const auto chosen = std::ranges::find_if(
                    part, [&](const RunRank& one) { return one.job == rank.job && one.start == rank.start; });
                if (chosen == part.end()) {
                    return;
                }
                rank = *chosen;
            }
            if (part.front() <= rank && rank <= part.back()) {
                found.emplace_back(rank, make(entry));
            }
        });
    if (items.size() < part.size()) {
        throw SourceError("index_disagrees_with_records"_msg);
    }
    items.erase(items.begin() + std::ssize(part), items.end());
    return items;
}

}  // namespace

void choose_runs(History& history, const std::vector<JobId>& ids, size_t most, RunChoice& choice,
                 const UsageContext& context) {
    const bool is_by_name = choice.order.key == JobOrder::Key::name;
    RunChoice unordered{choice.filter, choice.window, {}};
    const auto runs = read_ranked<std::string>(history, ids, is_by_name ? unordered : choice, context,
                                               [&](const RunRank& rank, RunUsage& entry, auto& found) {
                                                   found.emplace_back(
                                                       rank, is_by_name ? std::move(entry.run.job.name) : "");
                                               });
    FirstRanks first(most);
    if (is_by_name) {
        std::unordered_map<std::string_view, double> places;
        std::ranges::for_each(runs, [&](const auto& run) { places.try_emplace(run.second); });
        std::vector<std::string> names;
        std::ranges::for_each(places, [&](const auto& name) { names.emplace_back(name.first); });
        choice.order.texts = std::make_shared<const std::vector<std::string>>(distinct(std::move(names)));
        for (auto& [name, value] : places) {
            value = choice.order.value_in_order(choice.order.place_of(name));
        }
        std::ranges::for_each(runs, [&](const auto& run) {
            first.add({places.at(run.second), run.first.start, run.first.job});
        });
    } else {
        std::ranges::for_each(runs, [&](const auto& run) { first.add(run.first); });
    }
    choice.ranks = std::move(first).sorted();
    choice.left_out = runs.size() - choice.ranks.size();
}

std::vector<RunUsage> list_runs(History& history, const RunChoice& choice, const UsageContext& context) {
    context.check_size(choice.ranks.size(), ItemKind::job);
    std::vector<RunUsage> runs;
    runs.reserve(choice.ranks.size());
    for (auto& [rank, entry] : read_part<std::unique_ptr<RunUsage>>(
             history, choice.ranks, choice, context,
             [](RunUsage& one) { return std::make_unique<RunUsage>(std::move(one)); })) {
        runs.push_back(std::move(*std::exchange(entry, {})));
    }
    return runs;
}

void stream_runs(History& history, const RunChoice& choice, const UsageContext& context,
                 const std::function<std::string(const RunUsage&)>& text_of,
                 const std::function<void(std::string_view)>& write) {
    context.check_size(choice.ranks.size(), ItemKind::job);
    const size_t runs_a_part = std::max(
        k_runs_a_part, choice.order.follows_ids() ? 0 : choice.ranks.size() / k_most_scattered_parts + 1);
    std::string text;
    for (std::span<const RunRank> rest = choice.ranks; !rest.empty();) {
        const auto end = std::ranges::upper_bound(rest, rest[std::min(rest.size(), runs_a_part) - 1]);
        for (const auto& [rank, item] :
             read_part<std::string>(history, {rest.begin(), end}, choice, context, text_of)) {
            if ((text += item).size() >= k_bytes_a_write) {
                write(text);
                text.clear();
            }
        }
        rest = {end, rest.end()};
    }
    write(text);
}

}  // namespace gpu_report
