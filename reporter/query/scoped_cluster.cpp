#include "reporter/query/scoped_cluster.h"

#include <algorithm>
#include <map>
#include <set>

#include "reporter/model/names.h"
#include "reporter/scheduler/access/access.h"

namespace gpu_report {
namespace {

constexpr const char* k_hidden = "(private)";

std::vector<std::string> accounts_of_caller(const Cluster& cluster) {
    return cluster.limits ? cluster.limits->accounts_of(cluster.caller.user) : std::vector<std::string>{};
}

}  // namespace

void hide_private_associations(Cluster& cluster) {
    if (!cluster.limits) {
        return;
    }
    Limits& limits = *cluster.limits;
    const std::string& user = cluster.caller.user;
    const std::vector<std::string> led = limits.accounts_led_by(user);
    const std::vector<std::string> own = accounts_of_caller(cluster);
    std::set<std::string> in_charge;
    for (const Association& association : limits.associations) {
        if (!led.empty() && association.user.empty() && any_among(limits.lineage(association.account), led)) {
            in_charge.insert(association.account);
        }
    }
    std::erase_if(limits.associations, [&](const Association& association) {
        return !in_charge.contains(association.account) &&
               (association.user.empty() ? !any_among({association.account}, own) : association.user != user);
    });
    std::erase_if(limits.default_accounts, [&](const auto& entry) { return entry.first != user; });
    limits.coordinators.clear();
    for (const std::string& account : led) {
        limits.coordinators[account] = {user};
    }
    limits.is_partial = true;
}

void hide_private_jobs(Cluster& cluster) {
    const std::string& user = cluster.caller.user;
    const auto led = cluster.limits ? cluster.limits->accounts_led_by(user) : std::vector<std::string>{};
    std::vector<Job> visible;
    std::map<size_t, size_t> new_places;
    for (size_t place = 0; place < cluster.jobs.size(); ++place) {
        Job& job = cluster.jobs[place];
        if ((!user.empty() && job.info.user == user) ||
            (!led.empty() && any_among(cluster.limits.value().lineage(job.info.account), led))) {
            new_places[place] = visible.size();
            visible.push_back(std::move(job));
        }
    }
    cluster.jobs = std::move(visible);
    cluster.config.jobs_are_private = cluster.lacks_jobs = true;
    for (Node& node : cluster.nodes) {
        node.owner = node.owner.empty() || node.owner == user ? node.owner : k_hidden;
        if (!node.mcs_label.empty() && !may_take_label(node.mcs_label, cluster.caller, {}, cluster)) {
            node.mcs_label = k_hidden;
        }
        for (Gpu& gpu : node.gpus) {
            std::erase_if(gpu.holders, [&](size_t job) { return !new_places.contains(job); });
            for (size_t& job : gpu.holders) {
                job = new_places.at(job);
            }
        }
    }
    hide_private_associations(cluster);
}

void hide_private_usage(Cluster& cluster) {
    if (!cluster.limits) {
        return;
    }
    Limits& limits = *cluster.limits;
    const std::string& user = cluster.caller.user;
    const std::vector<std::string> led = limits.accounts_led_by(user);
    for (Association& association : limits.associations) {
        if ((user.empty() || association.user != user) &&
            (led.empty() || !any_among(limits.lineage(association.account), led))) {
            association.use.reset();
            association.fair_share.reset();
        }
    }
}

void hide_private_reservations(Cluster& cluster) {
    const std::vector<std::string> accounts = accounts_of_caller(cluster);
    for (Reservation& reservation : cluster.reservations) {
        const auto leads_in = [&](const Partition& partition) {
            return std::ranges::any_of(
                submissions_with(cluster.caller, partition, "", "", cluster),
                [&](const Submission& job) { return may_use(reservation, job, cluster); });
        };
        if (std::ranges::none_of(cluster.partitions, leads_in) &&
            !any_among({cluster.caller.user}, reservation.users) &&
            !any_among(cluster.caller.groups, reservation.groups) &&
            !any_among(accounts, reservation.accounts)) {
            for (Job& job : cluster.jobs) {
                job.reservation = job.reservation == reservation.name ? k_hidden : job.reservation;
            }
            reservation.name = k_hidden;
            reservation.users = {k_hidden};
            reservation.groups.clear();
            reservation.accounts.clear();
            reservation.qos.clear();
            reservation.allowed_partitions.clear();
        }
    }
}

}  // namespace gpu_report
