// How did demand for each type of GPU compare with what there was?
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Sums over one span of time, in GPU-seconds unless they are seconds.
struct DemandSums {
    Window span{k_max_time, 0};  // which may have holes
    double seconds = 0;
    double held = 0;
    double queued = 0;
    double most_queued = 0;  // GPUs at once
    double installed = 0;
    double out_of_service = 0;
    double full_seconds = 0;
    std::array<double, k_idle_causes.size()> idle{};  // while jobs waited
    double idle_for_unknown_cause = 0;
    // With no note from sync, a GPU that nobody held may have been out of service.
    bool full_is_unknown = false;
    bool idle_is_unknown = false;

    void add(const DemandSums& other);
    double all_idle() const;
};

// Each span lies within the one before it.
struct Demand {
    DemandSums recorded;  // by the ledger
    DemandSums listed;    // sync had listed the nodes
    DemandSums noted;     // sync had noted the queue
    Certainty certainty;
    bool lacks_waits = false;  // a job with no submit time may have been queued then

    // All figures of a row are of one span: the best known that has at least half of the recorded time.
    const DemandSums& shown() const {
        return 2 * noted.seconds >= recorded.seconds    ? noted
               : 2 * listed.seconds >= recorded.seconds ? listed
                                                        : recorded;
    }
    void add(const Demand& other);
    bool lacks_jobs() const { return (certainty.gaps & Certainty::bit(Gap::Kind::unread)) != 0; }
    bool queued_is_lower_bound() const { return lacks_waits || lacks_jobs(); }
};

// The means of a row. What its span does not tell is unknown.
struct DemandFigures {
    explicit DemandFigures(const Demand& demand)
        : sums(demand.shown()), has_nodes(&sums != &demand.recorded), has_notes(&sums == &demand.noted) {}

    std::optional<double> of(double sum, bool is_known = true) const {
        return is_known && sums.seconds > 0 ? std::optional(sum / sums.seconds) : std::nullopt;
    }
    std::optional<double> gpus() const { return of(sums.installed, has_nodes); }
    std::optional<double> out_of_service() const { return of(sums.out_of_service, has_notes); }
    std::optional<double> full() const { return of(sums.full_seconds, has_nodes && !sums.full_is_unknown); }
    std::optional<double> idle(double sum) const { return of(sum, has_nodes && !sums.idle_is_unknown); }

    const DemandSums& sums;
    bool has_nodes;
    bool has_notes;
};

struct TypeDemand {
    std::string cluster;
    std::string type;
    Demand total;
    std::vector<Demand> steps;  // those of which anything is known
};

struct DemandRequest {
    Window window;
    UsageFilter filter;            // of clusters and types
    std::optional<UsageKey> unit;  // of the calendar; absent for hours

    // Then only the jobs that came to start there are known to have waited.
    bool is_of_a_part() const { return !filter.partitions.empty() || !filter.nodes.empty(); }
};

struct DemandReport {
    std::vector<TypeDemand> types;
    Coverage coverage;
};

DemandReport find_demand(History& history, const DemandRequest& request, const UsageContext& context,
                         Warnings& warnings);

}  // namespace gpu_report
