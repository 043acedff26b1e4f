#include "reporter/diagnosis/excess_failures.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <vector>

namespace gpu_report {

double excess_score(std::span<const Stratum> strata) {
    constexpr double k_for_whole_numbers = 0.5;
    double target = 0;
    double expected = 0;
    double most = 0;
    for (const Stratum& stratum : strata) {
        target += stratum.excess() + stratum.weight() * stratum.rate();
        expected += stratum.weight() * stratum.rate();
        most += stratum.failed > 0 ? stratum.weight() : 0;
    }
    // Where most of the like jobs are here, the failures can outnumber their weight.
    target = std::min(target, most) - k_for_whole_numbers;
    if (target <= expected) {
        return 0;
    }
    // The logarithm of the odds ratio with which that many would be expected.
    double low = 0;
    double high = 8;
    while (high - low > 1e-3) {
        const double middle = (low + high) / 2;
        const double odds = std::exp(middle);
        double mean = 0;
        for (const Stratum& stratum : strata) {
            mean += stratum.weight() * stratum.rate() * odds / (1 + stratum.rate() * (odds - 1));
        }
        (mean < target ? low : high) = middle;
    }
    double ratio = low * target;
    for (const Stratum& stratum : strata) {
        ratio -= stratum.weight() * std::log1p(stratum.rate() * std::expm1(low));
    }
    return std::sqrt(2 * std::max(ratio, 0.0));
}

std::vector<Stratum> with_users_capped(std::vector<Stratum> strata) {
    std::map<uint32_t, double> excess_by_user;
    for (const Stratum& stratum : strata) {
        excess_by_user[stratum.user] += stratum.excess();
    }
    std::vector<double> excesses(3);
    std::ranges::transform(excess_by_user, std::back_inserter(excesses),
                           [](const auto& entry) { return entry.second; });
    std::ranges::nth_element(excesses, excesses.begin() + 2, std::greater{});
    const double most = 3 * excesses[2];
    for (Stratum& stratum : strata) {
        const double own = excess_by_user.at(stratum.user);
        stratum.scale = own > most ? most / own : 1;
    }
    return strata;
}

double chance_of(double score) {
    return std::erfc(score / std::numbers::sqrt2) / 2;
}

}  // namespace gpu_report
