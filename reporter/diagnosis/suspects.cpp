#include "reporter/diagnosis/suspects.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "reporter/diagnosis/excess_failures.h"
#include "reporter/model/names.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

using Trial = SuspectSearch::Trial;
using Place = SuspectSearch::Place;
using Held = SuspectSearch::Held;
using TrialsOfUser = SuspectSearch::TrialsOfUser;
using PlaceName = SuspectSearch::PlaceName;

constexpr uint32_t k_none = UINT32_MAX;
// The chance that any healthy card or node is named.
constexpr double k_level = 0.03;
constexpr unsigned k_size_classes = 8;
// The plain normal approximation picks what is tested. It understates a score only where most jobs fail.
constexpr double k_benefit_of_doubt = 1.25;

// After a run of failures, a user's next job tells of their script and not of a card.
class Streak {
public:
    void add(const Trial& trial) {
        m_ends = static_cast<uint8_t>((m_ends << 1U | (trial.failed ? 1U : 0U)) & 0xFU);
        m_last_failure = trial.failed ? trial.start : m_last_failure;
    }
    bool is_retried_by(const Trial& trial) const { return trial.start - m_last_failure <= 10 * k_minute; }
    // The last two have failed, or three of the last four.
    bool goes_on() const { return (m_ends & 3U) == 3 || std::popcount(m_ends) >= 3; }

private:
    uint8_t m_ends = 0;
    Time m_last_failure = 0;
};

template <typename Use>
void for_each_place(std::span<const Held> all, const Use& use) {
    for (const Held& held : all) {
        if (held.node != SuspectSearch::k_no_place) {
            use(held.node);
        }
        for (uint32_t bits = held.cards; bits != 0; bits &= bits - 1) {
            use(held.first_card + static_cast<Place>(std::countr_zero(bits)));
        }
    }
}

// They come from the index as a few sorted lists, which overlap a little.
void sort_by_start(std::vector<Trial>& trials) {
    constexpr int k_most_merges = 512;
    const auto order = [](const Trial& trial) { return uint64_t{trial.start} << 32U | trial.job; };
    auto sorted_end = std::ranges::is_sorted_until(trials, {}, order);
    for (int merges = 0; sorted_end != trials.end() && merges < k_most_merges; ++merges) {
        const auto next_end = std::ranges::is_sorted_until(sorted_end, trials.end(), {}, order);
        std::ranges::inplace_merge(
            std::ranges::upper_bound(trials.begin(), sorted_end, order(*sorted_end), {}, order), sorted_end,
            std::ranges::lower_bound(sorted_end, next_end, order(sorted_end[-1]), {}, order), {}, order);
        sorted_end = next_end;
    }
    if (sorted_end != trials.end()) {
        std::ranges::stable_sort(trials, {}, order);
    }
}

class Comparison {
public:
    Comparison(std::span<TrialsOfUser> by_user, std::span<const PlaceName> names,
               std::span<const uint32_t> users)
        : m_by_user(by_user),
          m_names(names),
          m_place_count(static_cast<double>(std::ranges::count_if(
              names, [](const PlaceName& name) { return name.of_node != SuspectSearch::k_no_place; }))),
          m_users(users),
          m_counted(users.size()),
          m_all(users.size()) {}

    std::vector<std::pair<Place, Suspect>> find() {
        const std::set<Place> candidates = screen();
        std::vector<std::vector<Trial*>*> lists(m_names.size());
        for (Place place = 0; place < m_names.size(); ++place) {
            lists[place] = candidates.contains(m_names[place].of_node) ? &m_trials_at[place] : nullptr;
        }
        for (TrialsOfUser& user : candidates.empty() ? std::span<TrialsOfUser>() : m_by_user) {
            for (Trial& trial : user.trials) {
                const std::span<const Held> held = user.held_by(trial);
                const auto is_wanted = [&](const Held& one) {
                    return one.node != SuspectSearch::k_no_place && lists[one.node] != nullptr;
                };
                for_each_place(std::ranges::any_of(held, is_wanted) ? held : held.first(0), [&](Place place) {
                    if (lists[place] != nullptr) {
                        lists[place]->push_back(&trial);
                    }
                });
            }
        }
        for (auto& [place, trials] : m_trials_at) {
            std::ranges::stable_sort(trials, {}, &Trial::stratum);
        }
        return accuse(candidates);
    }

private:
    struct Count {
        double jobs = 0;
        double failed = 0;

