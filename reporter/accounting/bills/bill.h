// What does each account owe for a period?
#pragma once

#include <string>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/bill.h"
#include "reporter/model/history.h"

namespace gpu_report {

struct BillRequest {
    Window window;                      // of whole days
    TimeZone zone;                      // the site's
    std::vector<std::string> accounts;  // all if empty
    std::string issuer;
    // Set if the period is to be closed: the name of this machine's Slurm cluster, or empty.
    std::optional<std::string> closing_on = {};
};

// A closed bill as it was stored, or else a draft. Throws InputError.
Bill find_bill(History& history, const BillRequest& request, const UsageContext& context, Warnings& warnings);

// All that is to be kept if that draft is closed, beginning with its own basis.
std::vector<NewBasis> find_bases(History& history, const Bill& bill, const UsageContext& context);

}  // namespace gpu_report
