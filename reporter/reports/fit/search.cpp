#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "reporter/reports/fit/fit.h"
#include "reporter/reports/fit/policy.h"
#include "reporter/reports/fit/sbatch_line.h"
#include "reporter/reports/limits/limit_text.h"
#include "reporter/reports/names.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Nodes = std::vector<const Node*>;

std::string hostlist_of(const Nodes& nodes) {
    std::vector<std::string> names;
    std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
    return compress_hostlist(names);
}

bool has_untyped_gpus(const Reservation& reservation) {
    return !reservation.cores.empty() && !reservation.has_flag("FLEX") && !reservation.gpus.empty() &&
           std::ranges::all_of(reservation.gpus, &std::string::empty, &GpuAmount::type);
}

// Nodes, and the most GPUs that each could give the job.
struct Offers {
    Nodes nodes;
    std::vector<int64_t> gpus;

    // How many of them the job takes. Nothing if they are too few.
    std::optional<int64_t> nodes_for(const FitRequest& request) const {
        std::vector<int64_t> sorted = gpus;
        std::ranges::sort(sorted, std::greater());
        int64_t sum = 0;
        for (int64_t count = 1;
             count <= std::ssize(sorted) && (count <= request.nodes || request.may_take_more_nodes);
             ++count) {
            sum += sorted[static_cast<size_t>(count - 1)];
            if (count >= request.nodes && sum >= request.total_gpus.value_or(0)) {
                return count;
            }
        }
        return std::nullopt;
    }

    // Leaves out the nodes that give too few GPUs to be among `count` that have the total.
    void keep_useful(int64_t count, int64_t total) {
        std::vector<int64_t> sorted = gpus;
        std::ranges::sort(sorted, std::greater());
        const int64_t least = total - std::accumulate(sorted.begin(), sorted.begin() + count - 1, int64_t{0});
        Offers useful;
        for (size_t i = 0; i < nodes.size(); ++i) {
            if (gpus[i] >= least) {
                useful.nodes.push_back(nodes[i]);
                useful.gpus.push_back(gpus[i]);
            }
        }
        *this = std::move(useful);
    }
};

// Looks at one partition.
class Search {
public:
    Search(const NodeCapacity& capacity, LimitIndex& limits, const FitRequest& request,
           const Partition& partition, FitReport& report)
        : m_capacity(capacity),
          m_limits(limits),
          m_request(request),
          m_cluster(*report.cluster),
          m_shape(shape_in(partition, request, m_cluster)),
          m_report(report) {
        const NameSet wanted(request.filter.nodes);
        for (const Node& node : m_cluster.nodes) {
            if (node.is_in(partition.name)) {
                const bool has_type = std::ranges::any_of(
                    node.gpus, [&](const Gpu& gpu) { return request.filter.wants_type(gpu.type); });
                if (has_type) {
                    (wanted.selects(node.name) && !is_among(request.excluded_nodes, node.name) ? m_nodes
                                                                                               : m_unwanted)
                        .push_back(&node);
                }
            }
        }
    }

    bool is_relevant() const { return !m_nodes.empty(); }

    // Adds the partition's options to the report, or returns why there is none.
    std::string run() {
        const Partition& partition = *m_shape.partition;
        if (std::string refusal = partition_refusal(m_shape, m_request, m_request.nodes, m_cluster);
            !refusal.empty()) {
            return refusal;
        }
        if (partition.state != "up") {
            m_report.could_ever_fit = true;
            return "it is " + (partition.state == "drain" ? "draining" : partition.state);
        }
        const size_t before = m_report.options.size();
        const auto reservations = usable_reservations();
        for (const Reservation* reservation : reservations) {
            for (const std::string& label : usable_labels()) {
                Shape shape = m_shape;
                shape.reservation = reservation;
                shape.mcs_label = label;
                try_types(shape);
            }
        }
        if (m_report.options.size() > before) {
            return {};
        }
        return reservations.empty() ? "it needs a reservation, and you have none now"
               : !m_limit.empty()   ? m_limit
               : m_best.empty()     ? "your reservations have no such GPUs"
                                    : node_reasons();
    }

private:
    // Null stands for no reservation.
    std::vector<const Reservation*> usable_reservations() const {
        const bool is_needed = needs_reservation(m_shape, m_cluster) || !m_request.reservation.empty();
        std::vector<const Reservation*> reservations(is_needed ? 0 : 1);
        for (const Reservation& reservation : m_cluster.reservations) {
            if (reservation.is_active(m_cluster.time) && (is_needed || !reservation.nodes.empty()) &&
                (m_request.reservation.empty() || m_request.reservation == reservation.name) &&
                may_use(reservation, m_shape, m_cluster)) {
                reservations.push_back(&reservation);
            }
        }
        return reservations;
    }