        void add(const Trial& trial, double times = 1) {
            jobs += times;
            failed += trial.failed ? times : 0;
        }
    };

    std::vector<Place> places_of(const Trial& trial) const {
        std::vector<Place> places;
        for_each_place(m_by_user[m_users[trial.stratum]].held_by(trial),
                       [&](Place place) { places.push_back(place); });
        return places;
    }

    // What one thread keeps of each place.
    struct Scratch {
        uint32_t user = k_none;
        Streak streak;
        Count here;
        double excess = 0;
        double variance = 0;
    };

    // What decides that lies before the job, so its own end has no part in it.
    void leave_out_streaks(TrialsOfUser& of_user, std::vector<Scratch>& places) {
        sort_by_start(of_user.trials);
        Streak anywhere;
        for (Trial& trial : of_user.trials) {
            Scratch& node = places[of_user.held[trial.first_held].node];
            if (const uint32_t user = m_users[trial.stratum]; std::exchange(node.user, user) != user) {
                node.streak = {};
            }
            trial.counts = trial.counts && !anywhere.goes_on() && !node.streak.goes_on() &&
                           !node.streak.is_retried_by(trial);
            anywhere.add(trial);
            node.streak.add(trial);
            m_all[trial.stratum].add(trial);
            m_counted[trial.stratum].add(trial, trial.counts ? 1 : 0);
        }
    }

    Stratum stratum_at(uint32_t stratum, Count here, const std::vector<Count>& totals) const {
        return {m_users[stratum], totals[stratum].jobs, totals[stratum].failed, here.jobs, here.failed};
    }

    // `by_stratum` is empty before and after.
    void add_excesses(const TrialsOfUser& of_user, std::vector<Scratch>& places,
                      std::vector<std::vector<const Trial*>>& by_stratum) const {
        std::vector<uint32_t> strata;
        for (const Trial& trial : of_user.trials) {
            if (trial.counts) {
                strata.insert(strata.end(), by_stratum[trial.stratum].empty() ? 1 : 0, trial.stratum);
                by_stratum[trial.stratum].push_back(&trial);
            }
        }
        std::vector<Place> touched;
        for (const uint32_t number : strata) {
            for (const Trial* trial : std::exchange(by_stratum[number], {})) {
                for_each_place(of_user.held_by(*trial), [&](Place place) {
                    if (places[place].here.jobs == 0) {
                        touched.push_back(place);
                    }
                    places[place].here.add(*trial);
                });
            }
            for (const Place place : touched) {
                const Stratum stratum = stratum_at(number, std::exchange(places[place].here, {}), m_counted);
                places[place].excess += stratum.excess();
                places[place].variance += stratum.variance();
            }
            touched.clear();
        }
    }

    // The places that are worth testing, with their nodes. No two users have a stratum in common.
    std::set<Place> screen() {
        std::vector<std::vector<Scratch>> parts(k_lanes, std::vector<Scratch>(m_names.size()));
        for_each_in_parallel(k_lanes, k_lanes, [&](size_t part) {
            std::vector<std::vector<const Trial*>> by_stratum(m_users.size());
            for (size_t user = part; user < m_by_user.size(); user += k_lanes) {
                leave_out_streaks(m_by_user[user], parts[part]);
                add_excesses(m_by_user[user], parts[part], by_stratum);
            }
        });
        std::set<Place> candidates;
        for (Place place = 0; place < m_names.size(); ++place) {
            double excess = 0;
            double variance = 0;
            for (const std::vector<Scratch>& part : parts) {
                excess += part[place].excess;
                variance += part[place].variance;
            }
            if (variance > 0 && chance_for(k_benefit_of_doubt * excess / std::sqrt(variance)) < k_level) {
                candidates.insert({place, m_names[place].of_node});
            }
        }
        return candidates;
    }

    // Each place's trials are in order of stratum.
    template <typename Wanted>
    std::vector<Stratum> strata_at(Place place, const std::vector<Count>& totals, const Wanted& is_wanted) {
        std::vector<Stratum> strata;
        uint32_t last = k_none;
        for (const Trial* trial : m_trials_at[place]) {
            if (!is_wanted(*trial)) {
                continue;
            }
            if (std::exchange(last, trial->stratum) != trial->stratum) {
                strata.push_back(stratum_at(last, {}, totals));
            }
            strata.back().jobs_here += 1;
            strata.back().failed_here += trial->failed ? 1 : 0;
        }
        return strata;
    }

