// What does each account owe for a period?
#pragma once

#include <string>
#include <vector>

#include "reporter/model/bill.h"
#include "reporter/model/history.h"
#include "reporter/reports/totals/usage_values.h"

namespace gpu_report {

struct BillRequest {
    Window window;                      // of whole days
    TimeZone zone;                      // the site's
    std::vector<std::string> accounts;  // all if empty
    std::string issuer;
};

// A closed bill as it was stored, or else a draft. Throws InputError.
Bill find_bill(History& history, const BillRequest& request, const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
