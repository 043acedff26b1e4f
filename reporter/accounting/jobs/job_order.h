// The orders that --sort takes.
#pragma once

#include "reporter/accounting/jobs/jobs.h"

namespace gpu_report {

struct JobOrder {
    size_t key = 0;
    bool is_reversed = false;

    // A key, perhaps after "-" or "+". Throws InputError, with the choices.
    static JobOrder parse(std::string_view text);
    // Figures go from the largest, and all else from the first. Runs of which it is unknown come last.
    void sort(std::vector<RunUsage>& runs) const;
};

// The most that the run held at once.
double most_gpus(const Run& run);

}  // namespace gpu_report