    double chance_for(double score) const { return chance_of(score) * m_place_count; }

    double score_of(Place place) {
        return excess_score(with_users_capped(strata_at(place, m_counted, std::mem_fn(&Trial::counts))));
    }

    // The node itself, if its jobs fail too often even where they held none of its worst cards. Else the
    // worst.
    Place culprit_on(Place node, const std::map<Place, double>& named) {
        std::pair<double, Place> worst{0, node};
        for (const auto& [place, trials] : m_trials_at) {
            if (place != node && m_names[place].of_node == node) {
                worst = std::max(worst, {score_of(place), place});
            }
        }
        const auto rest = strata_at(node, m_counted, [&](const Trial& trial) {
            return trial.counts && std::ranges::none_of(places_of(trial), [&](Place place) {
                       return place != node && m_names[place].of_node == node &&
                              (place == worst.second || named.contains(place));
                   });
        });
        return rest.empty() || chance_of(excess_score(rest)) < 0.01 ? node : worst.second;
    }

    Suspect suspect_at(Place place, double score) {
        Suspect suspect{"", "", {}};
        std::set<uint32_t> users;
        for (const Stratum& stratum : strata_at(place, m_all, [](const Trial&) { return true; })) {
            const double elsewhere = stratum.jobs - stratum.jobs_here;
            suspect.jobs += std::llround(stratum.jobs_here);
            suspect.failed += std::llround(stratum.failed_here);
            suspect.expected_failed +=
                stratum.jobs_here *
                (elsewhere > 0 ? (stratum.failed - stratum.failed_here) / elsewhere : stratum.rate());
            if (stratum.failed_here > 0) {
                users.insert(stratum.user);
            }
        }
        suspect.users = std::ssize(users);
        suspect.chance = chance_for(score);
        suspect.last_failed = std::ranges::max(m_trials_at[place], {}, [](const Trial* trial) {
                                  return std::pair(trial->failed, trial->start);
                              })->job;
        return suspect;
    }

    // A job of several GPUs fails on all of them. So the surest place is named first, and the others are
    // tested again without its jobs.
    std::vector<std::pair<Place, Suspect>> accuse(const std::set<Place>& candidates) {
        std::map<Place, double> scores;
        const auto test = [&](Place place) {
            const double score = score_of(place);
            scores.erase(place);
            if (chance_for(score) < k_level) {
                scores.emplace(place, score);
            }
        };
        std::ranges::for_each(candidates, test);
        std::vector<std::pair<Place, Suspect>> found;
        while (!scores.empty()) {
            // A node comes before its cards, and so wins a tie.
            const auto [surest, score] =
                *std::ranges::max_element(scores, {}, [](const auto& entry) { return entry.second; });
            const Place place = m_names[surest].index < 0 ? culprit_on(surest, scores) : surest;
            scores.erase(surest);
            scores.erase(place);
            found.emplace_back(place, suspect_at(place, score));
            std::set<Place> changed;
            for (Trial* trial : m_trials_at[place]) {
                m_counted[trial->stratum].add(*trial, std::exchange(trial->counts, false) ? -1 : 0);
                std::ranges::copy_if(places_of(*trial), std::inserter(changed, changed.end()),
                                     [&](Place other) { return scores.contains(other); });
            }
            std::ranges::for_each(changed, test);
        }
        return found;
    }

    std::span<TrialsOfUser> m_by_user;
    std::span<const PlaceName> m_names;
    double m_place_count;
    std::span<const uint32_t> m_users;
    std::vector<Count> m_counted;  // by stratum
    std::vector<Count> m_all;
    std::map<Place, std::vector<Trial*>> m_trials_at;
};

void add_uuids(std::vector<Suspect>& suspects, History& history) {
    std::vector<JobId> ids;
    std::ranges::transform(suspects, std::back_inserter(ids), &Suspect::last_failed);
    history.read_runs(distinct(std::move(ids)), [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            for (Suspect& suspect : suspects) {
                for (const Holding& holding : run.holdings) {
                    const auto gpu =
                        std::ranges::find(holding.devices, suspect.index.value_or(-1), &HeldGpu::index);
                    if (run.job.id == suspect.last_failed && run.job.cluster == suspect.cluster &&
                        holding.node == suspect.node && gpu != holding.devices.end()) {
                        suspect.uuid = gpu->uuid;
                    }
                }
            }
        }
    });
}

}  // namespace

