#pragma once

#include "reporter/views/cluster_view.h"

namespace gpu_report {

// The jobs on a map, and their colours.
class Legend {
public:
    explicit Legend(const FreeReport& report);

    // Jobs that share a node have different colours. The caller's own are bold.
    std::string_view ink_of(size_t job) const { return m_entries[m_entry_of_job[job]].ink; }

    std::string draw(const Style& style) const;
    Json json(const TimeZone& zone) const;

private:
    struct Entry {
        const Job* job = nullptr;
        bool is_mine = false;
        std::string_view ink;
        std::vector<std::pair<const Node*, std::vector<int>>> places;
    };

    std::vector<Entry> m_entries;  // in the order of the map
    std::vector<size_t> m_entry_of_job;
};

}  // namespace gpu_report
