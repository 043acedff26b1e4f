#include <algorithm>
#include <cmath>

#include "reporter/scheduler/fit/search.h"

// Gathers the options of all partitions, and ranks them.
namespace gpu_report {
namespace {

// Why sbatch takes the job in none of its partitions, because of this one. Empty if it does not come to that.
Message refusal_of_all(const Partition& partition, const JobRequest& request, const Caller& caller,
                       const Cluster& cluster) {
    const Shape shape =
        shape_of(request, submission_with(caller, partition, request.account, request.qos, cluster), cluster);
    const Refusal refusal = partition_refusal(shape, cluster);
    const bool is_of_user = user_refusal(shape, cluster) != Refusal::none;
    return is_of_user || (cluster.config.refuses_for_any_partition && refusal != Refusal::none)
               ? refusal_text(refusal, shape, cluster).plain
           : partition.needs_reservation && request.reservation.empty() ? "needs_reservation"_msg
           : cluster.config.refuses_for_any_partition                   ? shape.refusal
                                                                        : Message();
}

void rank(std::vector<FitOption>& options, const Cluster& cluster) {
    const auto is_usual = [&](const FitOption& option) { return options_of(option.shape, cluster).size(); };
    const auto cost = [&](const FitOption& option) {
        const Qos* qos = cluster.limits ? cluster.limits->find_qos(option.shape.qos) : nullptr;
        const bool is_weighted = !option.shape.partition->billing_weights.empty();
        return std::pair(option.price.value_or(HUGE_VAL),
                         (is_weighted ? amount_of(option.resources, "billing") : 1) *
                             (qos != nullptr ? qos->usage_factor : 1));
    };
    std::vector<std::pair<
        std::tuple<bool, bool, bool, std::pair<double, double>, bool, size_t, bool, bool, int64_t>, size_t>>
        order;
    for (const FitOption& option : options) {
        const Shape& shape = option.shape;
        order.push_back({{shape.preempts, option.needs_boot, option.can_be_preempted, cost(option),
                          shape.reservation != nullptr, is_usual(option), !shape.type,
                          !shape.partition->is_default, -std::ssize(option.nodes)},
                         order.size()});
    }
    std::ranges::sort(order);
    std::vector<FitOption> ranked;
    for (const auto& [key, place] : order) {
        FitOption& option = options[place];
        // Another account or QOS is worth listing only if it reaches more.
        const auto is_as_good = [&](const FitOption& better) {
            return better.shape.partition == option.shape.partition &&
                   better.shape.type == option.shape.type &&
                   better.shape.reservation == option.shape.reservation && cost(better) <= cost(option) &&
                   std::ranges::includes(better.nodes, option.nodes) && is_usual(better) <= is_usual(option);
        };
        if (std::ranges::none_of(ranked, is_as_good)) {
            ranked.push_back(std::move(option));
        }
    }
    options = std::move(ranked);
}

}  // namespace

FitReport find_options(Scheduler& scheduler, const JobRequest& request, const Caller& caller, Choice choice,
                       const PriceOfOption& price_of) {
    const Cluster& cluster = scheduler.cluster();
    const bool is_fixed = choice == Choice::as_submitted;
    FitReport report{&cluster};
    bool may_fail = false;
    for (const Partition& partition : cluster.partitions) {
        if (is_fixed && request.filter.partitions.empty() ? !partition.is_default
                                                          : !request.filter.wants_partition(partition.name)) {
            continue;
        }
        if (Message refusal = is_fixed ? refusal_of_all(partition, request, caller, cluster) : Message();
            !refusal.empty()) {
            return {.cluster = &cluster, .reasons = {{partition.name, std::move(refusal)}}};
        }
        if (auto found = search_partition(scheduler, request, partition, caller, choice, report);
            found.reason) {
            report.lacks_only_gpus =
                found.lacks_only_gpus && (report.reasons.empty() || report.lacks_only_gpus);
            report.reasons.emplace_back(partition.name, std::move(*found.reason));
            may_fail = may_fail || found.may_fail;
        }
    }
    report.options.resize(may_fail ? 0 : report.options.size());
    for (FitOption& option : report.options) {
        option.price = price_of ? price_of(option) : std::nullopt;
    }
    rank(report.options, cluster);
    if (!report.options.empty()) {
        return {&cluster, std::move(report.options)};
    }
    return report;
}

}  // namespace gpu_report
