#include "reporter/model/cluster.h"

#include <algorithm>
#include <array>
#include "reporter/model/run.h"

namespace gpu_report {

std::string Job::label() const {
    return (is_process ? "pid " : "") + display_id(info);
}

bool Job::is_over() const {
    constexpr std::array<std::string_view, 9> k_final = {"COMPLETED", "CANCELLED", "FAILED",
                                                         "TIMEOUT",   "NODE_FAIL", "PREEMPTED",
                                                         "BOOT_FAIL", "DEADLINE",  "OUT_OF_MEMORY"};
    return std::ranges::find(k_final, state) != k_final.end();
}

bool Job::is_waiting() const {
    return state == "PENDING" || state == "SPECIAL_EXIT" || state.starts_with("REQUEUE") ||
           state == "RESV_DEL_HOLD" || state == "REVOKED";
}

}  // namespace gpu_report
