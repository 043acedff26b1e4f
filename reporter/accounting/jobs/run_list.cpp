#include "reporter/accounting/jobs/run_list.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "reporter/util/parallel.h"
#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

constexpr size_t k_least_runs_a_part = 256;
constexpr size_t k_most_runs_a_part = 8192;
// In an order that scatters the ids, each part reads most of the index's runs.
constexpr size_t k_most_scattered_parts = 12;
constexpr size_t k_bytes_a_write = 256 << 10;

template <typename Item>
using Ranked = std::vector<std::pair<RunRank, Item>>;

// One thread's means to read and rank runs. What it has looked up serves its next part too.
struct alignas(128) Lane {
    Lane(History& history, const RunChoice& choice, const UsageContext& context)
        : m_history(history),
          m_reader(choice.filter, choice.window, context,
                   choice.order.label() == nullptr ? RowNames::for_prices : RowNames::all),
          m_ranker(choice.order, context, m_reader.dictionary()) {}

    template <typename Take>
    void read(std::span<const JobId> ids, const Take& take) {
        const RunReader::Sink sink = [&](RunUsage& entry, const RowBatch& rows,
                                         std::span<const Slice> slices) {
            take(m_ranker.rank_of(rows, slices, entry.run.job.name), entry);
        };
        m_history.read_runs(ids, [&](std::vector<Run>& runs) { m_reader.add(runs, nullptr, sink); });
    }

private:
    History& m_history;
    RunReader m_reader;
    RunRanker m_ranker;
};

// An item for each rank of the part, in that order.
template <typename Make>
auto read_part(Lane& lane, std::span<const RunRank> part, const JobOrder& order, const Make& make) {
    std::vector<JobId> ids(part.size());
    std::ranges::transform(part, ids.begin(), &RunRank::job);
    sort_and_drop_repeats(ids);
    std::vector<std::optional<std::invoke_result_t<Make, RunUsage&>>> items(part.size());
    lane.read(ids, [&](const RunRank& rank, RunUsage& entry) {
        const auto is_this_run = [&](const RunRank& one) {
            return one.job == rank.job && one.start == rank.start;
        };
        // The index can have other readings of a running job than its records have.
        const bool may_differ = order.key == JobOrder::Key::idle && is_open(entry.run.ending);
        auto place =
            may_differ ? std::ranges::find_if(part, is_this_run) : std::ranges::lower_bound(part, rank);
        for (; place != part.end() && (may_differ ? is_this_run(*place) : *place == rank); ++place) {
            if (auto& item = items[static_cast<size_t>(place - part.begin())]; !item) {
                item = make(entry);
                return;
            }
        }
    });
    if (!std::ranges::all_of(items, [](const auto& item) { return item.has_value(); })) {
        throw SourceError("index_disagrees_with_records"_msg);
    }
    return items;
}

// Several threads call `make`, and `join` with what that gave for a part. The caller's own gives `use` the
// joined parts in order.
template <typename Make, typename Join, typename Use>
void read_in_parts(History& history, const RunChoice& choice, const UsageContext& context, const Make& make,
                   const Join& join, const Use& use) {
    const size_t runs = choice.ranks.size();
    context.check_size(runs, ItemKind::job);
    const size_t runs_a_part =
        std::max(std::clamp(runs / k_lanes + 1, k_least_runs_a_part, k_most_runs_a_part),
                 choice.order.follows_ids() ? 0 : runs / k_most_scattered_parts + 1);
    std::deque<Lane> lanes;
    for (std::span<const RunRank> rest = choice.ranks; !rest.empty();) {
        std::vector<std::span<const RunRank>> parts;
        while (parts.size() < k_lanes && !rest.empty()) {
            const auto end = std::ranges::upper_bound(rest, rest[std::min(rest.size(), runs_a_part) - 1]);
            rest = rest.subspan(parts.emplace_back(rest.begin(), end).size());
            if (lanes.size() < parts.size()) {
                lanes.emplace_back(history, choice, context);
            }
        }
        std::array<decltype(join(read_part(lanes[0], rest, choice.order, make))), k_lanes> joined;
        for_each_in_parallel(parts.size(), k_lanes, [&](size_t i) {
            joined.at(i) = join(read_part(lanes[i], parts[i], choice.order, make));
        });
        std::ranges::for_each(std::span(joined).first(parts.size()), use);
    }
}

}  // namespace

void choose_runs(History& history, const std::vector<JobId>& ids, size_t most, RunChoice& choice,
                 const UsageContext& context) {
    const bool is_by_name = choice.order.key == JobOrder::Key::name;
    RunChoice unordered{choice.filter, choice.window, {}};
    std::array<Ranked<std::string>, k_lanes> found;
    const size_t ids_a_lane = std::max(ids.size() / k_lanes + 1, k_least_runs_a_part);
    for_each_in_parallel((ids.size() + ids_a_lane - 1) / ids_a_lane, k_lanes, [&](size_t i) {
        const auto rest = std::span(ids).subspan(i * ids_a_lane);
        Lane(history, is_by_name ? unordered : choice, context)
            .read(rest.first(std::min(rest.size(), ids_a_lane)), [&](const RunRank& rank, RunUsage& entry) {
                found.at(i).emplace_back(rank, is_by_name ? std::move(entry.run.job.name) : "");
            });
    });
    Ranked<std::string>& runs = found.front();
    for (Ranked<std::string>& more : std::span(found).subspan(1)) {
        std::ranges::move(more, std::back_inserter(runs));
    }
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
    std::vector<RunUsage> runs;
    read_in_parts(
        history, choice, context, [](RunUsage& entry) { return std::move(entry); },
        [](auto part) { return part; },
        [&](auto& part) {
            runs.reserve(choice.ranks.size());
            std::ranges::for_each(
                part, [&](std::optional<RunUsage>& entry) { runs.push_back(std::move(entry.value())); });
        });
    return runs;
}

void stream_runs(History& history, const RunChoice& choice, const UsageContext& context,
                 const std::function<std::string(const RunUsage&)>& text_of,
                 const std::function<void(std::string_view)>& write) {
    // In pieces that the allocator keeps for the next part, where it would give one large text back to the
    // kernel.
    const auto join = [](std::vector<std::optional<std::string>> texts) {
        std::vector<std::string> pieces;
        for (std::optional<std::string>& text : texts) {
            if (pieces.empty() || pieces.back().size() + text.value().size() > pieces.back().capacity()) {
                pieces.emplace_back().reserve(k_bytes_a_write);
            }
            pieces.back() += std::exchange(text, {}).value();
        }
        return pieces;
    };
    read_in_parts(history, choice, context, text_of, join,
                  [&](const std::vector<std::string>& pieces) { std::ranges::for_each(pieces, write); });
    if (choice.ranks.empty()) {
        write("");
    }
}

}  // namespace gpu_report
