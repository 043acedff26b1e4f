#include "reporter/scheduler/fit/search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "reporter/model/names.h"
#include "reporter/scheduler/access/preemption.h"
#include "reporter/scheduler/fit/placement.h"
#include "reporter/scheduler/fit/survey.h"
#include "reporter/scheduler/limits/limit_text.h"
#include "reporter/scheduler/room/quirks.h"

namespace gpu_report {
namespace {

using Nodes = std::vector<const Node*>;

constexpr MessageId k_depends_on_choice = "depends_on_nodes_chosen"_msg;
constexpr MessageId k_gets_more_gpus = "gets_more_gpus_than_asked"_msg;

template <typename Test>
Offers offers_where(const std::vector<Offer>& offers, const Test& test) {
    Offers found;
    for (const Offer& offer : offers) {
        found.insert(found.end(), test(offer) ? 1 : 0, &offer);
    }
    return found;
}

Nodes nodes_of(const Offers& offers) {
    Nodes nodes;
    std::ranges::transform(offers, std::back_inserter(nodes), &Offer::node);
    std::ranges::sort(nodes);
    return nodes;
}

bool has_untyped_gpus(const Reservation* reservation) {
    return reservation != nullptr && !reservation->cores.empty() && !reservation->has_flag("FLEX") &&
           !reservation->gpus.empty() &&
           std::ranges::all_of(reservation->gpus, &std::string::empty, &GpuAmount::type);
}

bool is_certain(const Offer& offer) {
    return offer.kind == Offer::fits && offer.caveats.empty() && !offer.node->has_idle_sick_gpu();
}

// Whether an option that we do not model could keep the job from nodes that have room.
bool could_narrow(const UnknownOption& option, const Shape& shape, const Offers& offers,
                  const SlurmConfig& config) {
    switch (option.effect) {
    case UnknownOption::narrows_on_switches:
        return shape.max_nodes > 1 && (config.has_switches || config.has_blocks);
    case UnknownOption::narrows_several_nodes:
        return shape.max_nodes > 1;
    case UnknownOption::narrows_on_sockets:
        return std::ranges::any_of(offers, [](const Offer* offer) { return offer->node->sockets > 1; });
    case UnknownOption::widens_if_shared:
        return shape.partition->jobs_per_core > 1;
    default:
        return true;
    }
}

// Slurm may give such a job fewer CPUs than it asks for, or nodes that have no GPU for it.
bool may_get_less(const Shape& shape) {
    return shape.cpus_per_gpu > 0 || (shape.gpus > 0 && shape.tasks > shape.gpus);
}

// When a node with only some of the GPUs has failed, Slurm drops those with the fewest CPUs and GPUs
// left, which may be the ones that would do. From 23.02 on, sbatch's test shows that too.
bool may_pass_over(const Offers& usable, const std::vector<Offer>& all, const Shape& shape, bool is_new) {
    const auto left_on = [](const Offer& offer) {
        return offer.node->cpus_free() + std::ranges::count(offer.node->gpus, GpuUse::idle, &Gpu::use);
    };
    int64_t most = 0;
    int64_t lightest = INT64_MAX;
    for (const Offer* offer : usable) {
        most = std::max(most, left_on(*offer));
        lightest = std::min(lightest, offer->node->weight);
    }
    // sbatch's test does not go by the weights.
    const auto is_in_the_way = [&](const Offer& offer) {
        return offer.lack == Offer::Lack::gpus && offer.node->has_idle_gpu() && left_on(offer) >= most &&
               (shape.is_tested() ? offer.node->weight < lightest : offer.node->weight <= lightest);
    };
    return !(is_new && shape.is_tested()) && shape.has_loose_total(is_new) && shape.max_nodes == 1 &&
           !shape.gets_node_count && shape.required_nodes.empty() && std::ranges::any_of(all, is_in_the_way);
}

// Looks at one partition.
class Search {
public:
    Search(Scheduler& scheduler, const JobRequest& request, const Partition& partition, Choice choice,
           FitReport& report)
        : m_scheduler(scheduler),
          m_cluster(scheduler.cluster()),
          m_request(request),
          m_partition(partition),
          m_choice(choice),
          m_report(report),
          m_survey(scheduler, partition, request) {}

