// The actions of `gpu-report ledger`.
#pragma once

#include "reporter/cli/commands.h"

namespace gpu_report {

// These only read.
ExitCode show_ledger_status(Invocation& call);
ExitCode run_ledger_verify(Invocation& call);

ExitCode run_ledger_open(Invocation& call);

// "1.5 GB"
std::string format_bytes(uint64_t bytes);

}  // namespace gpu_report
