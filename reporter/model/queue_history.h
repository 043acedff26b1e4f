// What the ledger's recent jobs tell of how the queue moves.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/distribution.h"
#include "reporter/model/forecast_samples.h"
#include "reporter/model/history.h"

namespace gpu_report {

struct QueueHistory {
    // Jobs that one user submitted together, with one time limit. Such jobs end alike.
    struct Batch {
        Time from = 0;
        Time to = 0;
        int64_t ended = 0;
        Distribution shares;
    };

    // How much of their time limits jobs used. An empty user, or a limit of 0, stands for all.
    struct TimeUsed {
        std::string user;
        Seconds limit = 0;
        Distribution shares;
        std::vector<Batch> batches = {};  // that may still have jobs in the queue
    };

    // What a job's run time is drawn from.
    struct RunTime {
        const Distribution* shares = nullptr;
        int64_t ended_in_batch = 0;
    };

    // By what factor later jobs lengthened a user's waits, by starting first.
    struct Overtaking {
        std::string user;
        Distribution factors;
    };

    // Of the jobs that got this type. A size of 0 stands for all.
    struct Waits {
        std::string type;
        int64_t size = 0;
        Distribution seconds;
        std::optional<Seconds> lately = {};  // the median of the last 20
    };

    // Each is sorted by its keys, and has only what there were enough jobs for.
    std::vector<TimeUsed> time_used;
    std::vector<Overtaking> overtaking;
    std::vector<Waits> waits;
    std::vector<Calibration> calibrations;

    // These give what is known of the most similar jobs, or null.
    RunTime run_time_of(const std::string& user, std::optional<Seconds> limit, Time eligible) const;
    const Distribution* overtaking_of(const std::string& user) const;
    const Waits* waits_for(const std::string& type, double gpus) const;
    const Calibration* calibration_for(const std::string& type) const;

    // The median.
    std::optional<Seconds> typical_wait(const std::string& type) const;

    void forget_users();
};

constexpr Seconds k_queue_history_length = 14 * k_day;

// The sizes by which jobs are grouped: 1, 2, 4, 8 and so on, each for those above the one before.
int64_t size_class_of(double gpus);

struct PastRun {
    NameId user = 0;
    NameId type = 0;
    double gpus = 0;
    Time start = 0;
    Seconds length = 0;
    bool has_ended = false;
    std::optional<double> wait;
    std::optional<double> limit;

    double eligible() const { return static_cast<double>(start) - wait.value_or(0); }
};

// `in_full` adds to the waits what an expected start needs.
QueueHistory queue_history_of(std::vector<PastRun> runs, const Dictionary& dictionary, bool in_full);

// By cluster.
std::map<std::string, QueueHistory> read_queue_histories(History& history, Time now, bool in_full);

}  // namespace gpu_report
