#pragma once

#include <algorithm>
#include <cmath>

#include "spank/record/figures.h"

namespace gpu_report {

// Combines measured figures, each as its kind says.
class FigureSums {
public:
    // A total's value is for each second.
    void add(size_t figure, double value, double gpu_seconds) {
        Sum& sum = m_sums[figure];
        sum.value = k_figures[figure].kind == Figure::Kind::peak ? std::max(sum.value, value)
                                                                 : sum.value + value * gpu_seconds;
        sum.gpu_seconds += gpu_seconds;
    }

    void add(const FigureValues& values, double gpu_seconds) {
        for (size_t figure = 0; figure < values.size(); ++figure) {
            if (const auto& value = values[figure]) {
                add(figure, *value, gpu_seconds);
            }
        }
    }

    void take(const FigureSums& other) {
        for (size_t figure = 0; figure < m_sums.size(); ++figure) {
            const Sum& more = other.m_sums[figure];
            Sum& sum = m_sums[figure];
            sum.value = k_figures[figure].kind == Figure::Kind::peak ? std::max(sum.value, more.value)
                                                                     : sum.value + more.value;
            sum.gpu_seconds += more.gpu_seconds;
        }
    }

    double measured_seconds(size_t figure = k_utilisation) const { return m_sums[figure].gpu_seconds; }

    // Of the cards themselves, whoever did the work.
    std::optional<double> card_utilisation() const {
        const double seconds = m_sums[k_card_time].value;
        return seconds > 0 ? std::optional(std::round(m_sums[k_card_busy_time].value / seconds * 1e8) / 1e6)
                           : std::nullopt;
    }

    // In the units of reports, and rounded, because sums of thirds leave dust.
    FigureValues values() const {
        FigureValues values;
        for (size_t i = 0; i < values.size(); ++i) {
            const auto [value, gpu_seconds] = m_sums[i];
            const Figure& figure = k_figures[i];
            if (gpu_seconds > 0) {
                values[i] = (figure.kind == Figure::Kind::mean ? std::round(value / gpu_seconds * 1e6) / 1e6
                                                               : std::round(value * 1e3) / 1e3) /
                            figure.ledger_units;
            }
        }
        return values;
    }

private:
    struct Sum {
        double value = 0;
        double gpu_seconds = 0;
    };

    std::array<Sum, k_figures.size()> m_sums;
};

}  // namespace gpu_report
