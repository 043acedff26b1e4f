#include "reporter/model/curve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "spank/record/record.h"

namespace gpu_report {

void Curve::add(Window during, Seconds step, double percent) {
    for (Time from = during.from; from < during.to;) {
        const Seconds place = from / step;
        const Time to = std::min(during.to, (place + 1) * step);
        m_steps.resize(static_cast<size_t>(place) + 1);
        m_steps.back().sum += std::clamp(percent, 0.0, 100.0) * static_cast<double>(to - from);
        m_steps.back().seconds += static_cast<double>(to - std::exchange(from, to));
    }
}

Curve Curve::coarser(size_t times) const {
    Curve result;
    result.m_steps.resize((m_steps.size() + times - 1) / times);
    for (size_t i = 0; i < m_steps.size(); ++i) {
        result.m_steps[i / times].sum += m_steps[i].sum;
        result.m_steps[i / times].seconds += m_steps[i].seconds;
    }
    return result;
}

std::string Curve::letters() const {
    std::string text;
    for (const auto& [sum, seconds] : m_steps) {
        text += seconds > 0
                    ? static_cast<char>('a' + std::lround(sum / seconds / UseTrace::k_percent_a_letter))
                    : '.';
    }
    return text;
}

}  // namespace gpu_report
