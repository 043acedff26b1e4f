#include "reporter/scheduler/fit/ways.h"

#include <set>

namespace gpu_report {
namespace {

// Null stands for no reservation.
std::vector<const Reservation*> usable_reservations(const Submission& job, const JobRequest& request,
                                                    Choice choice, const Cluster& cluster) {
    const bool is_needed = needs_reservation(job, cluster) || !request.reservation.empty();
    std::vector<const Reservation*> reservations(is_needed ? 0 : 1);
    for (const Reservation& reservation : cluster.reservations) {
        const bool is_meant =
            !request.reservation.empty()
                ? request.reservation == reservation.name
                : choice != Choice::as_submitted || (!is_needed && reservation.has_flag("MAGNETIC"));
        if (is_meant && reservation.is_active(cluster.time) && (is_needed || !reservation.nodes.empty()) &&
            may_use(reservation, job, cluster)) {
            reservations.push_back(&reservation);
        }
    }
    return reservations;
}

// Those that open nodes to the job, after an empty one that stands for what it gets without asking.
std::set<std::string> usable_labels(const Submission& job, Choice choice, const Cluster& cluster) {
    std::set<std::string> labels{""};
    if (choice != Choice::as_submitted && !cluster.config.mcs.plugin.empty()) {
        const auto usual = mcs_label_of(job, cluster);
        for (const Node& node : cluster.nodes) {
            if (node.mcs_label != usual && node.is_in(job.partition->name) &&
                may_take_label(node.mcs_label, *job.caller, job.account, cluster)) {
                labels.insert(node.mcs_label);
            }
        }
    }
    return labels;
}

// Empty if the job is let in.
RefusalText entry_refusal(const Submission& job, const Cluster& cluster) {
    if (const Message refusal = association_refusal(job, cluster); !refusal.empty()) {
        return {refusal, refusal};
    }
    return refusal_text(partition_refusal(job, cluster), job, cluster);
}

RefusalText reservation_refusal(const Partition& partition, const JobRequest& request) {
    if (request.reservation.empty()) {
        return {"needs_reservation"_msg, "partition_needs_reservation"_msg(partition.name)};
    }
    const Message refusal = "you_have_no_reservation"_msg(request.reservation);
    return {refusal, refusal};
}

}  // namespace

Ways ways_into(const Partition& partition, const JobRequest& request, const Caller& caller, Choice choice,
               const Cluster& cluster) {
    Ways ways;
    std::vector<Submission> held = submissions_with(caller, partition, request.account, request.qos, cluster);
    held.resize(choice == Choice::as_submitted ? 1 : held.size());
    for (Submission& job : held) {
        const RefusalText refusal = choice == Choice::anyones ? RefusalText{} : entry_refusal(job, cluster);
        const auto reservations = refusal.plain.empty() ? usable_reservations(job, request, choice, cluster)
                                                        : std::vector<const Reservation*>{};
        if (reservations.empty() && ways.refusal.plain.empty()) {
            ways.refusal = refusal.plain.empty() ? reservation_refusal(partition, request) : refusal;
        }
        for (const Reservation* reservation : reservations) {
            job.reservation = reservation;
            for (const std::string& label : usable_labels(job, choice, cluster)) {
                ways.open.push_back(job);
                ways.open.back().mcs_label = label;
            }
        }
    }
    return ways;
}

SbatchOptions options_of(const Submission& way, const Cluster& cluster) {
    SbatchOptions options;
    if (way.account != submission_with(*way.caller, *way.partition, "", "", cluster).account) {
        options["account"] = way.account;
    }
    if (way.qos != submission_with(*way.caller, *way.partition, way.account, "", cluster).qos) {
        options["qos"] = way.qos;
    }
    if (way.reservation != nullptr) {
        options["reservation"] = way.reservation->name;
    }
    if (!way.mcs_label.empty()) {
        options["mcs-label"] = way.mcs_label;
        if (!cluster.config.mcs.separates_every_job && !way.whole_nodes) {
            options["exclusive"] = "mcs";
        }
    }
    return options;
}

}  // namespace gpu_report
