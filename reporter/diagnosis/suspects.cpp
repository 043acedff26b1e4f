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
using PlaceName = SuspectSearch::PlaceName;

constexpr uint32_t k_none = UINT32_MAX;
// The chance that any healthy card or node is named.
constexpr double k_level = 0.03;
constexpr unsigned k_size_classes = 8;  // 1, 2, 3 to 4, 5 to 8 GPUs, and so on
// The plain normal approximation picks what is tested. It understates a score only where most jobs fail.
constexpr double k_benefit_of_doubt = 1.25;
constexpr size_t k_threads = 4;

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

class Comparison {
public:
    Comparison(std::vector<Trial>& trials, std::span<const Place> places, std::span<const PlaceName> names,
               std::span<const uint32_t> users)
        : m_trials(trials),
          m_places(places),
          m_names(names),
          m_users(users),
          m_counted(users.size()),
          m_all(users.size()) {}

    std::vector<std::pair<Place, Suspect>> find() {
        const std::set<Place> candidates = screen();
        std::vector<bool> is_wanted(m_names.size());
        for (Place place = 0; place < m_names.size(); ++place) {
            is_wanted[place] = candidates.contains(m_names[place].of_node);
        }
        for (Trial& trial : candidates.empty() ? std::span<Trial>() : std::span(m_trials)) {
            for (const Place place : places_of(trial)) {
                if (is_wanted[place]) {
                    m_trials_at[place].push_back(&trial);
                }
            }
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

    std::span<const Place> places_of(const Trial& trial) const {
        return m_places.subspan(trial.first_place, trial.places);
    }

    // Returns where each user's trials begin, and then where the last end.
    std::vector<uint32_t> group_by_user() {
        std::vector<uint32_t> starts(size_t{std::ranges::max(m_users)} + 2);
        std::ranges::for_each(m_trials, [&](const Trial& trial) { ++starts[m_users[trial.stratum] + 1]; });
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        std::vector<uint32_t> next = starts;
        std::vector<Trial> grouped(m_trials.size());
        std::ranges::for_each(m_trials,
                              [&](const Trial& trial) { grouped[next[m_users[trial.stratum]]++] = trial; });
        m_trials = std::move(grouped);
        return distinct(std::move(starts));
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
    void leave_out_streaks(std::span<Trial> of_user, std::vector<Scratch>& places) {
        const auto order = [](const Trial& trial) { return uint64_t{trial.start} << 32U | trial.job; };
        std::ranges::stable_sort(of_user, {}, order);
        Streak anywhere;
        for (Trial& trial : of_user) {
            Scratch& node = places[m_places[trial.first_place]];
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

    void add_excesses(std::span<Trial> of_user, std::vector<Scratch>& places) const {
        std::ranges::sort(of_user, {}, &Trial::stratum);
        std::vector<Place> touched;
        for (auto trial = of_user.begin(); trial != of_user.end(); ++trial) {
            for (const Place place : trial->counts ? places_of(*trial) : std::span<const Place>()) {
                if (places[place].here.jobs == 0) {
                    touched.push_back(place);
                }
                places[place].here.add(*trial);
            }
            if (trial + 1 == of_user.end() || trial[1].stratum != trial->stratum) {
                for (const Place place : touched) {
                    const Stratum stratum =
                        stratum_at(trial->stratum, std::exchange(places[place].here, {}), m_counted);
                    places[place].excess += stratum.excess();
                    places[place].variance += stratum.variance();
                }
                touched.clear();
            }
        }
    }

    // The places that are worth testing, with their nodes. No two users have a stratum in common.
    std::set<Place> screen() {
        const std::vector<uint32_t> starts = group_by_user();
        std::vector<std::vector<Scratch>> parts(k_threads, std::vector<Scratch>(m_names.size()));
        for_each_in_parallel(k_threads, k_threads, [&](size_t part) {
            for (size_t user = part; user + 1 < starts.size(); user += k_threads) {
                const auto of_user =
                    std::span(m_trials).subspan(starts[user], starts[user + 1] - starts[user]);
                leave_out_streaks(of_user, parts[part]);
                add_excesses(of_user, parts[part]);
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

    double chance_for(double score) const { return chance_of(score) * static_cast<double>(m_names.size()); }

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

    std::vector<Trial>& m_trials;
    std::span<const Place> m_places;
    std::span<const PlaceName> m_names;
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

inline Place SuspectSearch::node_of(NameId cluster, NameId node, NameId type) {
    std::vector<Place>& known = m_nodes[node];
    const auto found = std::ranges::find(known, cluster, [&](Place place) { return m_names[place].cluster; });
    if (found != known.end()) {
        return *found;
    }
    const Place place = known.emplace_back(static_cast<Place>(m_names.size()));
    m_names.push_back({cluster, node, -1, type, place});
    m_cards.resize(m_names.size());
    return place;
}

inline Place SuspectSearch::card_of(Place node, int index, NameId type) {
    std::vector<Place>& cards = m_cards[node];
    if (std::ssize(cards) <= index) {
        cards.resize(static_cast<size_t>(index) + 1, k_none);
    }
    Place& card = cards[static_cast<size_t>(index)];
    if (card == k_none) {
        card = static_cast<Place>(m_names.size());
        m_names.push_back({m_names[node].cluster, m_names[node].node, index, type, node});
    }
    return card;
}

// Of a cluster, a user, a type and a class of size.
uint32_t SuspectSearch::stratum_of(const std::array<uint32_t, 4>& key) {
    const auto [entry, is_new] = m_strata.try_emplace(key, static_cast<uint32_t>(m_users.size()));
    m_users.insert(m_users.end(), is_new ? 1 : 0, key[1]);
    return entry->second;
}

inline uint32_t SuspectSearch::stratum_of(const RunRows& run) {
    const auto above_one = static_cast<uint32_t>(run.gpus - 1e-6);
    const unsigned size = std::min(static_cast<unsigned>(std::bit_width(above_one)), k_size_classes - 1);
    uint32_t& stratum = m_strata_by_labels[size_t{run.rows.front().labels} * k_size_classes + size];
    if (stratum == k_none) {
        const Labels& labels = m_dictionary.labels()[run.rows.front().labels];
        stratum = stratum_of({labels.cluster, labels.user, labels.type, size});
    }
    return stratum;
}

// One crash ends all the jobs on a node, and is one failure.
void SuspectSearch::count_each_crash_once() {
    std::ranges::sort(m_crashes, {}, [&](const Crash& crash) {
        return std::tuple(crash.node, crash.end, m_trials[crash.trial].job);
    });
    const Crash* counted = nullptr;
    for (const Crash& crash : m_crashes) {
        if (counted != nullptr && counted->node == crash.node &&
            crash.end - counted->end <= k_clock_tolerance) {
            m_trials[crash.trial].counts = false;
        } else {
            counted = &crash;
        }
    }
}

void SuspectSearch::take(const SuspectSearch& other) {
    m_nodes.resize(m_dictionary.names().size());
    std::vector<Place> places;
    for (const PlaceName& name : other.m_names) {
        places.push_back(name.index < 0 ? node_of(name.cluster, name.node, name.type)
                                        : card_of(places[name.of_node], name.index, name.type));
    }
    std::vector<uint32_t> strata(other.m_users.size());
    for (const auto& [key, stratum] : other.m_strata) {
        strata[stratum] = stratum_of(key);
    }
    for (const Crash& crash : other.m_crashes) {
        m_crashes.push_back({places[crash.node], crash.end, m_trials.size() + crash.trial});
    }
    m_trials.reserve(m_trials.size() + other.m_trials.size());
    for (Trial trial : other.m_trials) {
        trial.stratum = strata[trial.stratum];
        trial.first_place += static_cast<uint32_t>(m_places.size());
        m_trials.push_back(trial);
    }
    m_places.reserve(m_places.size() + other.m_places.size());
    std::ranges::transform(other.m_places, std::back_inserter(m_places),
                           [&](Place place) { return places[place]; });
}

void SuspectSearch::add(std::span<const RunRows> runs) {
    m_nodes.resize(m_dictionary.names().size());
    m_strata_by_labels.resize(m_dictionary.labels().size() * k_size_classes, k_none);
    for (const RunRows& run : runs) {
        const UsageRow& first = run.rows.front();
        if (run.cause < Cause::completed || run.cause == Cause::gpu_fault || run.gpus == 0 ||
            first.node == 0 || !m_window.overlaps(run.during.to, run.during.to)) {
            continue;
        }
        Trial trial{first.start,
                    stratum_of(run),
                    static_cast<uint32_t>(m_places.size()),
                    0,
                    first.job,
                    run.cause == Cause::error || run.cause == Cause::node_failure ||
                        run.cause == Cause::launch_failed};
        NameId last_node = 0;
        Place node = 0;
        for (const UsageRow& row : run.rows) {
            if (row.has(UsageRow::measure) || row.start != first.start || row.node == 0) {
                continue;
            }
            const Labels& labels = m_dictionary.labels()[row.labels];
            if (std::exchange(last_node, row.node) != row.node) {
                node = m_places.emplace_back(node_of(labels.cluster, row.node, labels.type));
                if (run.cause == Cause::node_failure) {
                    m_crashes.push_back({node, run.during.to, m_trials.size()});
                }
            }
            for (uint32_t bits = row.index_bits; bits != 0; bits &= bits - 1) {
                m_places.push_back(card_of(node, row.first_index() + std::countr_zero(bits), labels.type));
            }
        }
        trial.places = static_cast<uint32_t>(m_places.size()) - trial.first_place;
        m_trials.push_back(trial);
    }
}

std::vector<Suspect> SuspectSearch::finish(History& history, const UsageFilter& filter) {
    std::vector<Suspect> suspects;
    if (m_trials.empty()) {
        return suspects;
    }
    count_each_crash_once();
    const NameSet nodes(filter.nodes);
    for (auto& [place, suspect] : Comparison(m_trials, m_places, m_names, m_users).find()) {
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
    return history.add_up({.window = window, .joined_measures = true}, none).search.finish(history, filter);
}

Message describe(const Suspect& suspect) {
    return "place_is_suspect"_msg(
        suspect.index ? fmt::format("{}:{}", suspect.node, *suspect.index) : suspect.node, suspect.failed,
        suspect.jobs, suspect.users, fmt::format("{:.1f}", suspect.expected_failed));
}

}  // namespace gpu_report
