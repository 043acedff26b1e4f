// The answer to a fit request on one cluster.
#pragma once

#include "reporter/model/tariff.h"
#include "reporter/reports/fit/question.h"
#include "reporter/reports/fit/sbatch_answer.h"
#include "reporter/scheduler/fit/fit.h"

namespace gpu_report {

// An option, and how to take it.
struct FitLine {
    std::string partition;
    std::optional<std::string> type;  // absent: any
    std::string account = {};
    std::string qos = {};
    const Reservation* reservation = nullptr;
    std::vector<const Node*> nodes = {};
    bool needs_boot = false;
    bool preempts = false;
    bool can_be_preempted = false;
    std::optional<double> price = {};
    std::vector<std::string> sbatch = {};  // each option as one word
    std::string command = {};
    std::vector<Message> notes = {};
};

struct ClusterFit {
    FitReport report;  // whose options have become the lines
    std::vector<FitLine> options = {};
    std::vector<std::string> node_names = {};
    std::string sbatch_refusal = {};
    double pending_gpus = 0;

    // If it does not start as it is: how else it would, or over how many nodes it could later, and when.
    std::vector<FitLine> alternatives = {};
    std::optional<int64_t> spread_nodes = {};
    Forecast spread_forecast = {};
};

// Whether the nodes as they are now settle the answer, with no look at the jobs that run or at the past.
bool starts_now(const Cluster& cluster, const FitQuestion& question);

// Throws InputError for a script that asks for no GPU.
ClusterFit fit_on(Scheduler& scheduler, const FitQuestion& question, const SbatchAnswer& sbatch,
                  const PriceList& prices);

}  // namespace gpu_report
