// Shares a node's readings out among its jobs.
#pragma once

#include "reporter/ledger/store/live_files.h"
#include "reporter/model/measure_series.h"
#include "reporter/sampler/driver_process.h"
#include "reporter/sampler/job_cgroup.h"

namespace gpu_report {

// Since the reading before.
std::optional<double> mean_watts(const DriverReading& before, const DriverReading& now);

// Whether a job came to the GPU or left it. `before` and `now` are the start records of the node's jobs, and
// `observed` is what the plugin's hooks have noted since.
bool has_changed_hands(int index, const std::vector<Record>& before, const std::vector<Record>& now,
                       const std::vector<Record>& observed);

class JobMeter {
public:
    explicit JobMeter(MeasureSeries::Rules rules) : m_rules(std::move(rules)) {}

    // Takes the start records of the jobs that are on the node now. Returns the records of those that have
    // left.
    std::vector<Record> set_jobs(const std::vector<Record>& starts);
    // Returns the records of days that have ended.
    std::vector<Record> add(const std::vector<DriverReading>& round, Time now);

    std::vector<Record> unfinished() const;
    // Those that were read since then.
    std::vector<LiveReadings::Entry> readings(Time since) const;

private:
    struct Tenant {
        Record start;
        std::optional<MeasureSeries> series;
        JobCgroup cgroup;
    };
    struct Latest {
        DriverReading read;
        Time time = 0;
        std::vector<JobId> jobs;
    };

    std::optional<double> utilisation_among_others(JobId job, double share, const Latest& latest) const;
    MeasureSeries::JobReading reading_for(JobId job, const HeldGpu& gpu, const Latest& latest) const;

    MeasureSeries::Rules m_rules;
    std::map<std::string, Tenant> m_tenants;  // by the id of the start record
    std::map<int, Latest> m_latest;
};

}  // namespace gpu_report
