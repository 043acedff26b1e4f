#pragma once

#include <string>

#include "reporter/model/bill.h"
#include "reporter/render/style.h"

namespace gpu_report {

std::string bill_text(const Bill& bill, const Style& style);
// It needs no other file, and prints each statement on its own page.
std::string bill_html(const Bill& bill);
// Each line once, so that the amounts add up to the bill's total.
std::string bill_csv(const Bill& bill);

}  // namespace gpu_report
