#include "reporter/doctor/waste_checks.h"

#include "reporter/enforcer/exemptions.h"

namespace gpu_report {

Diagnostics check_exemptions(const Installation& site) {
    if (!site.settings.waste.is_on()) {
        return {{Diagnostic::Level::ok, "config_has_no_waste_policy"_msg}};
    }
    LocalSlurm slurm(site.settings.slurm_timeout);
    const Exemptions exemptions(site.settings.waste, slurm, site.cluster.config, site.cluster.jobs);
    Diagnostics found;
    for (const Message& problem : exemptions.problems()) {
        found.push_back({Diagnostic::Level::problem, problem, "fix_exemption"_msg});
    }
    return or_ok(std::move(found), "exempt_names_exist"_msg);
}

}  // namespace gpu_report
