// The test of whether jobs fail more often in one place than their like do elsewhere. docs/jobs.md states it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gpu_report {

// The like jobs of one user.
struct Stratum {
    uint32_t user = 0;
    double jobs = 0;
    double failed = 0;
    double jobs_here = 0;
    double failed_here = 0;
    double scale = 1;

    double rate() const { return failed / jobs; }
    // The jobs here, less what is lost because they are a part of those with which they are compared.
    double weight() const { return jobs > 1 ? scale * jobs_here * (jobs - jobs_here) / (jobs - 1) : 0; }
    double excess() const { return scale * (failed_here - jobs_here * rate()); }
    double variance() const { return weight() * rate() * (1 - rate()); }
};

// The signed root of the likelihood ratio, for odds of failure here that are a multiple of each stratum's
// own. By chance it is at most a standard normal variable. It is 0 where no more failed than expected.
double excess_score(std::span<const Stratum> strata);

// Scales each user's excess down to three times the third largest, so that it takes several users to make
// one.
std::vector<Stratum> with_users_capped(std::vector<Stratum> strata);

// That a standard normal variable is at least this.
double chance_of(double score);

}  // namespace gpu_report
