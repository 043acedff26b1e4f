// What the commands that read the ledger have in common.
#pragma once

#include "reporter/cli/commands.h"
#include "reporter/model/usage_row.h"
#include "reporter/questions/usage/request.h"

namespace gpu_report {

// May be called again from the start, if the index proves damaged.
using HistoryQuestion =
    std::function<void(History& history, const UsageContext& context, Warnings& warnings)>;

// Asks the question, and then checks that the filter's names exist. Never calls Slurm.
void ask_history(Invocation& call, const UsageFilter& filter, Time now, const HistoryQuestion& question);

UsageFilter usage_filter(const Invocation& call);

}  // namespace gpu_report
