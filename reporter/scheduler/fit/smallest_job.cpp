#include "reporter/scheduler/fit/smallest_job.h"

#include <algorithm>
#include <deque>

#include "reporter/model/names.h"
#include "reporter/scheduler/fit/placement.h"
#include "reporter/scheduler/fit/survey.h"
#include "reporter/scheduler/limits/limit_text.h"

namespace gpu_report {
namespace {

int64_t sum_of(const GpusByType& gpus) {
    int64_t sum = 0;
    for (const auto& [type, count] : gpus) {
        sum += count;
    }
    return sum;
}

Message reserved_text(const Reservation& reservation) {
    return joined(
        {reservation.has_flag("MAINT") ? "in_maintenance"_msg : "reserved"_msg, verbatim(reservation.name)},
        ": ");
}

// Why the smallest job gets fewer GPUs than are idle.
Message obstacle_of(const Offer& offer, const TimeZone& zone) {
    const Available& available = offer.available;
    const CpuSetting setting = available.cpus.setting;
    return offer.kind == Offer::unsuitable    ? offer.reason.text(zone)
           : available.closed_by != nullptr   ? reserved_text(*available.closed_by)
           : !available.obstacle.name.empty() ? available.obstacle
           : available.cpus.at_least < offer.least.cpus
               ? (setting == CpuSetting::none ? "no_cpu_left"_msg
                                              : "no_cpu_left_2"_msg(cpu_setting_text(setting)))
           : offer.node->memory_free_mib() < offer.least.free_memory_mib ? "no_memory_left"_msg
           : available.gpus_kept_by != nullptr ? reserved_text(*available.gpus_kept_by)
           : offer.lack == Offer::Lack::gpus   ? Message()
                                               : offer.reason.text(zone);
}

// The GPUs of one type that one way gets on a node.
struct Reach {
    size_t way = 0;
    const Partition* partition = nullptr;
    const Reservation* reservation = nullptr;
    std::string_view type;
    int64_t gpus = 0;
};

// A reservation of single GPUs adds them to what a job gets outside it. Other ways reach the same GPUs.
template <typename Test>
GpusByType gpus_of(const std::vector<Reach>& reaches, const Node& node, const Test& counts) {
    std::map<std::pair<std::string_view, const Reservation*>, int64_t> parts;
    for (const Reach& reach : reaches) {
        if (counts(reach)) {
            int64_t& part =
                parts[{reach.type, reach.reservation != nullptr && !reach.reservation->gpus.empty()
                                       ? reach.reservation
                                       : nullptr}];
            part = std::max(part, reach.gpus);
        }
    }
    GpusByType gpus;
    for (const auto& [key, count] : parts) {
        gpus[key.first] += count;
    }
    for (auto& [type, count] : gpus) {
        const auto idle = [&, &own = type](bool only_sick) {
            return std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
                return gpu.type == own && gpu.use == GpuUse::idle && (gpu.is_sick || !only_sick);
            });
        };
        // The sick ones may be just those that a job would get.
        count = std::max<int64_t>(std::min(count, idle(false)) - idle(true), 0);
    }
    return gpus;
}

class FreeFinder {
public:
    FreeFinder(Scheduler& scheduler, const JobRequest& request, FreeReport& report)
        : m_scheduler(scheduler),
          m_cluster(scheduler.cluster()),
          m_filter(request.filter),
          m_report(report),
          m_caller(m_cluster.caller),
          m_findings(m_cluster.nodes.size()) {
        m_smallest.filter = {m_filter.types, {}, m_filter.nodes};
        m_smallest.account = request.account;
        m_smallest.qos = request.qos;
        m_smallest.gpus_per_node = m_smallest.cpus_per_task = 1;
        m_smallest.memory = 1;
        m_smallest.time = k_minute;
        // Admins, and visitors who have not logged in, see what is free for anyone, or for any member of an
        // account.
        const bool is_nobody = m_caller.user.empty() || m_cluster.is_admin(m_caller.user);
        report.lacks_limits = !m_caller.user.empty() && !m_cluster.limits &&
                              m_cluster.goes_by_associations() && (!is_nobody || !request.account.empty());
        report.is_for_anyone = (is_nobody && request.account.empty()) || report.lacks_limits;
        if (is_nobody && !report.is_for_anyone) {
            m_caller = {};
            for (const Partition& partition : m_cluster.partitions) {
                m_caller.groups.insert(m_caller.groups.end(), partition.allow_groups.begin(),
                                       partition.allow_groups.end());
            }
        }
    }

