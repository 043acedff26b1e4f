#include "reporter/ledger/inspect/reconciliation.h"

#include <algorithm>
#include <cmath>

#include "reporter/model/coverage.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_gpu_tres = 0;
constexpr size_t k_billing_tres = 1;
constexpr size_t k_cpu_tres = 2;
constexpr double k_least_difference = 0.5;

// What one side has of a job under one account.
struct JobSums {
    TresSeconds seconds{};
    double suspended_at_edge = 0;  // CPU-seconds, of which we do not know whether they lie in the window
    bool lacks_billing = false;
    bool has_shards = false;
    bool is_open = false;
    bool was_resized = false;
};

void add_run(const Run& run, Window window, JobSums& sums) {
    // slurmdbd counts an open row up to now, whatever its time limit.
    sums.is_open |= is_open(run.ending);
    for (const Holding& holding : run.holdings) {
        const Window held{holding.start, is_open(holding.ending) ? k_max_time : holding.end};
        const auto seconds = static_cast<double>(std::max<Seconds>(clipped(held, window).length(), 0));
        sums.seconds[k_gpu_tres] += holding.gpus * seconds;
        sums.seconds[k_billing_tres] += holding.billing.value_or(0) * seconds;
        const Seconds length = std::min(held.to, std::max(holding.end, window.to)) - held.from;
        sums.seconds[k_cpu_tres] +=
            cpu_seconds(holding.cpus.value_or(0), static_cast<Seconds>(seconds), length, holding.suspended);
        if (seconds > 0 && clipped(held, window) != held) {
            sums.suspended_at_edge += holding.cpus.value_or(0) * static_cast<double>(holding.suspended);
        }
        sums.lacks_billing |= !holding.billing && seconds > 0;
        sums.has_shards |=
            std::ranges::any_of(holding.devices, [](const HeldGpu& gpu) { return gpu.share != 1.0; }) ||
            (!holding.evenly_split && holding.gpus != std::round(holding.gpus));
        sums.was_resized |= holding.start != run.holdings.front().start;
    }
}

// sacct's rows give shards no amount of GPUs.
SumCause cause_between(const JobSums& ours, const JobSums& slurms, size_t tres, bool sacct_shows_shards) {
    return tres == k_billing_tres && ours.lacks_billing                    ? SumCause::billing_unknown
           : tres == k_gpu_tres && (ours.has_shards || sacct_shows_shards) ? SumCause::shards
           : slurms.is_open && !ours.is_open                               ? SumCause::runaway
           : ours.was_resized || slurms.was_resized                        ? SumCause::resized
                                                                           : SumCause::jobs_differ;
}

}  // namespace

Message describe(SumCause cause) {
    constexpr std::array k_texts{
        "differs_by_shards"_msg,          "differs_by_resized_jobs"_msg, "differs_by_runaway_jobs"_msg,
        "differs_by_unknown_billing"_msg, "differs_by_jobs"_msg,         "differs_by_idle_reservations"_msg,
        "differs_by_suspended_jobs"_msg,  "differs_by_rollup"_msg,       "differs_unexplained"_msg};
    static_assert(k_texts.size() == k_sum_cause_names.size());
    return k_texts.at(static_cast<size_t>(cause));
}

void SumReconciler::add_job(const std::vector<Run>& of_ledger, const std::vector<Run>& of_sacct) {
    std::map<std::string, std::pair<JobSums, JobSums>> sides;
    bool sacct_shows_shards = false;
    for (const Run& run : of_ledger) {
        if (run.job.cluster == m_cluster) {
            add_run(run, m_window, sides[to_lower(run.job.account)].first);
        }
    }
    for (const Run& run : of_sacct) {
        add_run(run, m_window, sides[to_lower(run.job.account)].second);
        sacct_shows_shards |= !std::ranges::all_of(run.holdings, &Holding::amount_known);
    }
    for (const auto& [account, both] : sides) {
        const auto& [ours, slurms] = both;
        Totals& totals = m_by_account[account];
        totals.suspended_at_edge[k_cpu_tres] += slurms.suspended_at_edge;
        for (size_t tres = 0; tres < k_summed_tres.size(); ++tres) {
            totals.ledger.at(tres) += ours.seconds.at(tres);
            totals.sacct.at(tres) += slurms.seconds.at(tres);
            totals.of_resized.at(tres) += slurms.was_resized ? slurms.seconds.at(tres) : 0;
            if (const double more = ours.seconds.at(tres) - slurms.seconds.at(tres); std::abs(more) > 1e-6) {
                totals.by_cause[cause_between(ours, slurms, tres, sacct_shows_shards)].at(tres) += more;
            }
        }
    }
}

Reconciliation SumReconciler::finish(const SlurmSums& slurms) {
    std::ranges::for_each(slurms.used, [&](const auto& used) { m_by_account.try_emplace(used.first); });
    Reconciliation found{m_window, {}};
    for (auto& entry : m_by_account) {
        const std::string& account = entry.first;
        Totals& totals = entry.second;
        for (size_t tres = slurms.tracks_gpus ? k_gpu_tres : k_billing_tres; tres < k_summed_tres.size();
             ++tres) {
            const auto of_account = [&](const std::map<std::string, TresSeconds>& all) {
                return all.contains(account) ? all.at(account).at(tres) : 0;
            };
            AccountSums sums{account, tres, totals.ledger.at(tres), of_account(slurms.used)};
            // Each takes as much of what sreport has beyond sacct as it can account for.
            double surplus = sums.sreport - totals.sacct.at(tres);
            const auto blame = [&](SumCause cause, double least, double most) {
                const double part = std::clamp(surplus, least, most);
                totals.by_cause[cause].at(tres) -= part;
                surplus -= part;
            };
            blame(SumCause::idle_reservations, 0, of_account(slurms.reserved));
            blame(SumCause::suspended, -totals.suspended_at_edge.at(tres), totals.suspended_at_edge.at(tres));
            if (std::abs(surplus) <= totals.of_resized.at(tres)) {
                blame(SumCause::resized, surplus, surplus);
            }
            blame(surplus < 0 ? SumCause::not_rolled_up : SumCause::unexplained, surplus, surplus);
            for (const auto& [cause, seconds] : totals.by_cause) {
                if (std::abs(seconds.at(tres)) >= k_least_difference &&
                    std::abs(sums.ledger - sums.sreport) >= k_least_difference) {
                    sums.causes.emplace_back(cause, seconds.at(tres));
                }
            }
            if (sums.ledger > 0 || sums.sreport > 0) {
                found.sums.push_back(std::move(sums));
            }
        }
    }
    return found;
}

}  // namespace gpu_report
