// The options with which a job starts where it was found to fit.
#pragma once

#include "reporter/reports/fit/question.h"
#include "reporter/scheduler/fit/fit.h"

namespace gpu_report {

// Each is one word, and the script comes last. `as_submitted`, they add no more than the nodes to keep off.
std::vector<std::string> sbatch_line(const FitQuestion& question, const FitOption& option, Choice choice,
                                     const Cluster& cluster);

// Puts the GPU options among the `changes`, with one type in place of another. sbatch wants all of them
// alike.
void add_type(const SbatchOptions& options, const std::string& from, const std::string& to,
              SbatchOptions& changes);

}  // namespace gpu_report
