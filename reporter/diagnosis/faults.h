// Which cards have had faults, and what did those cost?
#pragma once

#include "reporter/accounting/jobs/gpu_holders.h"

namespace gpu_report {

struct CardFaults {
    struct Entry {
        FaultEpisode episode;
        Window out_of_service;  // within the report's window
        std::vector<GpuHolder> jobs;
    };

    std::string uuid;           // empty for what is not known to be of one card
    std::vector<Entry> faults;  // in order of time

    // Overlapping faults count once.
    Seconds time_out_of_service() const;
    std::vector<std::string> job_ids() const;
};

// Those longest out of service first. A filter on jobs leaves the faults that hit one of them.
std::vector<CardFaults> find_faults(History& history, const UsageFilter& filter, Window window,
                                    const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
