// On which cards and nodes do the jobs of several users fail, though no fault was found there?
#pragma once

#include <map>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/diagnosis/run_rows.h"
#include "reporter/model/history.h"
#include "reporter/accounting/totals/label_combinations.h"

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
        uint32_t first_place = 0;
        uint32_t places = 0;
        JobId job = 0;
        bool failed = false;
        bool counts = true;
    };
    // A trial has one for each of its nodes, each followed by one for each of its cards there.
    using Place = uint32_t;
    // Each is compared only with others of that user.
    struct TrialsOfUser {
        std::vector<Trial> trials;
        std::vector<Place> places;

        std::span<const Place> places_of(const Trial& trial) const {
            return std::span(places).subspan(trial.first_place, trial.places);
        }
    };
    struct PlaceName {
        NameId cluster = 0;
        NameId node = 0;
        int index = -1;
        NameId type = 0;
        Place of_node = 0;
    };

private:
    struct Crash {
        Place node = 0;
        Time end = 0;
        NameId user = 0;
        size_t trial = 0;
    };

    Place node_of(NameId cluster, NameId node, NameId type);
    Place card_of(Place node, int index, NameId type);
    uint32_t stratum_of(uint32_t kind, unsigned size_class);
    void count_each_crash_once();

    const Dictionary& m_dictionary;
    Window m_window;
    std::vector<TrialsOfUser> m_by_user;  // by name
    std::vector<PlaceName> m_names;
    std::vector<std::vector<Place>> m_nodes;  // by name, one for each cluster
    std::vector<std::vector<Place>> m_cards;  // by node and index
    LabelCombinations m_kinds;
    std::vector<uint32_t> m_strata;  // by kind and class of size
    std::vector<uint32_t> m_users;  // by stratum
    std::vector<Crash> m_crashes;
};

// For a caller that reads nothing else. The history must be the whole site's.
std::vector<Suspect> find_suspects(History& history, const UsageFilter& filter, Window window,
                                   const UsageContext& context);

// "gpu07:3 is suspect: 41 of its 100 jobs failed, ..."
Message describe(const Suspect& suspect);

}  // namespace gpu_report
