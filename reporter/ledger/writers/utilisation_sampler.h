#pragma once

#include "reporter/model/measure_series.h"

namespace gpu_report {

// Turns the exporters' readings of one cluster into measure records. A job's day is written again, with its
// sums so far, each time it has tripled in length. So it costs few lines, and a crash leaves only the
// unwritten time unmeasured.
class UtilisationSampler {
public:
    // An exporter's reading can be `lag` old, so a job's first ones may be those of the job before it.
    UtilisationSampler(Seconds interval, Seconds lag, double idle_below_percent, TimeZone zone);

    // Returns the records that are due.
    std::vector<Record> take(const Cluster& cluster);
    // Returns all that is unwritten.
    std::vector<Record> finish();
    // The same, but they stay due.
    std::vector<Record> unwritten() const;

private:
    struct Series {
        MeasureSeries sums;
        Time written_until = 0;
        // These were read after Slurm was asked, and so perhaps after the next job began. They count once
        // Slurm shows this job again.
        Time unconfirmed_time = 0;
        MeasureSeries::Readings unconfirmed = {};
        Time last_read = 0;
    };
    // By job, its start, node, and whether it has activity alone.
    using SeriesMap = std::map<std::tuple<JobId, Time, std::string, bool>, Series>;

    void advance(Series& series, std::vector<Record>& due) const;

    Seconds m_interval;
    Seconds m_lag;
    MeasureSeries::Rules m_rules;
    SeriesMap m_series;
};

}  // namespace gpu_report
