// Slurm takes nodes by weight and in a greedy order, and checks the limits only on those that it took. See
// _pick_best_nodes and choose_nodes in its source. So a job is sure to start only if any such choice will do.
#include "reporter/scheduler/fit/placement.h"

#include <algorithm>
#include <cmath>

#include "reporter/model/history.h"

namespace gpu_report {
namespace {

template <typename Key>
Offers sorted_by(Offers offers, const Key& key) {
    std::ranges::stable_sort(offers, {}, [&](const Offer* offer) { return key(*offer); });
    return offers;
}

class Placer {
public:
    Placer(const Shape& shape, LimitIndex* limits, const Cluster& cluster)
        : m_shape(shape), m_request(*shape.request), m_cluster(cluster), m_most_nodes(shape.max_nodes) {
        m_limits = limits != nullptr && !limits->limits_of(owner_of(shape)).empty() ? limits : nullptr;
        for (const Limit& limit :
             m_limits != nullptr ? m_limits->limits_of(owner_of(shape)) : std::span<const Limit>()) {
            if (limit.resource == "node" &&
                (limit.kind == LimitKind::per_job || counts_holdings(limit.kind))) {
                m_most_nodes = std::clamp(static_cast<int64_t>(limit.most), shape.min_nodes, m_most_nodes);
                m_node_counts.insert(m_node_counts.end(), limit.count != nullptr ? 1 : 0, limit.count);
            }
            if (constexpr std::string_view k_typed = "gres/gpu:";
                shape.whole_nodes && limit.resource.starts_with(k_typed)) {
                m_limited_types.emplace_back(limit.resource.substr(k_typed.size()));
            }
        }
    }

    // Of nodes that could all be in one job.
    Placement place(const Offers& offers) const {
        Offers taken =
            take(sorted_by(offers, [](const Offer& o) { return std::pair(-o.most_gpus, -o.most_tasks); }));
        taken =
            !taken.empty() ? taken : take(sorted_by(offers, [](const Offer& o) { return -o.most_tasks; }));
        if (taken.empty()) {
            return {};
        }
        const Offers cheapest = m_limits != nullptr
                                    ? take(sorted_by(offers, [&](const Offer& o) { return cost_of(o); }))
                                    : Offers{};
        taken = !cheapest.empty() && !passes(taken) ? cheapest : taken;
        Placement placement{{}, false, true, std::ssize(taken), request_on(taken)};
        placement.breaches =
            m_limits != nullptr ? find_breaches(placement.request, *m_limits) : std::vector<Breach>{};
        if (m_shape.max_nodes == 1 && m_shape.required_nodes.empty()) {
            placement.usable = each_that_passes(offers);
            placement.needs_exclusions = placement.usable.size() < offers.size();
        } else if (placement.breaches.empty()) {
            placement.needs_exclusions = outcome_among(offers) != true;
            placement.usable = placement.needs_exclusions || m_shape.names_all_nodes() ? taken : offers;
        }
        if (!placement.usable.empty() && !placement.breaches.empty()) {
            placement.request = request_on({placement.usable.front()});
            placement.breaches.clear();
        }
        if (placement.needs_exclusions) {
            placement.starts_without_exclusions = outcome_among(slurms_first_choice(offers));
        }
        return placement;
    }

private:
    bool is_new_node(const Node& node) const {
        return !m_node_counts.empty() && std::ranges::none_of(m_node_counts, [&](const LimitCount* count) {
            return count->nodes.contains(node.name);
        });
    }

    std::tuple<bool, int64_t, size_t, int64_t, int64_t> cost_of(const Offer& offer) const {
        const auto is_limited = [&](const Gpu& gpu) {
            return std::ranges::count(m_limited_types, gpu.type) > 0;
        };
        return {is_new_node(*offer.node),
                m_limited_types.empty() ? 0 : std::ranges::count_if(offer.node->gpus, is_limited),
                m_shape.whole_nodes ? offer.node->gpus.size() : 0, offer.least.cpus, offer.least.memory_mib};
    }

