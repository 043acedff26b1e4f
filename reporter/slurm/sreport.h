// slurmdbd's own sums, as sreport prints them.
#pragma once

#include <array>
#include <map>

#include "reporter/slurm/client.h"
#include "reporter/util/time_text.h"

namespace gpu_report {

// The TRES that are compared, as Slurm names them.
constexpr auto k_summed_tres = std::to_array<std::string_view>({"gres/gpu", "billing", "cpu"});
using TresSeconds = std::array<double, k_summed_tres.size()>;

struct SlurmSums {
    std::map<std::string, TresSeconds> used;  // by each account itself, without those below it
    // An account's share of the reservations that it could use. slurmdbd charges it for what stayed idle of
    // that.
    std::map<std::string, TresSeconds> reserved;
    bool tracks_gpus = false;
};

// The window must be of whole hours. Throws SourceError.
SlurmSums read_slurm_sums(SlurmClient& database, const std::string& cluster, Window window);

}  // namespace gpu_report