    bool is_relevant() const { return !m_survey.nodes().empty(); }

    // Whatever the job's other partitions offer.
    bool may_fail() const { return m_may_fail; }
    bool lacks_only_gpus() const { return m_lacks_only_gpus; }

    // Adds the partition's options to the report, and returns why there is none.
    Message run(const Caller& caller) {
        const Ways ways = ways_into(m_partition, m_request, caller, m_choice, m_cluster);
        Message refusal;
        bool is_admitted = false;
        for (const Submission& way : ways.open) {
            Shape shape = shape_of(m_request, way, m_cluster);
            shape.gets_node_count = m_choice != Choice::as_submitted;
            if (shape.needs_time && m_choice == Choice::as_submitted) {
                shape.refusal = "gets_more_without_time"_msg(format_duration(shape.time.value_or(0)));
            }
            refusal = refusal.empty() ? shape.refusal : refusal;
            is_admitted = is_admitted || shape.refusal.empty();
            if (shape.refusal.empty() && m_partition.state == "up") {
                try_types(shape);
            }
        }
        if (!is_admitted) {
            m_report.could_ever_fit =
                m_report.could_ever_fit || (ways.open.empty() && waits_for_reservation(caller));
            return ways.open.empty() ? ways.refusal.plain : refusal;
        }
        if (m_partition.state != "up") {
            m_report.could_ever_fit = true;
            return state_refusal(m_partition).plain;
        }
        return !m_limit.empty()  ? m_limit
               : !m_best.empty() ? node_reasons()
               : ways.open.front().reservation != nullptr && is_relevant()
                   ? "your_reservations_have_no_such"_msg
                   : "no_such_gpus"_msg;
    }

private:
    bool waits_for_reservation(const Caller& caller) const {
        const Reservation* named = m_cluster.find_reservation(m_request.reservation);
        return named != nullptr && named->during.from > m_cluster.time &&
               may_use(*named,
                       submission_with(caller, m_partition, m_request.account, m_request.qos, m_cluster),
                       m_cluster);
    }

    void try_types(Shape shape) {
        if (m_choice == Choice::as_submitted || !m_request.names_gpus()) {
            try_shape(shape, {});
            return;
        }
        // Slurm gives GPUs that were reserved without a type only to a job that names none.
        if (const Reservation* own = shape.reservation; has_untyped_gpus(own)) {
            const auto is_wanted = [&](const Gpu& gpu) { return m_request.filter.wants_type(gpu.type); };
            shape.type.reset();
            if (std::ranges::all_of(m_survey.nodes(), [&](const Node* node) {
                    return !own->nodes.contains(node->name) || std::ranges::all_of(node->gpus, is_wanted);
                })) {
                try_shape(shape, {});
            }
            return;
        }
        std::set<const Node*> covered;
        for (const std::string& type : m_survey.types()) {
            shape.type = type;
            const Nodes nodes = try_shape(shape, {});
            covered.insert(nodes.begin(), nodes.end());
        }
        // A job that names no type can take several, and limits on one type do not hold it.
        if (m_request.filter.types.empty() && (m_survey.types().size() > 1 || m_is_type_limited)) {
            shape.type.reset();
            try_shape(shape, covered);
        }
    }

    // The limit in minutes that leaves the job the least time, if that is less than its own.
    std::pair<const Limit*, Seconds> tightest_minutes(const LimitRequest& request) const {
        std::pair<const Limit*, Seconds> tightest{nullptr, request.time.value_or(k_max_time)};
        for (const Limit& limit : m_scheduler.limits().limits_of(request.owner)) {
            if (const auto left = time_left_under(limit, request, m_cluster);
                left && *left < tightest.second) {
                tightest = {&limit, *left};
            }
        }
        return tightest;
    }

    Placement place_among(const Shape& shape, const Offers& offers) const {
        return place(shape, offers, &m_scheduler.limits(), m_cluster);
    }

    void note_best(const std::vector<Offer>& offers) {
        for (const Offer& offer : offers) {
            const Offer*& best = m_best.try_emplace(offer.node, &offer).first->second;
            best = offer.kind > best->kind ? &offer : best;
        }
    }