    std::vector<GpusByType> find() {
        for (const Partition& partition : m_cluster.partitions) {
            try_partition(partition);
        }
        std::vector<GpusByType> free;
        std::ranges::transform(m_report.nodes, std::back_inserter(free),
                               [&](FreeNode& entry) { return judge(entry); });
        keep_useful_ways();
        return free;
    }

private:
    // How far the best try got.
    enum class Stage { none, refused, reserved_way, tried, limited };

    struct Finding {
        std::vector<Reach> reaches;
        std::map<std::string_view, int64_t> with_preemption;
        Stage stage = Stage::none;
        Message obstacle;
        std::optional<int64_t> cpus;
        bool is_reserved = false;
        std::vector<LazyCaveat> caveats;
    };

    Finding& finding_of(const Node& node) {
        return m_findings[static_cast<size_t>(&node - m_cluster.nodes.data())];
    }

    void note(const Node& node, Stage stage, const std::function<Message()>& obstacle) {
        if (Finding& found = finding_of(node);
            stage > found.stage || (stage == found.stage && found.obstacle.empty())) {
            found.stage = stage;
            found.obstacle = obstacle();
        }
    }

    void try_partition(const Partition& partition) {
        Survey survey(m_scheduler, partition, m_smallest);
        Ways ways =
            survey.nodes().empty()
                ? Ways{}
                : ways_into(partition, m_smallest, m_caller,
                            m_report.is_for_anyone ? Choice::anyones : Choice::any_of_mine, m_cluster);
        if (partition.state != "up") {
            ways = {{}, state_refusal(partition)};
        }
        const bool is_wanted = m_filter.wants_partition(partition.name);
        Message refusal = ways.open.empty() ? ways.refusal.named : "outside_your_reservation"_msg;
        for (const Node* node : is_wanted ? survey.nodes() : std::vector<const Node*>{}) {
            note(*node, Stage::refused, [&] { return refusal; });
        }
        for (const Submission& way : ways.open) {
            Shape shape = shape_of(smallest_for(way), way, m_cluster);
            FreeWay& entry = m_report.ways.emplace_back(FreeWay{options_of(way, m_cluster)});
            entry.options["partition"] = partition.name;
            if (const auto left = m_report.is_for_anyone
                                      ? std::nullopt
                                      : gpus_left_under_limits(owner_of(shape), m_scheduler.limits())) {
                entry.allowed = static_cast<int64_t>(left->first);
                entry.limit = limit_text(*left->second);
            }
            for (const std::string& type : survey.types()) {
                shape.type = type;
                shape.preempts = false;
                try_shape(shape, survey, is_wanted);
                shape.preempts = true;
                if (is_wanted && !m_report.is_for_anyone && survey.can_preempt_any(shape)) {
                    try_preemption(shape, survey);
                }
            }
        }
    }

    // A QOS can demand more.
    const JobRequest& smallest_for(const Submission& way) {
        const JobRequest* smallest = &m_smallest;
        for (const Limit& limit :
             m_report.is_for_anyone
                 ? std::span<const Limit>()
                 : m_scheduler.limits().limits_of({m_caller.user, way.account, way.qos, way.partition})) {
            if (limit.kind == LimitKind::least_per_job && limit.most > 1) {
                JobRequest& larger = m_larger.emplace_back(*smallest);
                const auto least = static_cast<int64_t>(std::min(limit.most, 1e6));
                larger.min_nodes = limit.resource == "node" ? least : larger.min_nodes;
                larger.tasks = limit.resource == "cpu" ? least : larger.tasks;
                larger.memory = limit.resource == "mem" ? least : larger.memory;
                if (is_gpu_resource(limit.resource)) {
                    larger.gpus = least;
                    larger.gpus_per_node = 0;
                }
                smallest = &larger;
            }
        }
        return *smallest;
    }

    Placement place_smallest(const Shape& shape, const std::vector<Offer>& offers) {
        Offers fitting;
        for (const Offer& offer : offers) {
            fitting.insert(fitting.end(), offer.kind == Offer::fits ? 1 : 0, &offer);
        }
        Placement placement =
            place(shape, fitting, m_report.is_for_anyone ? nullptr : &m_scheduler.limits(), m_cluster);
        if (shape.max_nodes > 1 && !placement.usable.empty()) {
            placement.usable = std::move(fitting);
        }
        return placement;
    }

