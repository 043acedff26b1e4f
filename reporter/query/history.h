#pragma once

#include "reporter/query/context.h"

namespace gpu_report {

// Gives the reader the ledger, as far as the viewer may see it. Never calls Slurm. Returns the warnings and
// notes, with no text.
Answer read_history(const QueryContext& caller, Time now, const HistoryNeeds& needs,
                    const HistoryReader& reader);

Json names_in_history(const std::vector<std::string>& clusters, const QueryContext& caller,
                      const AccountsLed& accounts_led);

}  // namespace gpu_report
