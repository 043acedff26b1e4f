// Takes the names of forgotten people out of what the state directory holds beside the ledger.
#pragma once

#include <set>
#include <string>

#include "reporter/ledger/writers/forgotten.h"

namespace gpu_report {

// The users on the closed statements of these accounts, or of all.
std::set<std::string> users_in_closed_bills(const std::string& state_dir,
                                            const std::set<std::string>& accounts = {});

// Every amount stays as it was. The caller holds sync's lock.
void forget_in_files(const StateDirectory& state, const Forgotten& forgotten);

}  // namespace gpu_report
