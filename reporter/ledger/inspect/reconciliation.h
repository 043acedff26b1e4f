// Why the ledger's sum for an account differs from sreport's.
#pragma once

#include "reporter/model/run.h"
#include "reporter/slurm/sreport.h"

namespace gpu_report {

enum class SumCause {
    shards,
    resized,
    runaway,
    billing_unknown,
    jobs_differ,
    idle_reservations,
    suspended,
    not_rolled_up,
    unexplained
};
constexpr auto k_sum_cause_names =
    std::to_array<const char*>({"shards", "resized_jobs", "runaway_jobs", "billing_unknown", "jobs_differ",
                                "idle_reservations", "suspended_jobs", "not_rolled_up", "unexplained"});
Message describe(SumCause cause);

struct AccountSums {
    std::string account;
    size_t tres = 0;  // in k_summed_tres
    // In seconds of it. The causes add up to the ledger's figure minus sreport's.
    double ledger = 0;
    double sreport = 0;
    std::vector<std::pair<SumCause, double>> causes = {};
};

struct Reconciliation {
    Window window;
    std::vector<AccountSums> sums;
};

// Goes from the ledger to sacct job by job, and from sacct to sreport account by account.
class SumReconciler {
public:
    SumReconciler(std::string cluster, Window window) : m_cluster(std::move(cluster)), m_window(window) {}

    // All that the two sides have under one id.
    void add_job(const std::vector<Run>& of_ledger, const std::vector<Run>& of_sacct);
    Reconciliation finish(const SlurmSums& slurms);

private:
    struct Totals {
        TresSeconds ledger{};
        TresSeconds sacct{};
        TresSeconds of_resized{};
        TresSeconds suspended_at_edge{};
        std::map<SumCause, TresSeconds> by_cause;
    };

    std::string m_cluster;
    Window m_window;
    std::map<std::string, Totals> m_by_account;
};

}  // namespace gpu_report
