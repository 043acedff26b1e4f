#pragma once

#include <vector>

namespace gpu_report {

// Ascending values at even steps of rank, which stand for the many that they were taken from.
struct Distribution {
    struct Observation {
        double value = 0;
        double weight = 1;
        bool is_final = true;  // or the value was still growing
    };

    std::vector<double> values;

    static Distribution of(std::vector<double> all);
    // The Kaplan-Meier estimate. What outlasts every observation is spread up to `most`.
    static Distribution of_unfinished(std::vector<Observation> all, double most);
    // From 0 for the least to 1 for the greatest. There must be a value.
    double at(double rank) const;
    // Adds its values, which together weigh so much.
    void add_to(std::vector<Observation>& all, double weight) const;
};

}  // namespace gpu_report