    // Returns the nodes of the option, if there is one that offers more than `covered`.
    Nodes try_shape(Shape shape, const std::set<const Node*>& covered) {
        note_best(m_survey.now(shape));
        add_widening_doubts(shape);
        for (const Offer& offer : m_survey.now(shape)) {
            if (m_choice == Choice::as_submitted && offer.kind == Offer::fits && offer.may_fail) {
                m_may_fail = true;
                doubt(offer.caveats.front().text());
            }
        }
        Placement placement = place_among(shape, offers_where(m_survey.now(shape), is_certain));
        if (placement.node_count == 0 && m_survey.can_preempt_any(shape)) {
            shape.preempts = true;
            if (shape.one_user_a_node) {
                shape.caveats.push_back({"no_preemption_if_exclusive"_msg, true});
            }
            placement = place_among(shape, offers_where(m_survey.now(shape), is_certain));
        }
        // A job that names no time need not ask for more than the limits leave.
        const auto [tightest, time_left] = placement.node_count > 0 ? tightest_minutes(placement.request)
                                                                    : std::pair<const Limit*, Seconds>();
        const bool pins_time = tightest != nullptr && !m_request.time && m_choice != Choice::as_submitted;
        if (pins_time) {
            shape.time =
                std::clamp(time_left, k_minute, std::max(shape.time.value_or(k_no_real_limit), k_minute));
            shape.has_own_time = true;
            placement = place_among(shape, offers_where(m_survey.now(shape), is_certain));
        }
        doubt_if_range_decides(shape, placement);
        if (placement.usable.empty()) {
            add_misses(shape, placement);
            return {};
        }
        Nodes nodes = nodes_of(placement.usable);
        const std::string& label = shape.mcs_label;
        if (is_sure(shape, placement) && std::ranges::any_of(nodes, [&](const Node* node) {
                return !covered.contains(node) && (label.empty() || node->mcs_label == label);
            })) {
            FitOption& option = add_option(shape, placement, nodes);
            option.pinned_time = pins_time || shape.needs_time ? shape.time : std::nullopt;
            if (tightest != nullptr && (!pins_time || shape.time >= time_left)) {
                const Message note =
                    joined({"can_run_for"_msg(format_duration(time_left)), limit_text(*tightest)}, ": ");
                option.notes.push_back(
                    sentence(joined({note, pins_time ? Message() : "slurm_ends_when_they_used"_msg}, ". ")));
            }
        }
        return nodes;
    }

    void doubt(Message text) {
        if (std::ranges::count(m_report.doubts, text) == 0) {
            m_report.doubts.push_back(std::move(text));
        }
    }

    // With a total of GPUs, Slurm may take the fewest nodes of a range or the most.
    void doubt_if_range_decides(Shape shape, const Placement& fewest) {
        if (m_choice == Choice::as_submitted && m_request.gpus > 0 && !m_request.prefers_fewest_nodes &&
            shape.max_nodes > shape.min_nodes) {
            shape.takes_most_nodes = true;
            if (place_among(shape, offers_where(m_survey.now(shape), is_certain)).usable.empty() !=
                fewest.usable.empty()) {
                m_may_fail = true;
                doubt(k_depends_on_choice);
            }
        }
    }

    void add_widening_doubts(const Shape& shape) {
        for (const UnknownOption& option : m_request.unknown_options) {
            if (option.effect >= UnknownOption::widens_if_shared &&
                could_narrow(option, shape, {}, m_cluster.config)) {
                doubt("option_not_checked"_msg(option.text));
            }
        }
    }

    // Slurm's own choice may spread the job over more nodes than it needs, or fewer.
    bool passes_as_tested(Shape shape, const Placement& placement) {
        if (!shape.is_tested() || m_request.tested.value().nodes == placement.node_count ||
            m_scheduler.limits().limits_of(owner_of(shape)).empty()) {
            return true;
        }
        const Offers offers = offers_where(m_survey.now(shape), is_certain);
        shape.min_nodes = shape.max_nodes = m_request.tested.value().nodes;
        return place_among(shape, offers).breaches.empty();
    }

