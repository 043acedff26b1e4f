// Every option of sbatch, from its manual and src/sbatch/opt.c of Slurm 20.11 to 26.05.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/scheduler/request/job_request.h"

namespace gpu_report {

struct SbatchOption {
    enum class Argument { none, optional, required };

    std::string_view name;
    char letter = 0;
    Argument argument = Argument::none;
    bool is_harmless = false;                          // it cannot affect a start
    std::optional<UnknownOption::Effect> effect = {};  // if it can, and is not modelled
};

// By long name. A name that sbatch does not have may be a SPANK plugin's.
using SbatchOptions = std::map<std::string, std::string, std::less<>>;

// Null for one that sbatch does not have.
const SbatchOption* find_sbatch_option(std::string_view name);
const SbatchOption* find_sbatch_option(char letter);
// Those that it is short for. A whole name gives only itself.
std::vector<const SbatchOption*> sbatch_options_from(std::string_view start);

// The SBATCH_ variables, which override a script's lines.
void add_sbatch_variables(const std::function<std::string(const char*)>& variable, SbatchOptions& options);

// Each option as one word, in the order in which people write them.
std::vector<std::string> sbatch_words(const SbatchOptions& options);

// As sbatch reads them. Throws InputError for what it would refuse by itself.
JobRequest read_job_request(const SbatchOptions& options);

// "1-12:00:00"
std::string slurm_duration(Seconds time);
// "40G" or "1536M"
std::string slurm_size(int64_t mib);

}  // namespace gpu_report
