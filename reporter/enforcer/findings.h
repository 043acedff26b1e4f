// What the owner of a running job is told of once. None of it ever cancels a job.
#pragma once

#include "reporter/config/settings.h"
#include "reporter/diagnosis/fault_hits.h"
#include "reporter/model/job_verdict.h"

namespace gpu_report {

// Of the kinds unused_gpus, stalled and gpu_fault.
std::vector<JobVerdict::Remark> findings_to_mail(const Job& job, const Run& run, const FaultHits& faults,
                                                 const Settings& settings, Time now);

}  // namespace gpu_report
