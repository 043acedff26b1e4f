// Tells real work from GPUs that only look busy. docs/waste.md has the rules.
#pragma once

#include "reporter/diagnosis/device_use.h"
#include "reporter/diagnosis/verdict.h"

namespace gpu_report {

// `all` is the sum of `devices`.
std::vector<JobVerdict::Remark> judge_real_work(const Run& run, const DeviceUses& devices,
                                                const FigureSums& all, const VerdictContext& context);

}  // namespace gpu_report
