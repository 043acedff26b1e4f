#include "reporter/accounting/jobs/run_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "reporter/util/parallel.h"
#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

template <typename Item>
using Ranked = std::vector<std::pair<RunRank, Item>>;

// One thread's means to read and rank runs. What it has looked up serves its next part too.
struct alignas(128) Lane {
    Lane(History& history, const RunChoice& choice, const UsageContext& context)
        : m_history(history),
          m_is_in_brief(choice.is_in_brief),
          m_reader(choice.filter, choice.window, context,
                   choice.order.label() == nullptr ? RowNames::for_prices : RowNames::all),
          m_ranker(choice.order, context, m_reader.dictionary()) {}

    template <typename Take>
    void read(std::span<const JobId> ids, const Take& take) {
        const RunReader::Sink sink = [&](RunUsage& entry, const RowBatch& rows,
                                         std::span<const Slice> slices) {
            take(m_ranker.rank_of(rows, slices, entry.run.job.name), entry);
        };
        const RunSink add = [&](std::vector<Run>& runs) { m_reader.add(runs, nullptr, sink); };
        m_is_in_brief ? m_history.read_runs_in_brief(ids, add) : m_history.read_runs(ids, add);
    }

    std::string text;

private:
    History& m_history;
    bool m_is_in_brief;
    RunReader m_reader;
    RunRanker m_ranker;
};

// Gives each run of the part with its place there, in order of id.
template <typename Take>
void read_part(Lane& lane, std::span<const RunRank> part, const JobOrder& order, const Take& take) {
    constexpr uint32_t k_taken = UINT32_MAX;
    std::vector<std::pair<JobId, uint32_t>> places;
    places.reserve(part.size());
    for (const RunRank& rank : part) {
        places.emplace_back(rank.job, places.size());
    }
    radix_sort(places, [](const auto& place) { return place.first; });
    std::vector<JobId> ids(part.size());
    std::ranges::transform(places, ids.begin(), [](const auto& place) { return place.first; });
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    auto first = places.begin();
    size_t taken = 0;
    lane.read(ids, [&](const RunRank& rank, RunUsage& entry) {
        // The index can have other readings of a running job than its records have.
        const bool may_differ = order.key == JobOrder::Key::idle && is_open(entry.run.ending);
        first = std::find_if(first, places.end(), [&](const auto& place) { return place.first >= rank.job; });
        for (auto place = first; place != places.end() && place->first == rank.job; ++place) {
            if (place->second != k_taken &&
                (may_differ ? part[place->second].start == rank.start : part[place->second] == rank)) {
                ++taken;
                take(std::exchange(place->second, k_taken), entry);
                return;
            }
        }
    });
    if (taken < part.size()) {
        throw SourceError("index_disagrees_with_records"_msg);
    }
}

// Several threads call `make` with a lane of their own and a part of the ranks.
template <typename Make>
void read_in_parts(History& history, const RunChoice& choice, const UsageContext& context, const Make& make) {
    std::vector<std::span<const RunRank>> parts;
    for (std::span<const RunRank> rest = choice.ranks; !rest.empty();) {
        const auto end =
            std::ranges::upper_bound(rest, rest[std::min(rest.size(), k_small_items_a_part) - 1]);
        rest = rest.subspan(parts.emplace_back(rest.begin(), end).size());
    }
    if (parts.size() > 1) {
        std::vector<JobId> ids(choice.ranks.size());
        std::ranges::transform(choice.ranks, ids.begin(), &RunRank::job);
        sort_and_drop_repeats(ids);
        history.hold_runs(ids);
    }
    std::array<std::optional<Lane>, k_lanes> lanes;
    make_in_order(parts.size(), k_lanes, [&](size_t part, size_t thread) {
        std::optional<Lane>& lane = lanes.at(thread);
        return make(lane ? *lane : lane.emplace(history, choice, context), parts[part]);
    });
}

}  // namespace

void choose_runs(History& history, const std::vector<JobId>& ids, size_t most, RunChoice& choice,
                 const UsageContext& context) {
    const bool is_by_name = choice.order.key == JobOrder::Key::name;
    RunChoice unordered{choice.filter, choice.window, {}};
    std::array<Ranked<std::string>, k_lanes> found;
    const size_t ids_a_lane = std::max(ids.size() / k_lanes + 1, k_small_items_a_part);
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
    context.check_size(choice.ranks.size(), ItemKind::job);
    std::vector<RunUsage> runs(choice.ranks.size());
    read_in_parts(history, choice, context, [&](Lane& lane, std::span<const RunRank> part) {
        const auto first = static_cast<size_t>(part.data() - choice.ranks.data());
        read_part(lane, part, choice.order,
                  [&](size_t place, RunUsage& entry) { runs[first + place] = std::move(entry); });
        return [] {};
    });
    return runs;
}

void stream_runs(History& history, const RunChoice& choice, const UsageContext& context,
                 const std::function<void(const RunUsage&, std::string& text)>& append,
                 const std::function<void(std::string_view)>& write) {
    context.check_size(choice.ranks.size(), ItemKind::job);
    read_in_parts(history, choice, context, [&](Lane& lane, std::span<const RunRank> part) {
        std::string& by_id = lane.text;
        by_id.clear();
        std::vector<std::pair<size_t, size_t>> pieces(part.size());  // the offset and size of each
        read_part(lane, part, choice.order, [&](size_t place, const RunUsage& entry) {
            const size_t offset = by_id.size();
            append(entry, by_id);
            pieces[place] = {offset, by_id.size() - offset};
        });
        std::string text;
        text.reserve(by_id.size());
        for (const auto& [offset, size] : pieces) {
            text.append(by_id, offset, size);
        }
        return [&write, text = std::move(text)] { write(text); };
    });
    if (choice.ranks.empty()) {
        write("");
    }
}

}  // namespace gpu_report
