#include "reporter/diagnosis/use_over_time.h"

namespace gpu_report {
namespace {

StepValues in_steps(const std::vector<UseStep>& parts, Window whole, Seconds step) {
    std::vector<std::pair<double, double>> sums(static_cast<size_t>((whole.length() + step - 1) / step));
    for (const UseStep& part : parts) {
        for (Time from = std::max(part.start, whole.from), to = 0; from < std::min(part.end, whole.to);
             from = to) {
            const Seconds place = (from - whole.from) / step;
            to = std::min(part.end, whole.from + (place + 1) * step);
            auto& [sum, weight] = sums.at(static_cast<size_t>(place));
            sum += part.utilisation * part.gpus * static_cast<double>(to - from);
            weight += part.gpus * static_cast<double>(to - from);
        }
    }
    StepValues values;
    for (const auto& [sum, weight] : sums) {
        values.push_back(weight > 0 ? std::optional(std::round(sum / weight * 1e6) / 1e6) : std::nullopt);
    }
    return values;
}

void add_curve(const Measure& measure, std::string_view letters, std::vector<UseStep>& parts) {
    Time start = measure.curves_start;
    for (const char letter : letters) {
        const Time from = std::max(start, measure.start);
        start += measure.step;
        if (const auto percent = UseTrace::percent_of(letter);
            percent && from < std::min(start, measure.end)) {
            parts.push_back({from, std::min(start, measure.end), 1, *percent});
        }
    }
}

}  // namespace

UseOverTime use_over_time(const Run& run, Seconds most_steps) {
    std::vector<UseStep> steps;
    std::map<DevicePlace, std::array<std::vector<UseStep>, k_curves.size()>> by_gpu;
    for (const Holding& holding : run.holdings) {
        steps.insert(steps.end(), holding.use.begin(), holding.use.end());
        for (const Measure& measure : holding.measures) {
            // Records of the first release have only their means.
            if (const auto utilisation = measure.figures[k_utilisation]; utilisation && holding.use.empty()) {
                steps.push_back({measure.start, measure.end, measure.gpus, *utilisation});
            }
            for (size_t i = 0; i < k_curves.size(); ++i) {
                if (!measure.curves.at(i).empty()) {
                    add_curve(measure, measure.curves.at(i), by_gpu[{holding.node, measure.index}].at(i));
                }
            }
        }
    }
    if (steps.empty()) {
        return {};
    }
    const Window whole{
        std::min(run.start.value_or(k_max_time), std::ranges::min(steps, {}, &UseStep::start).start),
        std::max(is_open(run.ending) ? 0 : run.end, std::ranges::max(steps, {}, &UseStep::end).end)};
    const Seconds step = std::max<Seconds>((whole.length() + most_steps - 1) / most_steps, 5);
    UseOverTime use{whole.from, step, in_steps(steps, whole, step)};
    for (const auto& [place, curves] : by_gpu) {
        std::ranges::transform(curves, use.gpus[place].begin(), [&](const std::vector<UseStep>& parts) {
            return parts.empty() ? StepValues{} : in_steps(parts, whole, step);
        });
    }
    return use;
}

}  // namespace gpu_report
