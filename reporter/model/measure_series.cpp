#include "reporter/model/measure_series.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "reporter/model/idle_rule.h"
#include "spank/base/random_id.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

constexpr Seconds k_first_step = 5;
constexpr Seconds k_most_steps = 96;
constexpr size_t k_most_bytes = 4000;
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
    // All of a shared card's activity may be that of other jobs.
    if (!read.card_utilisation && read.jobs_on_card == 1) {
        values[k_sm_activity] = reading.sm_activity;
        values[k_tensor_activity] = reading.tensor_activity;
        values[k_memory_activity] = reading.memory_activity;
        values[k_power_share] =
            reading.power_share() <= k_figures[k_power_share].max ? reading.power_share() : std::nullopt;
    }
    if (const auto is_throttled = reading.is_throttled) {
        values[k_throttled] = *is_throttled;
        values[k_heat_throttled] = reading.is_hot;
        values[k_power_braked] = reading.is_power_braked;
        values[k_power_capped] = reading.is_power_capped;
    }
    return values;
}

}  // namespace

void MeasureSeries::Sums::add(const FigureValues& values, Seconds seconds) {
    gpu.measured += seconds;
    const auto length = static_cast<double>(seconds);
    for (size_t i = 0; i < values.size(); ++i) {
        std::optional<double>& so_far = gpu.figures[i];
        const Figure::Kind kind = k_figures[i].kind;
        if (const std::optional<double>& value = values[i]) {
            const double before = so_far.value_or(0);
            const auto known = static_cast<double>(known_for.at(i) += seconds);
            so_far = kind == Figure::Kind::peak    ? std::max(before, *value)
                     : kind == Figure::Kind::total ? before + *value * length
                                                   : before + (*value - before) * length / known;
        }
    }
}

MeasuredGpu MeasureSeries::Sums::rounded() const {
    MeasuredGpu result = gpu;
    for (size_t i = 0; i < result.figures.size(); ++i) {
        // A figure is taken for that of the whole time. An activity needs two readings, so it lacks the first
        // after each start of the driver's process.
        const bool is_whole =
            i >= k_sm_activity ? known_for.at(i) * 4 >= gpu.measured * 3
                               : k_figures[i].kind == Figure::Kind::peak || known_for.at(i) == gpu.measured;
        const double steps = i == k_card_time || i == k_card_busy_time || i >= k_throttled ? 1e4
                             : i == k_power_share                                          ? 1e3
                             : i >= k_sm_activity                                          ? 10
                             : i == k_utilisation                                          ? 100
                                                                                           : 1;
        std::optional<double>& value = result.figures[i];
        value = value && is_whole ? std::optional(std::round(*value * steps) / steps) : std::nullopt;
    }
    return result;
}

// The readings that tell a job's part of a shared card are mostly those of an idle card. If many others are
// left out, their mean would make a job that works look idle.
const MeasureSeries::Sums& MeasureSeries::GpuSums::to_record() const {
    return with_utilisation.gpu.measured > 20 * in_doubt ? with_utilisation : all;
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
    m_mean = {};
    return finished;
}

void MeasureSeries::lengthen_steps() {
    for (Seconds& step = m_record.trace.step; window().length() > step * k_most_steps; step *= 2) {
        m_mean = m_mean.coarser(2);
        for (auto& [index, sums] : m_sums) {
            std::ranges::for_each(sums.curves, [](Curve& curve) { curve = curve.coarser(2); });
        }
    }
}

void MeasureSeries::extend(Time until, const Readings& readings, double idle_below_percent) {
    const Window during{std::exchange(m_record.time, until), until};
    if (during.length() == 0) {
        return;
    }
    lengthen_steps();
    const Window since_start{during.from - window().from, during.to - window().from};
    std::map<int, Seconds> idle_for;
    double utilisation = 0;
    double gpus = 0;
    for (const auto& [index, reading] : readings) {
        const FigureValues values = figures_in(reading, idle_below_percent);
        if (!values[k_utilisation] && !values[k_card_time] && !values[k_energy] && !values[k_peak_memory] &&
            !reading.own.has_activity()) {
            continue;
        }
        GpuSums& sums = m_sums[index];
        sums.all.add(values, during.length());
        if (values[k_utilisation]) {
            sums.with_utilisation.add(values, during.length());
        } else if (values[k_card_time]) {
            sums.in_doubt += during.length();
        }
        for (size_t i = 0; i < k_curves.size(); ++i) {
            if (const std::optional<double> value = values[k_curves.at(i)]) {
                sums.curves.at(i).add(since_start, m_record.trace.step, as_percent(k_curves.at(i), *value));
            }
        }
        if (!reading.card_utilisation) {
            m_stalls[index].add(during, reading.own, idle_below_percent);
        }
        idle_for[index] = values[k_idle_time] == 1.0 ? m_idle_for[index] + during.length() : 0;
        utilisation += values[k_utilisation].value_or(0);
        gpus += values[k_utilisation] ? 1 : 0;
    }
    m_idle_for = std::move(idle_for);
    if (gpus > 0) {
        m_mean.add(since_start, m_record.trace.step, utilisation / gpus);
    }
}

std::optional<Record> MeasureSeries::add(Time now, const Readings& readings, const Rules& rules) {
    const Time midnight = start_of(CalendarUnit::day, now, rules.zone);
    const Seconds gap = now - m_record.time;
    if (gap < 0 || gap > rules.longest_gap) {
        m_idle_for.clear();
        for (auto& [index, watch] : m_stalls) {
            watch.note_gap();
        }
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

// The more GPUs there are, the coarser their curves. At last only those of utilisation are left.
void MeasureSeries::add_curves(Record& record) const {
    constexpr Seconds k_fewest_steps_of_all = 16;
    constexpr Seconds k_fewest_steps = 4;
    size_t kinds = k_curves.size();
    for (size_t times = 1;;) {
        record.trace.gpu_step = record.trace.step * static_cast<Seconds>(times);
        for (MeasuredGpu& gpu : record.measured) {
            for (size_t i = 0; i < k_curves.size(); ++i) {
                gpu.curves.at(i) = i < kinds && gpu.figures[k_curves.at(i)]
                                       ? m_sums.at(gpu.index).curves.at(i).coarser(times).letters()
                                       : "";
            }
        }
        const Seconds steps = window().length() / record.trace.gpu_step;
        if (to_line(record).size() < k_most_bytes || (kinds == 1 && steps <= k_fewest_steps)) {
            return;
        }
        if (kinds > 1 && steps <= k_fewest_steps_of_all) {
            kinds = times = 1;
        } else {
            times += times < 4 ? 1 : times / 2;
        }
    }
}

std::optional<Record> MeasureSeries::so_far() const {
    if (m_sums.empty()) {
        return std::nullopt;
    }
    Record record = m_record;
    record.id = random_id();
    for (const auto& [index, sums] : m_sums) {
        MeasuredGpu gpu = sums.to_record().rounded();
        gpu.index = index;
        gpu.idle_for = m_idle_for.contains(index) ? m_idle_for.at(index) : 0;
        gpu.stall = m_stalls.contains(index) ? m_stalls.at(index).stall() : std::nullopt;
        // The ledger refuses one that tells nothing.
        if (gpu.figures != FigureValues{}) {
            record.measured.push_back(std::move(gpu));
        }
    }
    record.trace.letters = m_mean.letters();
    add_curves(record);
    return record;
}

}  // namespace gpu_report