SuspectSearch::SuspectSearch(const Dictionary& dictionary, Window window)
    : m_dictionary(dictionary),
      m_window(window),
      m_kinds({UsageKey::cluster, UsageKey::user, UsageKey::type}, dictionary) {}

[[gnu::noinline]] SuspectSearch::Cards& SuspectSearch::find_cards(NameId cluster, NameId node, NameId type,
                                                                  uint32_t group) {
    // A node has its number from its first group.
    const Place of_node = group == 0 ? k_no_place : hold(cluster, node, type, 0, 0).node;
    Cards& cards =
        m_first_cards[node].node == k_no_place ? m_first_cards[node] : m_other_cards[{cluster, node, group}];
    if (cards.node == k_no_place) {
        const auto place = static_cast<Place>(m_names.size());
        cards = {cluster, group, group == 0 ? place : of_node, place + 1};
        m_names.push_back({cluster, node, -1, type, group == 0 ? place : k_no_place});
        m_names.resize(m_names.size() + UsageRow::k_indices_a_row);
    }
    return cards;
}

inline Held SuspectSearch::hold(NameId cluster, NameId node, NameId type, uint32_t group, uint32_t cards) {
    Cards& first = m_first_cards[node];
    Cards& known = first.node != k_no_place && first.cluster == cluster && first.group == group
                       ? first
                       : find_cards(cluster, node, type, group);
    for (uint32_t bits = cards & ~known.named; bits != 0; bits &= bits - 1) {
        const int card = std::countr_zero(bits);
        m_names[known.first + static_cast<Place>(card)] = {
            cluster, node, static_cast<int>(group) * UsageRow::k_indices_a_row + card, type, known.node};
    }
    known.named |= cards;
    return {known.node, known.first, cards};
}

inline uint32_t SuspectSearch::stratum_of(uint32_t kind, unsigned size_class) {
    if (size_t{kind} * k_size_classes >= m_strata.size()) {
        m_strata.resize(m_kinds.size() * k_size_classes, k_none);
    }
    uint32_t& stratum = m_strata[size_t{kind} * k_size_classes + size_class];
    if (stratum == k_none) {
        stratum = static_cast<uint32_t>(m_users.size());
        m_users.push_back(m_kinds.first_of(kind).user);
    }
    return stratum;
}

// One crash ends all the jobs on a node, and is one failure.
void SuspectSearch::count_each_crash_once() {
    const auto trial_of = [&](const Crash& crash) -> Trial& {
        return m_by_user[crash.user].trials[crash.trial];
    };
    std::ranges::sort(m_crashes, {}, [&](const Crash& crash) {
        return std::tuple(crash.node, crash.end, trial_of(crash).job);
    });
    const Crash* counted = nullptr;
    for (const Crash& crash : m_crashes) {
        if (counted != nullptr && counted->node == crash.node &&
            crash.end - counted->end <= k_clock_tolerance) {
            trial_of(crash).counts = false;
        } else {
            counted = &crash;
        }
    }
}

void SuspectSearch::take(const SuspectSearch& other) {
    m_first_cards.resize(m_dictionary.names().size());
    // Ours for each of its nodes, and for each of its first cards.
    std::vector<Place> places(other.m_names.size());
    for (Place place = 0; place < other.m_names.size(); ++place) {
        if (const PlaceName& name = other.m_names[place]; name.of_node != k_no_place) {
            const auto index = static_cast<uint32_t>(std::max(name.index, 0));
            const uint32_t card = index % UsageRow::k_indices_a_row;
            const Held held = hold(name.cluster, name.node, name.type, index / UsageRow::k_indices_a_row,
                                   name.index < 0 ? 0 : 1U << card);
            places[place - card] = name.index < 0 ? held.node : held.first_card;
        }
    }
    std::vector<uint32_t> strata(other.m_users.size());
    for (uint32_t place = 0; place < other.m_strata.size(); ++place) {
        if (other.m_strata[place] != k_none) {
            strata[other.m_strata[place]] = stratum_of(
                m_kinds.of(other.m_kinds.first_of(place / k_size_classes)), place % k_size_classes);
        }
    }
    m_by_user.resize(m_dictionary.names().size());
    for (const Crash& crash : other.m_crashes) {
        m_crashes.push_back(
            {places[crash.node], crash.end, crash.user, m_by_user[crash.user].trials.size() + crash.trial});
    }
    for_each_in_parallel(k_lanes, k_lanes, [&](size_t part) {
        for (size_t user = part; user < other.m_by_user.size(); user += k_lanes) {
            const TrialsOfUser& more = other.m_by_user[user];
            TrialsOfUser& own = m_by_user[user];
            own.trials.reserve(own.trials.size() + more.trials.size());
            for (Trial trial : more.trials) {
                trial.stratum = strata[trial.stratum];
                trial.first_held += static_cast<uint32_t>(own.held.size());
                own.trials.push_back(trial);
            }
            own.held.reserve(own.held.size() + more.held.size());
            for (const auto& [node, first_card, cards] : more.held) {
                own.held.push_back({node == k_no_place ? node : places[node], places[first_card], cards});
            }
        }
    });
}