    // Those that open nodes to the job, after an empty one that stands for what it gets without asking.
    std::set<std::string> usable_labels() const {
        std::set<std::string> labels{""};
        const auto usual = mcs_label_of(m_shape, m_cluster);
        for (const Node* node : m_nodes) {
            if (node->mcs_label != usual && may_take_label(node->mcs_label, m_shape.account, m_cluster)) {
                labels.insert(node->mcs_label);
            }
        }
        return labels;
    }

    void try_types(const Shape& shape) {
        // Slurm gives GPUs that were reserved without a type only to a job that names none.
        if (const Reservation* own = shape.reservation; own != nullptr && has_untyped_gpus(*own)) {
            const auto is_wanted = [&](const Gpu& gpu) { return m_request.filter.wants_type(gpu.type); };
            if (std::ranges::all_of(m_nodes, [&](const Node* node) {
                    return !own->nodes.contains(node->name) || std::ranges::all_of(node->gpus, is_wanted);
                })) {
                try_placement({shape, std::nullopt}, {});
            }
            return;
        }
        std::set<std::string> types;
        for (const Node* node : m_nodes) {
            for (const Gpu& gpu : node->gpus) {
                if (m_request.filter.wants_type(gpu.type)) {
                    types.insert(gpu.type);
                }
            }
        }
        std::set<const Node*> covered;
        for (const std::string& type : types) {
            const Nodes nodes = try_placement({shape, type}, {});
            covered.insert(nodes.begin(), nodes.end());
        }
        // A job that names no type can also take several.
        if (m_request.filter.types.empty() && types.size() > 1) {
            try_placement({shape, std::nullopt}, covered);
        }
    }

    Placement giving(Placement placement, int64_t gpus) const {
        placement.shape = with_gpus(std::move(placement.shape), gpus, m_request, m_cluster.config);
        return placement;
    }

    // With the GPUs shared out as evenly as they can be.
    LimitRequest limit_request(const Placement& placement, const Node& node, int64_t nodes) const {
        const int64_t total = m_request.total_gpus.value_or(m_request.gpus * nodes);
        LimitRequest request{{m_cluster.caller.user, m_shape.account, m_shape.qos, m_shape.partition},
                             {{k_running_jobs, 1}},
                             {},
                             placement.shape.time,
                             m_request.submitted != nullptr};
        for (int64_t left = nodes; left > 0; --left) {
            const Placement part = giving(placement, (total + nodes - left) / nodes);
            const auto gpus = static_cast<double>(part.shape.gpus);
            request.per_node = {
                {"cpu", static_cast<double>(m_capacity.cpus_on(node, part))},
                {"gres/gpu", gpus},
                {"node", 1},
                {"mem", static_cast<double>(part.shape.memory_mib.value_or(node.memory_mib))}};
            if (placement.type) {
                request.per_node["gres/gpu:" + *placement.type] = gpus;
            }
            for (const auto& [resource, amount] : request.per_node) {
                request.in_all[resource] += amount;
            }
        }
        for (Resources* resources : {&request.per_node, &request.in_all}) {
            resources->emplace("billing", billing_of(*resources, *m_shape.partition, m_cluster.config));
        }
        return request;
    }

