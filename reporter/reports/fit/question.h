// A fit request as people type it: our flags, sbatch's, and a script.
#pragma once

#include "reporter/config/settings.h"
#include "reporter/scheduler/request/sbatch_options.h"
#include "reporter/util/options.h"

namespace gpu_report {

// Only the command line can read a script and ask sbatch. It passes on what it finds under these names.
constexpr const char* k_script_option = "script-option";  // NAME=VALUE
constexpr const char* k_script_warning = "script-warning";
constexpr const char* k_sbatch_answer = "sbatch-answer";

struct FitQuestion {
    std::string script;       // its name; empty if there is none
    SbatchOptions of_script;  // with the SBATCH_ variables
    SbatchOptions given;      // by flags, which override those
    JobRequest request;
    bool may_be_spread = false;  // our --gpus asks for GPUs on one node

    SbatchOptions all() const;
    // The same with other flags, or with further ones.
    FitQuestion with(SbatchOptions flags) const;
};

// Any of them asks for a fit.
const std::vector<Flag>& fit_flags();

// Throws InputError.
FitQuestion read_fit_question(const Options& options, const Settings& settings);

// As we write it or as Slurm does, in whole minutes.
std::optional<Seconds> parse_time_limit(std::string_view text);

}  // namespace gpu_report