    // The first of them that make up the job. None if there are not such.
    Offers take(const Offers& offers) const {
        Offers taken;
        int64_t tasks = 0;
        int64_t gpus = 0;
        const auto add = [&](const Offer* offer) {
            taken.push_back(offer);
            tasks += offer->most_tasks;
            gpus += offer->most_gpus;
        };
        for (const Offer* offer : m_shape.required_nodes.empty() ? Offers{} : offers) {
            if (std::ranges::binary_search(m_shape.required_nodes, offer->node->name)) {
                add(offer);
            }
        }
        bool has_named = taken.size() == m_shape.required_nodes.size();
        for (const Constraint::Count& count : m_request.constraint.counts()) {
            const auto matches = [&](const Offer* offer) {
                return Constraint::matches(count.expression, offer->node->features);
            };
            int64_t found = std::ranges::count_if(taken, matches);
            for (auto offer = offers.begin(); offer != offers.end() && found < count.nodes; ++offer) {
                if (matches(*offer) && std::ranges::count(taken, *offer) == 0) {
                    add(*offer);
                    ++found;
                }
            }
            has_named = has_named && found >= count.nodes;
        }
        const Offers named = taken;
        const auto is_whole = [&] {
            return std::ssize(taken) >= m_shape.min_nodes && tasks >= m_shape.tasks && gpus >= m_shape.gpus;
        };
        for (auto offer = offers.begin(); offer != offers.end() && std::ssize(taken) < m_most_nodes &&
                                          (m_shape.takes_most_nodes || !is_whole());
             ++offer) {
            if (std::ranges::count(named, *offer) == 0) {
                add(*offer);
            }
        }
        return has_named && is_whole() && std::ssize(taken) <= m_most_nodes ? taken : Offers{};
    }

    void add_resources(const Node& node, const Part& part, Resources& all) const {
        all["cpu"] += static_cast<double>(part.cpus);
        all["mem"] += static_cast<double>(part.memory_mib);
        all["node"] += 1;
        const auto add = [&](const std::string& name, const std::string& type, int64_t count) {
            all["gres/" + name] += static_cast<double>(count);
            if (!type.empty()) {
                all["gres/" + name + ":" + type] += static_cast<double>(count);
            }
        };
        if (m_shape.whole_nodes) {
            std::ranges::for_each(node.gpus, [&](const Gpu& gpu) { add("gpu", gpu.type, 1); });
        } else {
            add("gpu", m_shape.type.value_or(""), part.gpus);
        }
        for (const Gres& gres : m_request.other_gres) {
            add(gres.name, gres.type, m_shape.whole_nodes && gres.name == "gpu" ? 0 : gres.count);
        }
    }

    LimitRequest request_on(const Offers& taken) const {
        LimitRequest request{owner_of(m_shape),
                             {},
                             {},
                             m_shape.has_own_time ? m_shape.time : std::nullopt,
                             m_request.submitted != nullptr ? 0 : m_request.array_tasks};
        request.shares_nodes = !m_shape.preempts || m_cluster.config.is_at_least("23.11");
        int64_t tasks = m_shape.tasks;
        int64_t gpus = m_shape.gpus;
        // Evenly, as far as each has room.
        auto nodes_left = std::ssize(taken);
        for (const Offer* offer :
             sorted_by(taken, [](const Offer& o) { return std::pair(o.most_gpus, o.most_tasks); })) {
            const Part part = part_on(*offer->node, m_shape, std::min(tasks / nodes_left, offer->most_tasks),
                                      std::min(gpus / nodes_left, offer->most_gpus));
            tasks -= part.tasks;
            gpus -= part.gpus;
            --nodes_left;
            add_resources(*offer->node, part, request.in_all);
            request.nodes.push_back(offer->node);
        }
        request.in_all["billing"] = billing_of(request.in_all, *m_shape.partition, m_cluster.config);
        for (const auto& [resource, amount] : request.in_all) {
            request.per_node[resource] = std::floor(amount / static_cast<double>(taken.size()));
        }
        request.in_all[k_running_jobs] = 1;
        return request;
    }

    bool passes(const Offers& taken) const {
        return m_limits == nullptr || find_breaches(request_on(taken), *m_limits).empty();
    }

    // For a job on one node.
    Offers each_that_passes(const Offers& offers) const {
        std::map<std::pair<decltype(cost_of(Offer{})), std::string_view>, bool> known;
        Offers passing;
        std::ranges::copy_if(offers, std::back_inserter(passing), [&](const Offer* offer) {
            if (!m_request.constraint.counts().empty() && take({offer}).empty()) {
                return false;
            }
            if (m_limits == nullptr || (!m_node_counts.empty() && !is_new_node(*offer->node))) {
                return passes({offer});
            }
            const auto [entry, is_new] = known.try_emplace({cost_of(*offer), offer->node->gpus.front().type});
            return entry->second = is_new ? passes({offer}) : entry->second;
        });
        return passing;
    }

