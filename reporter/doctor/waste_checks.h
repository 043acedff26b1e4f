#pragma once

#include "reporter/doctor/checks.h"

namespace gpu_report {

// Whether every name that the waste policy exempts exists.
Diagnostics check_exemptions(const Installation& site);

}  // namespace gpu_report
