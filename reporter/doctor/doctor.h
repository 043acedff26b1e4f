#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/doctor/gpu_checks.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

struct CheckResult {
    std::string_view name;
    Diagnostic advice;
};

struct SiteExamination {
    std::vector<CheckResult> results;
    std::vector<ExaminedGpu> gpus;
};

// Changes nothing, and throws nothing for what is wrong with the site.
SiteExamination examine_site(const Settings& settings, const std::string& node);

int64_t count_of(const std::vector<CheckResult>& results, Diagnostic::Level level);
std::string doctor_text(const std::vector<CheckResult>& results, const Style& style);
Json doctor_json(const SiteExamination& found);

}  // namespace gpu_report
