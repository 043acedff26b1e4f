#include "reporter/ledger/writers/utilisation_sampler.h"

#include <algorithm>

#include "reporter/model/idle_rule.h"

namespace gpu_report {
namespace {

constexpr Seconds k_longest_unwritten = 4 * k_hour;
// A record's seconds count as spread over all its time, so it must not run on while a sampler measures.
constexpr Seconds k_longest_unread = 10 * k_minute;
// A reading says nothing of a longer gap than this many intervals, and the time that a poll may take.
constexpr int k_longest_gap = 3;
constexpr Seconds k_poll_time = 5;

// An exporter tells nothing of processes, so a job that shares a card has a utilisation only while that is
// idle.
MeasureSeries::JobReading for_each_holder(const Gpu& gpu, const Node& node, double idle_below_percent) {
    MeasureSeries::JobReading read{gpu.reading};
    if (gpu.reading.lacks_video) {
        read.own.utilisation.reset();
    }
    if (gpu.use != GpuUse::whole) {
        read.card_utilisation = read.own.utilisation;
        read.jobs_on_card = gpu.holders.size();
        read.own.memory_used_mib.reset();
        if (!is_idle(gpu, node, idle_below_percent).value_or(false)) {
            read.own.utilisation.reset();
        }
    }
    return read;
}

// By the place of the job, and whether they have activity alone. Those that do have a record of their own,
// since a record with a utilisation leaves out the time that has none.
using ReadingsByJob = std::map<std::pair<size_t, bool>, MeasureSeries::Readings>;

ReadingsByJob readings_on(const Node& node, double idle_below_percent) {
    ReadingsByJob by_job;
    for (const Gpu& gpu : node.gpus) {
        for (const size_t job : gpu.holders) {
            MeasureSeries::Readings& readings = by_job[{job, false}];
            MeasureSeries::Readings& activities = by_job[{job, true}];
            if (gpu.index && gpu.reading.utilisation && !gpu.reading.is_recorded) {
                readings[*gpu.index] = for_each_holder(gpu, node, idle_below_percent);
            } else if (gpu.index && gpu.reading.has_exporters_activity && gpu.use == GpuUse::whole) {
                activities[*gpu.index].own.take_activity(gpu.reading);
            }
        }
    }
    return by_job;
}

}  // namespace

UtilisationSampler::UtilisationSampler(Seconds interval, Seconds lag, double idle_below_percent,
                                       TimeZone zone)
    : m_interval(interval),
      m_lag(lag),
      m_rules{idle_below_percent, k_longest_gap * interval + k_poll_time, std::move(zone)} {}

void UtilisationSampler::advance(Series& series, std::vector<Record>& due) const {
    const Time now = series.unconfirmed_time;
    if (auto day = series.sums.add(now, series.unconfirmed, m_rules)) {
        due.push_back(std::move(*day));
    }
    series.last_read = series.unconfirmed.empty() ? series.last_read : now;
    if (auto ended = now - series.last_read > k_longest_unread ? series.sums.begin_anew(now) : std::nullopt) {
        due.push_back(std::move(*ended));
    }
    const Time start = series.sums.window().from;
    series.written_until = std::clamp(series.written_until, start, now);
    const Seconds pause =
        std::min(std::max(2 * (series.written_until - start), 4 * m_interval), k_longest_unwritten);
    if (auto record = now - series.written_until >= pause ? series.sums.so_far() : std::nullopt) {
        due.push_back(std::move(*record));
        series.written_until = now;
    }
}

std::vector<Record> UtilisationSampler::take(const Cluster& cluster) {
    std::vector<Record> due;
    SeriesMap going_on;
    for (const Node& node : cluster.nodes) {
        for (auto& [whose, readings] : readings_on(node, m_rules.idle_below_percent)) {
            const auto [place, is_activity] = whose;
            const Job& job = cluster.jobs[place];
            const SeriesMap::key_type key{job.info.id, job.start.value_or(0), node.name, is_activity};
            if (auto known = m_series.extract(key)) {
                Series& series = going_on.insert(std::move(known)).position->second;
                advance(series, due);
                series.unconfirmed_time = cluster.time;
                series.unconfirmed = std::move(readings);
            } else if (job.start && *job.start + m_lag <= cluster.time &&
                       !(is_activity && readings.empty())) {
                JobInfo info = job.info;
                info.cluster = cluster.name;
                going_on.emplace(key, Series{{info, node.name, RecordSource::sidecar, cluster.time},
                                             cluster.time,
                                             cluster.time});
            }
        }
    }
    std::ranges::move(finish(), std::back_inserter(due));
    m_series = std::move(going_on);
    return due;
}

std::vector<Record> UtilisationSampler::unwritten() const {
    std::vector<Record> records;
    for (const auto& [key, series] : m_series) {
        if (auto record = series.sums.so_far(); record && record->time > series.written_until) {
            records.push_back(std::move(*record));
        }
    }
    return records;
}

std::vector<Record> UtilisationSampler::finish() {
    std::vector<Record> due = unwritten();
    for (auto& [key, series] : m_series) {
        series.written_until = series.sums.window().to;
    }
    return due;
}

}  // namespace gpu_report
