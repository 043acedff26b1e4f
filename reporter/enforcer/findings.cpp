#include "reporter/enforcer/findings.h"

#include "reporter/diagnosis/verdict.h"
#include "reporter/model/idle_time.h"

namespace gpu_report {

std::vector<JobVerdict::Remark> findings_to_mail(const Job& job, const Run& run, const FaultHits& faults,
                                                 const Settings& settings, Time now) {
    if (job.state != "RUNNING" || !job.start || run.job.user != job.info.user) {
        return {};
    }
    const VerdictContext context{now, settings.zone, settings.idle_below_percent, {}, [](const Run&) {
                                     return std::vector<std::pair<std::string, int64_t>>{};
                                 }};
    const JobVerdict verdict = judge_run(run, context);
    const WasteSettings& rules = settings.waste;
    // A job with no busy GPU gets the warning.
    const bool tells_of_unused = now - *job.start - rules.grace >= rules.warn_after &&
                                 verdict.unused_gpus < std::ssize(idleness_of(run));
    std::vector<JobVerdict::Remark> found;
    std::ranges::copy_if(verdict.findings, std::back_inserter(found), [&](const JobVerdict::Remark& finding) {
        return finding.kind == "stalled" || (finding.kind == "unused_gpus" && tells_of_unused);
    });
    const std::vector<FaultHit> hits = hits_of(run, faults, now);
    if (const auto own = std::ranges::find_if(hits, &FaultHit::is_own); own != hits.end()) {
        found.push_back({"gpu_fault", describe(*own, settings.zone)});
    }
    return found;
}

}  // namespace gpu_report
