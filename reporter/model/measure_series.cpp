#include "reporter/model/measure_series.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "reporter/model/idle_rule.h"
#include "spank/base/random_id.h"

namespace gpu_report {
namespace {

constexpr Seconds k_first_step = 5;
constexpr Seconds k_most_steps = 96;
// No card draws more. The ledger refuses it.
constexpr double k_most_watts = k_figures[k_energy].max;

// What one reading says of each figure. A total's is for each second.
FigureValues figures_in(const MeasureSeries::JobReading& read, double idle_below_percent) {
    const Reading& reading = read.own;
    FigureValues values;
    if (const auto utilisation = reading.utilisation) {
        values[k_utilisation] = std::clamp(*utilisation, 0.0, 100.0);
        values[k_idle_time] = is_idle(*utilisation, idle_below_percent) ? 1 : 0;
    }
    if (const auto of_card = read.card_utilisation) {
        const double part = 1 / static_cast<double>(read.jobs_on_card);
        values[k_card_time] = part;
        values[k_card_busy_time] = part * std::clamp(*of_card, 0.0, 100.0) / 100;
    }
    values[k_peak_memory] = reading.memory_used_mib;
    values[k_total_memory] = reading.memory_total_mib;
    values[k_energy] =
        reading.power_watts >= 0 && reading.power_watts < k_most_watts ? reading.power_watts : std::nullopt;
    return values;
}

void add_reading(MeasuredGpu& sum, const FigureValues& values, Seconds seconds) {
    const bool is_first = std::exchange(sum.measured, sum.measured + seconds) == 0;
    const auto length = static_cast<double>(seconds);
    for (size_t i = 0; i < values.size(); ++i) {
        std::optional<double>& so_far = sum.figures[i];
        const std::optional<double>& value = values[i];
        const Figure::Kind kind = k_figures[i].kind;
        if (kind == Figure::Kind::peak) {
            so_far = std::max(so_far, value);
        } else if (value && (so_far || is_first)) {
            const double before = so_far.value_or(0);
            so_far = before + (kind == Figure::Kind::total
                                   ? *value * length
                                   : (*value - before) * length / static_cast<double>(sum.measured));
        } else {
            // It would be taken for that of the whole time.
            so_far.reset();
        }
    }
}

}  // namespace

// The readings that tell a job's part of a shared card are mostly those of an idle card. If many others are
// left out, their mean would make a job that works look idle.
const MeasuredGpu& MeasureSeries::GpuSums::to_record() const {
    return with_utilisation.measured > 20 * in_doubt ? with_utilisation : all;
}

MeasureSeries::MeasureSeries(const JobInfo& job, std::string node, RecordSource source, Time now) {
    m_record.kind = RecordKind::measure;
    m_record.source = source;
    m_record.job.cluster = job.cluster;
    m_record.job.id = job.id;
    m_record.job.user = job.user;
    m_record.job.uid = job.uid;
    m_record.node = std::move(node);
    begin_anew(now);
}

std::optional<Record> MeasureSeries::begin_anew(Time start) {
    std::optional<Record> finished = so_far();
    m_sums.clear();
    m_record.start = m_record.time = start;
    m_record.trace.step = k_first_step;
    m_steps.clear();
    return finished;
}

void MeasureSeries::add_to_trace(Window during, double utilisation) {
    const Time start = m_record.start.value();
    Seconds& step = m_record.trace.step;
    for (; during.to - start > step * k_most_steps; step *= 2) {
        std::vector<Step> longer((m_steps.size() + 1) / 2);
        for (size_t i = 0; i < m_steps.size(); ++i) {
            longer[i / 2] = {longer[i / 2].sum + m_steps[i].sum, longer[i / 2].seconds + m_steps[i].seconds};
        }
        m_steps = std::move(longer);
    }
    for (Time from = during.from; from < during.to;) {
        const Seconds place = (from - start) / step;
        const Time to = std::min(during.to, start + (place + 1) * step);
        m_steps.resize(static_cast<size_t>(place) + 1);
        m_steps.back().sum += utilisation * static_cast<double>(to - from);
        m_steps.back().seconds += static_cast<double>(to - std::exchange(from, to));
    }
}

void MeasureSeries::extend(Time until, const Readings& readings, double idle_below_percent) {
    const Window during{std::exchange(m_record.time, until), until};
    if (during.length() == 0) {
        return;
    }
    std::map<int, Seconds> idle_for;
    Step mean;
    for (const auto& [index, reading] : readings) {
        const FigureValues values = figures_in(reading, idle_below_percent);
        if (!values[k_utilisation] && !values[k_card_time] && !values[k_energy] && !values[k_peak_memory]) {
            continue;
        }
        GpuSums& sums = m_sums[index];
        add_reading(sums.all, values, during.length());
        if (values[k_utilisation]) {
            add_reading(sums.with_utilisation, values, during.length());
        } else if (values[k_card_time]) {
            sums.in_doubt += during.length();
        }
        idle_for[index] = values[k_idle_time] == 1.0 ? m_idle_for[index] + during.length() : 0;
        mean = {mean.sum + values[k_utilisation].value_or(0), mean.seconds + (values[k_utilisation] ? 1 : 0)};
    }
    m_idle_for = std::move(idle_for);
    if (mean.seconds > 0) {
        add_to_trace(during, mean.sum / mean.seconds);
    }
}

std::optional<Record> MeasureSeries::add(Time now, const Readings& readings, const Rules& rules) {
    const Time midnight = start_of(CalendarUnit::day, now, rules.zone);
    const Seconds gap = now - m_record.time;
    if (gap < 0 || gap > rules.longest_gap) {
        m_idle_for.clear();
        if (gap < 0 || m_record.start < midnight) {
            return begin_anew(now);
        }
        m_record.time = now;
        return std::nullopt;
    }
    std::optional<Record> finished;
    if (m_record.start < midnight) {
        extend(midnight, readings, rules.idle_below_percent);
        finished = begin_anew(midnight);
    }
    extend(now, readings, rules.idle_below_percent);
    return finished;
}

std::optional<Record> MeasureSeries::so_far() const {
    if (m_sums.empty()) {
        return std::nullopt;
    }
    Record record = m_record;
    record.id = random_id();
    for (const auto& [index, sums] : m_sums) {
        MeasuredGpu& gpu = record.measured.emplace_back(sums.to_record());
        gpu.index = index;
        for (size_t i = 0; i < gpu.figures.size(); ++i) {
            const double steps = i == k_card_time || i == k_card_busy_time ? 1e4
                                 : i == k_utilisation                      ? 100
                                                                           : 1;
            std::optional<double>& value = gpu.figures[i];
            value = value ? std::optional(std::round(*value * steps) / steps) : std::nullopt;
        }
        gpu.idle_for = m_idle_for.contains(gpu.index) ? m_idle_for.at(gpu.index) : 0;
    }
    for (const auto& [sum, seconds] : m_steps) {
        record.trace.letters +=
            seconds > 0 ? static_cast<char>('a' + std::lround(sum / seconds / UseTrace::k_percent_a_letter))
                        : '.';
    }
    return record;
}

}  // namespace gpu_report
