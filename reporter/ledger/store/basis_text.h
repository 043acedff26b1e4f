// The stored form of a bill's basis: a line of JSON, and then a line for each job.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reporter/model/bill_basis.h"

namespace gpu_report {

Json prices_json(const PriceList& list);
PriceList prices_in(const cJSON* object);

// The first line, which has all the names.
std::string basis_head(const BillBasis& basis);
std::string basis_text(const BillBasis& basis);
// Nothing if it is damaged.
std::optional<BillBasis> parse_basis(std::string_view text);

}  // namespace gpu_report