[[gnu::flatten]] void SuspectSearch::add(std::span<const RunRows> runs) {
    m_first_cards.resize(m_dictionary.names().size());
    m_by_user.resize(m_dictionary.names().size());
    for (const RunRows& run : runs) {
        const UsageRow& first = run.rows.front();
        if (run.cause < Cause::completed || run.cause == Cause::gpu_fault || run.gpus == 0 ||
            first.node == 0 || !m_window.overlaps(run.during.to, run.during.to)) {
            continue;
        }
        const uint32_t stratum =
            stratum_of(m_kinds.of(first.labels), std::min(run.size_class(), k_size_classes - 1));
        const NameId user = m_users[stratum];
        auto& [trials, all_held] = m_by_user[user];
        Trial& trial = trials.emplace_back();
        trial.start = first.start;
        trial.stratum = stratum;
        trial.first_held = static_cast<uint32_t>(all_held.size());
        trial.job = first.job;
        trial.failed = run.cause == Cause::error || run.cause == Cause::node_failure ||
                       run.cause == Cause::launch_failed;
        NameId last_node = 0;
        for (const UsageRow& row : run.rows) {
            if (row.has(UsageRow::measure) || row.start != first.start || row.node == 0) {
                continue;
            }
            const Labels& labels = m_kinds.first_of(m_kinds.of(row.labels));
            Held& held = all_held.emplace_back(
                hold(labels.cluster, row.node, labels.type, row.index_group, row.index_bits));
            if (std::exchange(last_node, row.node) == row.node) {
                held.node = k_no_place;
            } else if (run.cause == Cause::node_failure) {
                m_crashes.push_back({held.node, run.during.to, user, trials.size() - 1});
            }
        }
        trial.held = static_cast<uint32_t>(all_held.size()) - trial.first_held;
    }
}

std::vector<Suspect> SuspectSearch::finish(History& history, const UsageFilter& filter) {
    std::vector<Suspect> suspects;
    if (m_users.empty()) {
        return suspects;
    }
    count_each_crash_once();
    const NameSet nodes(filter.nodes);
    for (auto& [place, suspect] : Comparison(m_by_user, m_names, m_users).find()) {
        const PlaceName& name = m_names[place];
        suspect.cluster = m_dictionary.name(name.cluster);
        suspect.node = m_dictionary.name(name.node);
        suspect.index = name.index < 0 ? std::nullopt : std::optional(name.index);
        suspect.type = m_dictionary.name(name.type);
        if (is_selected(filter.clusters, suspect.cluster) && nodes.selects(suspect.node) &&
            is_selected(filter.types, type_name(suspect.type))) {
            suspects.push_back(std::move(suspect));
        }
    }
    add_uuids(suspects, history);
    return suspects;
}

std::vector<Suspect> find_suspects(History& history, const UsageFilter& filter, Window window,
                                   const UsageContext& context) {
    Warnings told_by_faults;
    struct Runs {
        RunRowReader reader;
        SuspectSearch search;

        void add(const RowBatch& rows) { search.add(reader.read(rows)); }
        void take(const Runs& other) { search.take(other.search); }
    };
    const Runs none{{history.dictionary(),
                     {context.faults({}, told_by_faults), context.open_runs.now},
                     context.open_runs},
                    {history.dictionary(), window}};
    return history.add_up({.window = window, .measures = MeasureRows::none}, none)
        .search.finish(history, filter);
}

Message describe(const Suspect& suspect) {
    return "place_is_suspect"_msg(
        suspect.index ? fmt::format("{}:{}", suspect.node, *suspect.index) : suspect.node, suspect.failed,
        suspect.jobs, suspect.users, fmt::format("{:.1f}", suspect.expected_failed));
}

}  // namespace gpu_report
