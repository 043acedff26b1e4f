#pragma once

#include <functional>
#include <string>

#include "spank/node/layout.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Gives a variable's value, or an empty string.
using Environment = std::function<std::string(const char* name)>;

// Its `user` is only the digits of its uid.
bool lacks_user_name(const JobInfo& job);

// The record that the environment of a prolog or epilog supports. Slurm builds that environment from
// nothing, so no job can put anything in it. Throws if it does not name the job.
Record observe(RecordKind kind, const Environment& environment, const Layout& layout, Time now);

// Also if the hook was not told the nodes.
bool is_first_node(const Record& record);

}  // namespace gpu_report::spank