    // The limit in minutes that leaves the job the least time, if that is less than its own.
    std::pair<const Limit*, Seconds> tightest_minutes(const LimitRequest& request) const {
        std::pair<const Limit*, Seconds> tightest{nullptr, request.time.value_or(k_no_real_limit)};
        for (const Limit& limit : m_limits.limits_of(request.owner)) {
            if (const auto left = time_left_under(limit, request, m_cluster);
                left && *left < tightest.second) {
                tightest = {&limit, *left};
            }
            if (!limit.can_be_checked() && m_report.unchecked_limit.empty()) {
                m_report.unchecked_limit = limit_text(limit);
            }
        }
        return tightest;
    }

    void add_offer(const Node& node, const Placement& placement, Verdict::Kind at_least,
                   Offers& offers) const {
        int64_t gpus =
            std::min(m_request.total_gpus.value_or(1) - m_request.nodes + 1, std::ssize(node.gpus));
        while (gpus > 1 && m_capacity.now(node, giving(placement, gpus)).kind < at_least) {
            --gpus;
        }
        offers.nodes.push_back(&node);
        offers.gpus.push_back(gpus);
    }

    struct Survey {
        Offers fitting;
        Offers possible;
        Nodes excluded;
    };

    Survey survey(const Placement& placement) {
        const Reservation* reservation = placement.shape.reservation;
        Survey found{{}, {}, m_unwanted};
        for (const Node* node : m_nodes) {
            const bool has_type =
                !placement.type || std::ranges::count(node->gpus, *placement.type, &Gpu::type) > 0;
            // sbatch can ask neither for GPU memory nor for "no type", so other nodes are named.
            const bool has_none =
                (has_type || placement.type == "") &&
                m_capacity.count_gpus(*node, placement, [](const Gpu&) { return true; }) == 0;
            if (has_none || (has_type && node->has_idle_sick_gpu() &&
                             node->state.condition < NodeState::Condition::drained)) {
                found.excluded.push_back(node);
            }
            if (!has_type || (reservation != nullptr && !reservation->reaches(node->name))) {
                continue;
            }
            Verdict verdict = m_capacity.now(*node, placement);
            for (const Caveat& caveat : verdict.caveats) {
                m_report.caveats.add(caveat, *node);
            }
            if (verdict.kind == Verdict::fits) {
                add_offer(*node, placement, Verdict::fits, found.fitting);
            }
            if (verdict.kind > Verdict::unsuitable) {
                add_offer(*node, placement, Verdict::unavailable, found.possible);
            }
            if (const auto [best, is_new] = m_best.try_emplace(node, verdict);
                verdict.kind > best->second.kind && !placement.preempts) {
                best->second = std::move(verdict);
            }
        }

        return found;
    }