    // Whether the job starts if Slurm chooses among these. Nothing if that depends on its choice.
    std::optional<bool> outcome_among(const Offers& offers) const {
        // When its first try fails, Slurm drops the nodes that have the fewest CPUs and GPUs left.
        const Offers roomiest = take(
            sorted_by(offers, [](const Offer& o) { return -(o.available.cpus.at_least + o.most_gpus); }));
        if (roomiest.empty() || m_limits == nullptr) {
            return roomiest.empty() ? std::nullopt : std::optional(true);
        }
        const bool usual = passes(roomiest);
        Offers by_cost = sorted_by(offers, [&](const Offer& o) { return cost_of(o); });
        for (const Offers& order :
             {by_cost, Offers(by_cost.rbegin(), by_cost.rend()),
              sorted_by(offers, [](const Offer& o) { return std::pair(o.most_gpus, o.most_tasks); })}) {
            if (const Offers taken = take(order); !taken.empty() && passes(taken) != usual) {
                return std::nullopt;
            }
        }
        return usual;
    }

    // Nodes that are powered up come first, then the lightest.
    Offers slurms_first_choice(const Offers& offers) const {
        const auto rank = [&](const Offer& o) {
            return std::pair(o.node->state.powered_down, o.node->weight);
        };
        const Offers ranked = sorted_by(offers, rank);
        for (auto end = ranked.begin(); end != ranked.end() && !m_shape.takes_most_nodes;) {
            end = std::find_if(end, ranked.end(),
                               [&](const Offer* offer) { return rank(*offer) != rank(**end); });
            if (Offers first(ranked.begin(), end);
                !take(sorted_by(first, [](const Offer& o) { return -o.most_gpus - o.most_tasks; })).empty()) {
                // Under a limit on nodes, Slurm may add 1 to the weight of those that would be new.
                const auto last = std::pair(rank(*first.back()).first,
                                            rank(*first.back()).second + (m_node_counts.empty() ? 0 : 1));
                return {ranked.begin(),
                        std::find_if(end, ranked.end(), [&](const Offer* o) { return rank(*o) > last; })};
            }
        }
        return offers;
    }

    const Shape& m_shape;
    const JobRequest& m_request;
    const Cluster& m_cluster;
    LimitIndex* m_limits = nullptr;
    int64_t m_most_nodes;
    std::vector<const LimitCount*> m_node_counts;
    std::vector<std::string> m_limited_types;  // of GPUs that a job gets with its whole nodes
};

// The sets of nodes that could be in one job.
std::vector<Offers> groups_among(const Offers& offers, const Shape& shape) {
    const std::vector<std::string> choices =
        shape.names_all_nodes() ? std::vector<std::string>{} : shape.request->constraint.choices();
    std::map<std::pair<size_t, int64_t>, Offers> groups;
    for (size_t choice = 0; choice < std::max<size_t>(choices.size(), 1) && shape.max_nodes > 1; ++choice) {
        for (const Offer* offer : offers) {
            if (choices.empty() || Constraint::matches(choices[choice], offer->node->features)) {
                groups[{choice, offer->node->fabric}].push_back(offer);
            }
        }
    }
    std::vector<Offers> all(shape.max_nodes > 1 ? 0 : 1, offers);
    for (auto& [key, group] : groups) {
        all.push_back(std::move(group));
    }
    return all;
}

}  // namespace

JobOwner owner_of(const Shape& shape) {
    return {shape.caller->user, shape.account, shape.qos, shape.partition};
}

Placement place(const Shape& shape, const Offers& offers, LimitIndex* limits, const Cluster& cluster) {
    const Placer placer(shape, limits, cluster);
    Placement best;
    for (const Offers& group : groups_among(offers, shape)) {
        Placement next = placer.place(group);
        if (next.node_count == 0) {
            continue;
        }
        // Which group Slurm takes is not known.
        const bool differs = best.node_count > 0 && (best.usable.empty() != next.usable.empty() ||
                                                     best.needs_exclusions || next.needs_exclusions);
        if (best.usable.empty()) {
            best = std::move(next);
        } else if (!differs) {
            best.usable.insert(best.usable.end(), next.usable.begin(), next.usable.end());
            best.usable = distinct(std::move(best.usable));
        }
        best.needs_exclusions = best.needs_exclusions || differs;
        best.starts_without_exclusions = differs ? std::nullopt : best.starts_without_exclusions;
    }
    return best;
}

}  // namespace gpu_report
