#include "reporter/doctor/waste_checks.h"

#include "reporter/enforcer/exemptions.h"

namespace gpu_report {

Diagnostics check_exemptions(const Installation& site) {
    if (!site.settings.waste.is_on()) {
        return {{Diagnostic::Level::ok, "the config sets no waste policy"}};
    }
    LocalSlurm slurm(site.settings.slurm_timeout);
    const Exemptions exemptions(site.settings.waste, slurm, site.cluster.config, site.cluster.jobs);
    Diagnostics found;
    for (const std::string& problem : exemptions.problems()) {
        found.push_back({Diagnostic::Level::problem, problem,
                         "Correct it under [waste], or take it out. Until then, no job is cancelled."});
    }
    return or_ok(std::move(found), "all that the waste policy exempts exists");
}

}  // namespace gpu_report