    // With a number of nodes, Slurm can tell as the job is submitted what each would get.
    Message refusal_on(int64_t nodes, const Shape& shape) const {
        if (!shape.gets_node_count || shape.min_nodes == shape.max_nodes) {
            return {};
        }
        JobRequest fixed = m_request;
        fixed.min_nodes = fixed.max_nodes = nodes;
        return shape_of(fixed, shape, m_cluster).refusal;
    }

    // With the most GPUs that Slurm may give it.
    LimitRequest as_granted(const Shape& shape, const Placement& placement) const {
        double times = 1;
        for (const Offer* offer : placement.usable) {
            times = std::max(times, gpu_surplus(*offer, shape, m_cluster.config));
        }
        LimitRequest granted = placement.request;
        for (Resources* resources : {&granted.in_all, &granted.per_node}) {
            for (auto& [resource, amount] : *resources) {
                amount = is_gpu_resource(resource) ? std::ceil(amount * times) : amount;
            }
        }
        granted.in_all["billing"] = billing_of(granted.in_all, *shape.partition, m_cluster.config);
        return granted;
    }

    // What we do not model of how Slurm picks nodes and cores.
    std::vector<Message> doubts_of_choice(const Shape& shape, const Placement& placement) {
        const auto counts_cores = [](const Limit& limit) {
            return is_among({"cpu", "mem", "billing"}, limit.resource);
        };
        const bool may_reach_limit =
            std::ranges::any_of(m_scheduler.limits().limits_of(owner_of(shape)), counts_cores);
        std::vector<Message> doubts;
        for (const UnknownOption& option : m_request.unknown_options) {
            const bool is_settled = shape.is_tested() && option.can_be_tested() &&
                                    !(option.effect == UnknownOption::narrows_cores && may_reach_limit);
            if (!is_settled && could_narrow(option, shape, placement.usable, m_cluster.config)) {
                doubts.push_back("option_not_checked"_msg(option.text));
            }
        }
        if (placement.node_count > 1 && m_cluster.config.has_blocks && !shape.is_tested()) {
            doubts.emplace_back("topology_may_keep_job_from"_msg);
        }
        if (!shape.gets_node_count && !m_request.has_node_count && shape.tasks == 0 &&
            !shape.required_nodes.empty() && placement.node_count > std::ssize(shape.required_nodes)) {
            doubts.emplace_back("option_not_checked"_msg("nodelist_too_short"_msg));
        }
        const bool is_uneven =
            m_request.tasks_per_gpu > 0 && placement.node_count > 1 && shape.gpus_per_node == 0;
        if (is_uneven && !shape.is_tested()) {
            doubts.emplace_back("tasks_per_gpu_uneven"_msg);
        }
        if (shape.tasks_per_node > 0 && m_request.tasks > 0 && !shape.is_tested() && shape.gpus > 0 &&
            placement.node_count > divide_up(shape.tasks, shape.tasks_per_node) &&
            m_cluster.config.is_at_least("23.02")) {
            doubts.emplace_back("too_few_tasks_for_nodes"_msg);
        }
        if (Message refusal = refusal_on(placement.node_count, shape); !refusal.empty()) {
            doubts.push_back(std::move(refusal));
        }
        if (const LimitRequest granted = as_granted(shape, placement);
            granted.in_all != placement.request.in_all &&
            !find_breaches(granted, m_scheduler.limits()).empty()) {
            doubts.emplace_back(k_gets_more_gpus);
        }
        if (!passes_as_tested(shape, placement) || may_pass_over(placement.usable, m_survey.now(shape), shape,
                                                                 m_cluster.config.is_at_least("23.02"))) {
            doubts.emplace_back(k_depends_on_choice);
        }
        return doubts;
    }

