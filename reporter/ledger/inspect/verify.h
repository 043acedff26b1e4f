#pragma once

#include <string>
#include <vector>

#include "reporter/ledger/store/ledger.h"

namespace gpu_report {

struct Verification {
    int64_t records = 0;
    int64_t jobs = 0;        // by id
    bool has_index = false;  // of this release
    bool has_index_of_another_release = false;
    std::vector<Message> problems;  // each with its fix
};

// Reads every line, and compares the result with the index. It takes no lock, and changes nothing.
Verification verify_ledger(const std::string& state_dir);

}  // namespace gpu_report