    void try_shape(const Shape& shape, Survey& survey, bool is_wanted) {
        const std::vector<Offer>& offers = survey.now(shape);
        const Placement placement = place_smallest(shape, offers);
        const size_t way = m_report.ways.size() - 1;
        const Message breach =
            placement.breaches.empty() ? Message() : breach_text(placement.breaches.front());
        for (const Offer& offer : offers) {
            Finding& found = finding_of(*offer.node);
            const bool is_usable = std::ranges::binary_search(placement.usable, &offer);
            if (const auto gpus = offer.available.sure_gpus.find(shape.type.value());
                is_usable && gpus != offer.available.sure_gpus.end()) {
                found.reaches.push_back({way, shape.partition, shape.reservation, gpus->first, gpus->second});
            }
            if (!is_wanted) {
                continue;
            }
            const bool is_limited = offer.kind == Offer::fits && !is_usable;
            note(*offer.node,
                 is_limited                     ? Stage::limited
                 : shape.reservation != nullptr ? Stage::reserved_way
                                                : Stage::tried,
                 [&] {
                     return !is_limited      ? obstacle_of(offer, m_scheduler.zone())
                            : breach.empty() ? limit_on(offer, shape)
                                             : breach;
                 });
            if (offer.kind != Offer::unsuitable) {
                found.cpus = std::max(found.cpus.value_or(0), offer.available.cpus.at_least);
            }
            found.is_reserved = found.is_reserved || offer.available.closed_by != nullptr;
            std::ranges::copy_if(offer.caveats, std::back_inserter(found.caveats),
                                 [](const LazyCaveat& caveat) { return !caveat.only_for_fit; });
        }
    }

    Message limit_on(const Offer& offer, const Shape& shape) {
        const std::vector<Breach> breaches =
            place(shape, {&offer}, &m_scheduler.limits(), m_cluster).breaches;
        return breaches.empty() ? "too_few_for_smallest_job"_msg(shape.partition->name)
                                : breach_text(breaches.front());
    }

