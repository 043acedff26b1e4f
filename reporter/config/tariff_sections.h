// The config's [prices ...], [credit ...] and [budget ...] sections.
#pragma once

#include "reporter/model/tariff.h"
#include "reporter/util/ini.h"

namespace gpu_report {

bool is_tariff_section(std::string_view section);

// A file's prices replace those of earlier files, and so do its budgets. Dates are in `zone`.
// Throws InputError.
void apply_tariff_sections(const std::vector<IniEntry>& entries, const TimeZone& zone, PriceList& prices,
                           std::vector<Budget>& budgets);

}  // namespace gpu_report
