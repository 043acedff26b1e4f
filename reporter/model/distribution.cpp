#include "reporter/model/distribution.h"

#include <algorithm>
#include <cmath>

namespace gpu_report {
namespace {

constexpr size_t k_values_kept = 33;

double rank_of_value(size_t place) {
    return (static_cast<double>(place) + 0.5) / k_values_kept;
}

}  // namespace

Distribution Distribution::of(std::vector<double> all) {
    std::ranges::sort(all);
    Distribution whole{std::move(all)};
    if (whole.values.size() <= k_values_kept) {
        return whole;
    }
    Distribution kept;
    for (size_t i = 0; i < k_values_kept; ++i) {
        kept.values.push_back(whole.at(rank_of_value(i)));
    }
    return kept;
}

Distribution Distribution::of_unfinished(std::vector<Observation> all, double most) {
    std::ranges::sort(all, {}, [](const Observation& one) { return std::pair(one.value, !one.is_final); });
    // Summed from the end, so that small weights are not lost beside large ones.
    std::vector<double> at_risk(all.size() + 1);
    for (size_t i = all.size(); i-- > 0;) {
        at_risk[i] = at_risk[i + 1] + all[i].weight;
    }
    Distribution kept;
    double surviving = 1;
    for (size_t i = 0; i < all.size() && at_risk[i] > 0; ++i) {
        surviving *= all[i].is_final ? at_risk[i + 1] / at_risk[i] : 1;
        while (kept.values.size() < k_values_kept && rank_of_value(kept.values.size()) <= 1 - surviving) {
            kept.values.push_back(all[i].value);
        }
    }
    while (!all.empty() && kept.values.size() < k_values_kept) {
        const double last = all.back().value;
        kept.values.push_back(
            std::lerp(std::max(most, last), last, (1 - rank_of_value(kept.values.size())) / surviving));
    }
    return kept;
}

double Distribution::at(double rank) const {
    const double place = rank * static_cast<double>(values.size() - 1);
    return std::lerp(values.at(static_cast<size_t>(place)), values.at(static_cast<size_t>(std::ceil(place))),
                     place - std::floor(place));
}

void Distribution::add_to(std::vector<Observation>& all, double weight) const {
    for (const double value : values) {
        all.push_back({value, weight / static_cast<double>(values.size())});
    }
}

}  // namespace gpu_report