    // Adds the doubts if it is not.
    bool is_sure(const Shape& shape, const Placement& placement) {
        std::vector<Message> doubts = doubts_of_choice(shape, placement);
        std::ranges::transform(shape.caveats, std::back_inserter(doubts),
                               [](const LazyCaveat& caveat) { return caveat.text(); });
        for (const Limit& limit : m_scheduler.limits().limits_of(placement.request.owner)) {
            if (limit.kind == LimitKind::wall_time && m_request.least_time &&
                m_request.time > std::llround(limit.most * k_minute)) {
                doubts.push_back(joined({limit_text(limit), "so_give_shorter_time"_msg}, ", "));
            }
            if (!limit.can_be_checked()) {
                doubts.push_back(joined({limit_text(limit), "use_is_private_or_unknown"_msg}, ", "));
            }
        }
        if (!m_cluster.limits && !shape.caller->user.empty() && m_cluster.goes_by_associations()) {
            doubts.emplace_back("own_limits_could_not_be_read"_msg);
        }
        // Which whole nodes it takes for GPUs by task does not always go by their weights.
        const auto starts =
            placement.starts_without_exclusions == false && shape.whole_nodes && m_request.gpus_per_task > 0
                ? std::nullopt
                : placement.starts_without_exclusions;
        if (m_choice == Choice::as_submitted && starts == false) {
            m_limit = "would_choose_over_limit"_msg;
            m_report.could_ever_fit = true;
            return false;
        }
        if (m_choice == Choice::as_submitted && !starts) {
            doubts.emplace_back(k_depends_on_choice);
        }
        std::ranges::for_each(doubts, [&](const Message& text) { doubt(text); });
        return doubts.empty();
    }

    void add_misses(Shape shape, const Placement& now) {
        const auto may_fit = [](const Offer& offer) {
            return (offer.kind == Offer::fits || !offer.caveats.empty()) && !offer.node->has_idle_sick_gpu();
        };
        if (const Offers maybe = offers_where(m_survey.now(shape), may_fit);
            !place_among(shape, maybe).usable.empty()) {
            Caveats caveats;
            for (const Offer* offer : maybe) {
                std::ranges::for_each(offer->caveats,
                                      [&](const LazyCaveat& caveat) { caveats.add(caveat, *offer->node); });
            }
            std::ranges::for_each(caveats.texts(), [&](const Message& text) { doubt(text); });
        }
        const auto can_set_time = [](const Breach& breach) {
            const Limit& limit = *breach.limit;
            return limit.kind == LimitKind::minutes_per_job ||
                   (limit.holder == Limit::qos &&
                    (limit.kind == LimitKind::minutes || limit.kind == LimitKind::running_minutes));
        };
        if (!shape.has_own_time && !now.breaches.empty() && std::ranges::all_of(now.breaches, can_set_time)) {
            doubt(joined({limit_text(*now.breaches.front().limit), "so_give_time"_msg}, ", "));
        }
        shape.preempts = false;
        const Offers possible = offers_where(m_survey.when_empty(shape),
                                             [](const Offer& offer) { return offer.kind == Offer::fits; });
        const Placement ever = place_among(shape, possible);
        if (now.node_count == 0 && shape.is_tested() && may_get_less(shape)) {
            doubt("only_sbatch_finds_nodes"_msg);
        }
        const bool could_fit =
            ever.node_count > 0 && (ever.breaches.empty() || ever.breaches.front().is_temporary);
        if (const auto& breaches = now.breaches.empty() ? ever.breaches : now.breaches; !breaches.empty()) {
            m_is_type_limited =
                m_is_type_limited || breaches.front().limit->resource.starts_with("gres/gpu:");
            // A way that is open once there is room tells more than one that never is.
            m_limit = (could_fit && !m_could_fit) || (m_limit.empty() && !m_could_fit)
                          ? breach_text(breaches.front())
                          : m_limit;
        } else if (could_fit) {
            m_limit = {};
        }
        if (could_fit) {
            m_report.could_ever_fit = m_could_fit = true;
            m_report.later.push_back({shape.spread_evenly(ever.node_count),
                                      nodes_of(ever.usable.empty() ? possible : ever.usable),
                                      ever.request.in_all});
        }
    }

