// On which cards and nodes do the jobs of several users fail, though no fault was found there?
#pragma once

#include <map>

#include "reporter/accounting/totals/label_combinations.h"
#include "reporter/accounting/totals/usage_values.h"
#include "reporter/diagnosis/run_rows.h"
#include "reporter/model/history.h"

namespace gpu_report {

struct Suspect {
    std::string cluster;
    std::string node;
    std::optional<int> index;  // none for the whole node
    std::string uuid = {};
    std::string type = {};
    int64_t jobs = 0;
    int64_t failed = 0;
    double expected_failed = 0;
    int64_t users = 0;  // whose jobs failed there
    double chance = 1;  // of so many failures on any of the cards and nodes, if all are healthy
    JobId last_failed = 0;
};

// Takes the runs of all users, since each is compared with its like elsewhere.
class SuspectSearch {
public:
    SuspectSearch(const Dictionary& dictionary, Window window);

    void add(std::span<const RunRows> runs);
    // What a copy has been given.
    void take(const SuspectSearch& other);
    // The surest first. Of the filter, the clusters, nodes and types count.
    std::vector<Suspect> finish(History& history, const UsageFilter& filter);

    struct Trial {
        uint32_t start = 0;
        uint32_t stratum = 0;
        uint32_t first_held = 0;
        uint32_t held = 0;
        JobId job = 0;
        bool failed = false;
        bool counts = true;
    };
    // A node or a card. The cards of one row of usage have neighbouring numbers, whether they exist or not.
    using Place = uint32_t;
    static constexpr Place k_no_place = UINT32_MAX;
    struct Held {
        Place node = k_no_place;  // only where a trial first names it
        Place first_card = 0;
        uint32_t cards = 0;  // a bit for each from that one on
    };
    // Each is compared only with others of that user.
    struct TrialsOfUser {
        std::vector<Trial> trials;
        std::vector<Held> held;

        std::span<const Held> held_by(const Trial& trial) const {
            return std::span(held).subspan(trial.first_held, trial.held);
        }
    };
    struct PlaceName {
        NameId cluster = 0;
        NameId node = 0;
        int index = -1;
        NameId type = 0;
        Place of_node = k_no_place;  // none if no trial has held it
    };

private:
    struct Crash {
        Place node = 0;
        Time end = 0;
        NameId user = 0;
        size_t trial = 0;
    };

    // A node's cards of one group of indices.
    struct Cards {
        NameId cluster = 0;
        uint32_t group = 0;
        Place node = k_no_place;
        Place first = 0;
        uint32_t named = 0;  // a bit for each that has its name
    };

    // Names the places that are new.
    Held hold(NameId cluster, NameId node, NameId type, uint32_t group, uint32_t cards);
    Cards& find_cards(NameId cluster, NameId node, NameId type, uint32_t group);
    uint32_t stratum_of(uint32_t kind, unsigned size_class);
    void count_each_crash_once();

    const Dictionary& m_dictionary;
    Window m_window;
    std::vector<TrialsOfUser> m_by_user;  // by name
    std::vector<PlaceName> m_names;
    std::vector<Cards>
        m_first_cards;  // by the name of a node: those that were met first, and nearly always its only ones
    std::map<std::array<uint32_t, 3>, Cards> m_other_cards;
    LabelCombinations m_kinds;
    std::vector<uint32_t> m_strata;  // by kind and class of size
    std::vector<uint32_t> m_users;   // by stratum
    std::vector<Crash> m_crashes;
};

// For a caller that reads nothing else. The history must be the whole site's.
std::vector<Suspect> find_suspects(History& history, const UsageFilter& filter, Window window,
                                   const UsageContext& context);

// "gpu07:3 is suspect: 41 of its 100 jobs failed, ..."
Message describe(const Suspect& suspect);

}  // namespace gpu_report
