#pragma once

#include "reporter/accounting/totals/tally.h"

namespace gpu_report {

// Whether groups by these keys have a capacity to compare with.
bool has_capacity(const std::vector<UsageKey>& keys);

// Compares use with the GPU time that the nodes offered. Both sides count only the time for which a node is
// known: since sync first listed it or as far back as slurmdbd tells, and outside the ledger's gaps.
class Capacity {
public:
    Capacity(History& history, const std::vector<UsageKey>& keys, const UsageFilter& filter, Window window,
             const UsageContext& context);

    // Takes every slice of the report. None may be a combined one.
    void add(std::span<const Slice> slices);
    // What a copy has been given.
    void take(Capacity other);

    // Sets each group's share. By node or type alone, what was never used gets a group too.
    void fill(std::vector<UsageGroup>& groups, Warnings& warnings);

private:
    // Ascending and apart.
    using Times = std::vector<Window>;
    // A group's values, with all but those of the hardware left empty.
    using Place = std::vector<std::string>;

    struct Offer {
        double gpus = 0;
        Times times;
        const Site::Installed* source = nullptr;
    };

    Times without_gaps(const std::string& cluster, Window time) const;
    const Times& known_time(const std::string& cluster, const std::string& node);
    double offered_to(const UsageGroup& group);
    void add_down_time(std::vector<UsageGroup>& groups);
    void add_unused(std::vector<UsageGroup>& groups) const;
    Place place_of(Place values) const;

    const Dictionary& m_dictionary;
    const std::vector<UsageKey>& m_keys;
    const UsageFilter& m_filter;
    const UsageContext& m_context;
    Window m_window;  // up to now
    bool m_by_gpu;
    std::vector<Gap> m_gaps;
    Time m_first_start = 0;
    std::map<std::pair<std::string, std::string>, Times>
        m_known;  // by cluster and node; with no node, of any
    struct KnownOfNode {
        NameId cluster = 0;
        const Times* times = nullptr;
        Window first = {k_max_time, 0};  // of those
    };
    std::vector<KnownOfNode> m_known_by_node;
    std::map<std::string, std::string> m_cluster_of_node;
    std::map<Place, std::vector<Offer>> m_offers;
    Tally m_unknown_use;
};

}  // namespace gpu_report