    // Those that Slurm could choose, and must not. sbatch can ask neither for GPU memory nor for "no type".
    Nodes exclusions(const Shape& shape, const Placement& placement, const Nodes& usable) {
        Nodes excluded = m_survey.unwanted_nodes();
        for (const Offer& offer : m_survey.now(shape)) {
            const Node& node = *offer.node;
            const bool has_wrong_gpus = m_request.min_vram_mib &&
                                        (offer.lack == Offer::Lack::gpus || !offer.caveats.empty()) &&
                                        offer.kind != Offer::busy;
            if (!std::ranges::binary_search(usable, &node) &&
                ((node.has_idle_sick_gpu() && node.state.condition < NodeState::Condition::drained) ||
                 has_wrong_gpus ||
                 (offer.kind == Offer::fits && (placement.needs_exclusions || offer.may_fail)))) {
                excluded.push_back(&node);
            }
        }
        std::ranges::copy_if(m_survey.nodes(), std::back_inserter(excluded), [&](const Node* node) {
            return shape.type == "" && std::ranges::count(node->gpus, "", &Gpu::type) == 0;
        });
        std::ranges::sort(excluded);
        return excluded;
    }

    FitOption& add_option(const Shape& shape, const Placement& placement, const Nodes& nodes) {
        const auto awake =
            std::ranges::count_if(nodes, [](const Node* node) { return !node->state.powered_down; });
        FitOption& option = m_report.options.emplace_back(FitOption{shape,
                                                                    nodes,
                                                                    placement.node_count,
                                                                    exclusions(shape, placement, nodes),
                                                                    {},
                                                                    as_granted(shape, placement).in_all,
                                                                    awake < placement.node_count,
                                                                    can_be_preempted(shape, m_cluster)});
        if (option.resources != placement.request.in_all) {
            option.notes.push_back(sentence(k_gets_more_gpus));
        }
        return option;
    }

    // Of nodes that have room, and yet do not make up the job.
    Message too_few_text() const {
        return !m_request.required_nodes.empty()                    ? "with_room_but_not_named"_msg
               : m_request.gpus > 0 && m_request.gpus_per_node == 0 ? "with_room_for_only_some"_msg
               : m_request.min_nodes > 1 && m_request.tasks == 0
                   ? "n_node_with_room_needed"_msg(m_request.min_nodes)
                   : "with_room_for_part"_msg;
    }

    Message node_reasons() {
        struct Alike {
            Offer::Kind kind;
            const Hindrance* reason;
            int64_t nodes = 0;
        };
        const Hindrance sick{.id = "with_sick_gpu"_msg};
        std::vector<Alike> groups;
        for (const auto& [node, offer] : m_best) {
            const bool is_sick = offer->kind >= Offer::busy && node->has_idle_sick_gpu();
            const Alike own{offer->kind, is_sick ? &sick : &offer->reason};
            const auto group = std::ranges::find_if(groups, [&](const Alike& other) {
                return other.kind == own.kind && *other.reason == *own.reason;
            });
            ++(group != groups.end() ? *group : groups.emplace_back(own)).nodes;
        }
        m_lacks_only_gpus = std::ranges::all_of(groups, [](const Alike& group) {
            return group.reason->id == "with_too_few_gpus_in"_msg ||
                   group.reason->id == "with_too_few_gpus_free"_msg;
        });
        std::map<std::pair<int, Message>, int64_t> counts;
        for (const Alike& group : groups) {
            const Message text = group.reason->text(m_scheduler.zone());
            counts[{-group.kind, text.empty() ? too_few_text() : text}] += group.nodes;
        }
        std::vector<Message> parts;
        for (const auto& [reason, count] : counts) {
            parts.push_back("n_node_2"_msg(count, reason.second));
        }
        return joined(std::move(parts), "; ");
    }

    Scheduler& m_scheduler;
    const Cluster& m_cluster;
    const JobRequest& m_request;
    const Partition& m_partition;
    Choice m_choice;
    FitReport& m_report;
    Survey m_survey;
    std::map<const Node*, const Offer*> m_best;
    Message m_limit;
    bool m_could_fit = false;
    bool m_may_fail = false;
    bool m_lacks_only_gpus = false;
    bool m_is_type_limited = false;
};

}  // namespace

PartitionSearch search_partition(Scheduler& scheduler, const JobRequest& request, const Partition& partition,
                                 const Caller& caller, Choice choice, FitReport& report) {
    Search search(scheduler, request, partition, choice, report);
    if (choice != Choice::as_submitted && !search.is_relevant()) {
        return {};
    }
    Message reason = search.run(caller);
    return {std::move(reason), search.may_fail(), search.lacks_only_gpus()};
}

}  // namespace gpu_report