    // Returns the nodes of the option, if there is one that offers more than `covered`.
    Nodes try_placement(Placement placement, const std::set<const Node*>& covered) {
        Survey found = survey(placement);
        const auto least = found.possible.nodes_for(m_request);
        if (!least) {
            return {};
        }
        if (!found.fitting.nodes_for(m_request) && m_cluster.config.preempts) {
            placement.preempts = true;
            found = survey(placement);
        }
        const auto nodes = found.fitting.nodes_for(m_request);
        if (nodes && m_request.total_gpus) {
            found.fitting.keep_useful(*nodes, *m_request.total_gpus);
        }
        const Node& typical = *(nodes ? found.fitting : found.possible).nodes.front();
        LimitRequest request = limit_request(placement, typical, nodes.value_or(*least));
        const auto [tightest, time_left] = tightest_minutes(request);
        // A job that names no time need not ask for more than the limits leave.
        const bool pins_time = tightest != nullptr && !m_request.time;
        request.time = pins_time ? std::max(time_left, k_minute) : request.time;
        const auto breaches = find_breaches(request, m_limits);
        const std::string refusal = partition_refusal(m_shape, m_request, *least, m_cluster);
        const bool could_fit = refusal.empty() && (breaches.empty() || breaches.front().is_temporary);
        m_report.could_ever_fit = m_report.could_ever_fit || could_fit;
        // What is refused for its type is not to be had by leaving the type out.
        if (!placement.type && !m_limit.empty()) {
            return {};
        }
        if (!refusal.empty() || !breaches.empty()) {
            m_limit = refusal.empty() ? breach_text(breaches.front()) : refusal;
        }
        if (!nodes || !breaches.empty() ||
            !partition_refusal(m_shape, m_request, *nodes, m_cluster).empty()) {
            if (could_fit) {
                placement.preempts = false;
                placement.shape.time = request.time;
                m_report.later.push_back(
                    {giving(placement,
                            (m_request.total_gpus.value_or(m_request.gpus * *least) + *least - 1) / *least),
                     found.possible.nodes,
                     *least,
                     request.in_all,
                     {}});
            }
            return {};
        }
        const std::string& label = placement.shape.mcs_label;
        if (std::ranges::any_of(found.fitting.nodes, [&](const Node* node) {
                return !covered.contains(node) && (label.empty() || node->mcs_label == label);
            })) {
            FitOption& option = add_option(placement, found, *nodes, pins_time ? request.time : std::nullopt);
            if (tightest != nullptr) {
                option.note =
                    fmt::format("It can run for {}: {}.{}", format_duration(time_left), limit_text(*tightest),
                                pins_time ? "" : " Slurm ends it when they are used up.");
            }
        }
        return found.fitting.nodes;
    }

    FitOption& add_option(const Placement& placement, Survey& found, int64_t nodes,
                          std::optional<Seconds> pinned_time) {
        const auto awake = std::ranges::count_if(found.fitting.nodes,
                                                 [](const Node* node) { return !node->state.powered_down; });
        std::ranges::sort(found.excluded);
        m_report.options.push_back(
            {m_shape.partition->name,
             placement.type,
             placement.shape.reservation,
             found.fitting.nodes,
             awake < nodes,
             sbatch_options(m_request, placement, nodes, pinned_time, hostlist_of(found.excluded), m_cluster),
             {},
             {},
             placement.preempts});
        return m_report.options.back();
    }

    std::string node_reasons() const {
        std::map<std::pair<int, std::string>, int64_t> counts;
        for (const auto& [node, verdict] : m_best) {
            ++counts[{-verdict.kind, verdict.reason}];
        }
        std::vector<std::string> parts;
        for (const auto& [reason, count] : counts) {
            parts.push_back(
                counted(count, "node") + " " +
                (reason.second.empty()
                     ? (m_request.total_gpus ? "with room for only some of the GPUs"
                                             : fmt::format("with room, of the {} needed", m_request.nodes))
                     : reason.second));
        }
        return join(parts, "; ");
    }

    const NodeCapacity& m_capacity;
    LimitIndex& m_limits;
    const FitRequest& m_request;
    const Cluster& m_cluster;
    Shape m_shape;
    FitReport& m_report;
    Nodes m_nodes;
    Nodes m_unwanted;
    std::map<const Node*, Verdict> m_best;
    std::string m_limit;
};

}  // namespace

FitReport find_options(const Occupancy& occupancy, LimitIndex& limits, const FitRequest& request) {
    const Cluster& cluster = occupancy.cluster;
    FitReport report;
    report.cluster = &cluster;
    const NodeCapacity capacity(occupancy, request);
    for (const Partition& partition : cluster.partitions) {
        if (!request.filter.wants_partition(partition.name)) {
            continue;
        }
        if (Search search(capacity, limits, request, partition, report); search.is_relevant()) {
            report.reasons.emplace_back(partition.name, search.run());
        }
    }
    std::ranges::stable_sort(report.options, {}, [&](const FitOption& option) {
        const bool is_default = cluster.find_partition(option.partition)->is_default;
        return std::tuple(option.preempts, option.needs_boot, option.reservation != nullptr, !option.type,
                          !is_default, -std::ssize(option.nodes));
    });
    return report;
}

}  // namespace gpu_report
