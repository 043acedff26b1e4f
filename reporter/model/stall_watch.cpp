#include "reporter/model/stall_watch.h"

#include <cmath>

#include "reporter/model/idle_rule.h"

namespace gpu_report {
namespace {

constexpr double k_least_readings_of_work = 10;
constexpr double k_least_readings_of_stall = 20;
constexpr double k_looks_busy = 90;
// A job that never had this much of an activity tells nothing by lacking it.
constexpr double k_least_activity = 5;

// What may be left of each. A kernel that waits keeps some SMs, but touches no memory.
constexpr double k_power_left = 0.6;
constexpr double k_power_left_if_nothing_else_tells = 0.4;
constexpr std::array k_activity_left{0.5, 0.2, 0.2, 0.2};

std::array<std::optional<double>, 5> signals_in(const Reading& reading) {
    return {reading.power_watts, reading.sm_activity, reading.tensor_activity, reading.memory_activity,
            reading.memory_busy};
}

}  // namespace

double StallWatch::Level::deviation() const {
    return std::sqrt(std::max(squares / count - mean() * mean(), 0.0));
}

void StallWatch::add_to(Levels& levels, const Reading& reading) {
    for (size_t i = 0; const std::optional<double> value : signals_in(reading)) {
        Level& level = levels.at(i++);
        if (value) {
            level = {level.count + 1, level.sum + *value, level.squares + *value * *value};
        }
    }
}

bool StallWatch::has_fallen(const Reading& reading) const {
    if (m_work[0].count < k_least_readings_of_work) {
        return false;
    }
    const auto signals = signals_in(reading);
    double power_left = k_power_left_if_nothing_else_tells;
    for (size_t i = 1; i < signals.size(); ++i) {
        if (const Level& work = m_work.at(i);
            signals.at(i) && work.count > 0 && work.mean() >= k_least_activity) {
            if (signals.at(i) > k_activity_left.at(i - 1) * work.mean()) {
                return false;
            }
            power_left = k_power_left;
        }
    }
    return reading.power_watts <= power_left * m_work[0].mean();
}

void StallWatch::add(Window during, const Reading& reading, double idle_below_percent) {
    if (!reading.utilisation || !reading.power_watts) {
        return;
    }
    if (!is_idle(*reading.utilisation, idle_below_percent) && !has_fallen(reading)) {
        m_longest_pause = std::max(m_longest_pause, during.from - m_paused_since.value_or(during.from));
        m_paused_since.reset();
        m_spin = {};
        add_to(m_work, reading);
        return;
    }
    // The time before its first work is no pause.
    m_paused_since =
        m_paused_since || m_work[0].count < k_least_readings_of_work ? m_paused_since : during.from;
    if (*reading.utilisation < k_looks_busy) {
        // The stall is kept, since a job that is killed is idle in its last readings.
        m_spin.is_over = true;
    } else if (!m_spin.time || m_spin.is_over) {
        // This reading may be half of work.
        m_spin = {during, {}};
    } else {
        m_spin.time->to = during.to;
        add_to(m_spin.levels, reading);
    }
}

std::optional<Stall> StallWatch::stall() const {
    const Level& power = m_spin.levels[0];
    if (!m_spin.time || power.count < k_least_readings_of_stall ||
        m_spin.time->length() <= 2 * m_longest_pause || power.deviation() > 0.04 * m_work[0].mean()) {
        return std::nullopt;
    }
    Stall found{m_spin.time->from, m_spin.time->to, std::round(power.mean()), std::round(m_work[0].mean())};
    for (size_t i = m_work.size(); i-- > 1;) {
        const Level& now = m_spin.levels.at(i);
        if (const Level& work = m_work.at(i);
            now.count > 0 && work.count > 0 && work.mean() >= k_least_activity) {
            if (now.deviation() > 2) {
                return std::nullopt;
            }
            found.activity = std::round(now.mean());
            found.activity_before = std::round(work.mean());
        }
    }
    return found;
}

}  // namespace gpu_report
