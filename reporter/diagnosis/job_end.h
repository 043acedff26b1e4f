// How did a run end, and what shows it?
#pragma once

#include "reporter/diagnosis/fault_hits.h"
#include "reporter/diagnosis/verdict.h"

namespace gpu_report {

// `of_log` is what the last error in the job's output points to, if its owner has read that. It counts where
// nothing else tells why the run failed.
JobVerdict::End explain_end(const Run& run, const JobVerdict& verdict, const FaultHits& faults, Cause of_log,
                            const VerdictContext& context);

// Whether the finding is told as evidence.
inline bool tells_of_end(const JobVerdict::Remark& finding) {
    return finding.kind == "stalled" || finding.kind == "throttled";
}

}  // namespace gpu_report