    void try_preemption(const Shape& shape, Survey& survey) {
        for (const Offer* offer : place_smallest(shape, survey.now(shape)).usable) {
            const Node& node = *offer->node;
            const auto sure = offer->available.sure_gpus.find(shape.type.value());
            if (sure == offer->available.sure_gpus.end()) {
                continue;
            }
            const auto [type, gpus] = *sure;
            const int64_t taken = gpus - std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
                                      return gpu.type == shape.type && gpu.use == GpuUse::idle;
                                  });
            int64_t& most = finding_of(node).with_preemption[type];
            most = std::max(most, taken);
            m_report.ways.back().preemptible += std::max<int64_t>(taken, 0);
        }
    }

    Message state_obstacle(const Node& node) const {
        const NodeState& state = node.state;
        if (state.condition >= NodeState::Condition::reserved &&
            state.condition <= NodeState::Condition::maintenance &&
            m_scheduler.room().availability().lists_reservation_of(node)) {
            return state.planned      ? "held_for_pending_job"_msg
                   : state.completing ? "finishing_job"_msg
                                      : MessageId();
        }
        const bool is_explained = !state.obstacle.empty() && !node.reason.empty() &&
                                  !equals_ignoring_case(node.reason, state.obstacle.english());
        return is_explained ? joined({state.obstacle, verbatim(node.reason)}, ": ") : state.obstacle;
    }

    GpusByType judge(FreeNode& entry) {
        const Node& node = *entry.node;
        const Finding& found = finding_of(node);
        entry.obstacle = found.stage == Stage::none ? "in_no_partition"_msg : found.obstacle;
        entry.cpus_free = found.cpus.value_or(entry.cpus_free);
        if (Message obstacle = state_obstacle(node); !obstacle.empty()) {
            // Slurm marks a node as reserved only some seconds after its reservation begins.
            const bool is_reserved =
                found.is_reserved && node.state.condition <= NodeState::Condition::maintenance;
            entry.obstacle = is_reserved ? entry.obstacle : std::move(obstacle);
            return {};
        }
        const auto is_wanted = [&](const Reach& reach) {
            return m_filter.wants_partition(reach.partition->name);
        };
        GpusByType gpus = gpus_of(found.reaches, node, is_wanted);
        for (const Reach& reach : found.reaches) {
            if (entry.free_by_partition.empty() || entry.free_by_partition.back().first != reach.partition) {
                entry.free_by_partition.emplace_back(reach.partition,
                                                     gpus_of(found.reaches, node, [&](const Reach& other) {
                                                         return other.partition == reach.partition;
                                                     }));
            }
            m_report.ways[reach.way].free += is_wanted(reach) ? std::min(reach.gpus, gpus[reach.type]) : 0;
        }
        m_report.preemptible += entry.preemptible = sum_of(found.with_preemption);
        explain(found, sum_of(gpus), entry);
        return gpus;
    }

    void explain(const Finding& found, int64_t free, FreeNode& entry) {
        const Node& node = *entry.node;
        const auto is_wanted = [&](const Reach& reach) {
            return m_filter.wants_partition(reach.partition->name);
        };
        const auto options_in = [&](const Reach& reach) { return m_report.ways[reach.way].options.size(); };
        // The fewest options with which all of them can be had.
        for (size_t most = 1; sum_of(gpus_of(found.reaches, node, [&](const Reach& r) {
                                  return is_wanted(r) && options_in(r) <= most;
                              })) < free;) {
            ++most;
            const auto best = std::ranges::max_element(found.reaches, {}, [&](const Reach& r) {
                return is_wanted(r) && options_in(r) == most ? r.gpus : 0;
            });
            entry.options = m_report.ways[best->way].options;
            entry.reservation = best->reservation;
        }
        const auto is_open = [&](const Reach& reach) {
            return is_wanted(reach) && is_for_everyone(*reach.partition);
        };
        if (m_report.is_for_anyone && free > 0 && std::ranges::none_of(found.reaches, is_open)) {
            entry.restriction = restriction_of(*std::ranges::find_if(found.reaches, is_wanted)->partition);
        }
        const auto healthy = std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
            return gpu.use == GpuUse::idle && !gpu.is_sick && m_filter.wants_type(gpu.type);
        });
        if (free < healthy && !found.caveats.empty()) {
            std::ranges::for_each(found.caveats,
                                  [&](const LazyCaveat& caveat) { m_report.caveats.add(caveat, node); });
            entry.obstacle = "cannot_tell_if_free"_msg(found.caveats.front().text());
        } else if (free == healthy && (free > 0 || found.stage != Stage::tried)) {
            entry.obstacle = {};
        } else if (entry.obstacle.empty() && found.stage == Stage::reserved_way) {
            entry.obstacle = "outside_your_reservation"_msg;
        }
    }

    void keep_useful_ways() {
        std::vector<FreeWay> all = std::move(m_report.ways);
        std::ranges::stable_sort(all, {}, [](const FreeWay& way) { return way.options.size(); });
        m_report.ways.clear();
        for (FreeWay& way : all) {
            const auto is_as_good = [&](const FreeWay& other) {
                return other.options.at("partition") == way.options.at("partition") &&
                       !way.options.contains("reservation") && other.free >= way.free &&
                       other.preemptible >= way.preemptible &&
                       other.allowed.value_or(INT64_MAX) >= way.allowed.value_or(INT64_MAX);
            };
            if ((way.free + way.preemptible > 0 || (way.allowed && way.options.size() == 1)) &&
                m_filter.wants_partition(way.options.at("partition")) &&
                std::ranges::none_of(m_report.ways, is_as_good)) {
                m_report.ways.push_back(std::move(way));
            }
        }
    }

    Scheduler& m_scheduler;
    const Cluster& m_cluster;
    const NodeFilter& m_filter;
    FreeReport& m_report;
    Caller m_caller;
    JobRequest m_smallest;
    std::deque<JobRequest> m_larger;
    std::vector<Finding> m_findings;  // by place in Cluster::nodes
};

}  // namespace

std::vector<GpusByType> try_smallest_job(Scheduler& scheduler, const JobRequest& request,
                                         FreeReport& report) {
    if (!scheduler.cluster().is_host) {
        return FreeFinder(scheduler, request, report).find();
    }
    const Loads loads(scheduler.cluster());
    std::vector<GpusByType> idle;
    std::ranges::transform(report.nodes, std::back_inserter(idle),
                           [&](const FreeNode& entry) { return loads.on(*entry.node).idle_gpus; });
    return idle;
}

}  // namespace gpu_report
