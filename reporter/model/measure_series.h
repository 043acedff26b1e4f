// Sums the readings of one job's GPUs on one node into measure records, one for each day.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/model/curve.h"
#include "reporter/model/stall_watch.h"
#include "reporter/util/time_zone.h"

namespace gpu_report {

class MeasureSeries {
public:
    struct Rules {
        double idle_below_percent = 5;
        Seconds longest_gap = 0;  // a reading says nothing of a longer time since the one before
        TimeZone zone;            // whose midnights end a record
    };
    struct JobReading {
        // The utilisation is that of the job's share. `power_watts` is the card's mean since the reading
        // before.
        Reading own;
        // Of a card that is held in shares:
        std::optional<double> card_utilisation = {};
        size_t jobs_on_card = 1;
    };
    // By Slurm's index.
    using Readings = std::map<int, JobReading>;

    // The first reading may still be that of the job before, so it only starts the clock.
    MeasureSeries(const JobInfo& job, std::string node, RecordSource source, Time now);

    // Returns the record of a day that has ended, if there is one.
    std::optional<Record> add(Time now, const Readings& readings, const Rules& rules);
    // Returns the record that this ends, if there is one.
    std::optional<Record> begin_anew(Time start);
    void set_host(const std::optional<HostUse>& host) { m_record.host = host; }
    // Nothing if nothing has been measured.
    std::optional<Record> so_far() const;
    Window window() const { return {m_record.start.value(), m_record.time}; }

private:
    struct Sums {
        MeasuredGpu gpu;
        std::array<Seconds, k_figures.size()> known_for{};

        void add(const FigureValues& values, Seconds seconds);
        MeasuredGpu rounded() const;
    };

    struct GpuSums {
        Sums with_utilisation;
        Sums all;
        Seconds in_doubt = 0;  // the card was at work, and nothing told for whom
        std::array<Curve, k_curves.size()> curves;

        const Sums& to_record() const;
    };

    void extend(Time until, const Readings& readings, double idle_below_percent);
    void lengthen_steps();
    void add_curves(Record& record) const;

    Record m_record;
    std::map<int, GpuSums> m_sums;
    std::map<int, Seconds> m_idle_for;
    std::map<int, StallWatch> m_stalls;
    Curve m_mean;
};

}  // namespace gpu_report
