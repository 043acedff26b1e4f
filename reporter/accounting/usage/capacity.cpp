#include "reporter/accounting/usage/capacity.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/model/names.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// A new node can run a job for a minute before sync lists it, which is not worth a warning.
constexpr double k_negligible_share = 0.001;
// Down time is read every few minutes, so the last are nearly always missing.
constexpr double k_least_known_share = 0.99;

bool is_hardware(UsageKey key) {
    return key == UsageKey::node || key == UsageKey::gpu || key == UsageKey::type;
}

double seconds_in(const std::vector<Window>& times, Window window) {
    Seconds sum = 0;
    for (const Window time : times) {
        sum += std::max<Seconds>(clipped(time, window).length(), 0);
    }
    return static_cast<double>(sum);
}

Message describe_left_out(const std::vector<Window>& times, double gpu_seconds, const TimeZone& zone) {
    if (times.empty()) {
        return "leaves_out_gpu_hours_on"_msg(fmt::format("{:.1f}", gpu_seconds / k_hour));
    }
    const std::string from = format_local(times.front().from, zone);
    const std::string to = format_local(times.front().to, zone);
    return times.size() > 1 ? "leaves_out_and_more"_msg(from, to) : "leaves_out"_msg(from, to);
}

}  // namespace

bool has_capacity(const std::vector<UsageKey>& keys) {
    return std::ranges::any_of(keys, is_hardware);
}

Capacity::Capacity(History& history, const std::vector<UsageKey>& keys, const UsageFilter& filter,
                   Window window, const UsageContext& context)
    : m_dictionary(history.dictionary()),
      m_keys(keys),
      m_filter(filter),
      m_context(context),
      m_window(clipped(window, {0, context.open_runs.now})),
      m_by_gpu(std::ranges::count(keys, UsageKey::gpu) > 0),
      m_unknown_use(keys, window, context, m_dictionary) {
    history.scan(RowSelection::nothing(), [](std::span<const UsageRow>) {});
    m_gaps = history.coverage(window, filter.clusters, context.open_runs).gaps;
    std::erase_if(m_gaps, std::not_fn(&Gap::is_blank));
    m_first_start = history.first_start().value_or(0);
    const NameSet nodes(filter.nodes);
    for (const Site::Installed& installed : context.site().installed()) {
        const std::string& type = installed.gpus.type;
        Times times = without_gaps(installed.cluster, installed.during);
        std::vector<std::string> members =
            installed.is_of_several_nodes() ? hosts_in(installed.node) : std::vector{installed.node};
        // What several nodes had together tells nothing of some of them.
        if (members.size() > 1 &&
            (by_place(keys) || !std::ranges::all_of(members, std::bind_front(&NameSet::selects, &nodes)))) {
            continue;
        }
        const bool is_on_selected_node = nodes.selects(members.empty() ? "" : members.front());
        members.emplace_back();
        for (const std::string& node : members) {
            Times& known = m_known[{installed.cluster, node}];
            known.insert(known.end(), times.begin(), times.end());
        }
        if (!is_on_selected_node || !is_selected(filter.clusters, installed.cluster) ||
            !is_selected(filter.types, type_name(type))) {
            continue;
        }
        Place place;
        for (const UsageKey key : keys) {
            place.push_back(key == UsageKey::cluster ? installed.cluster
                            : key == UsageKey::node  ? installed.node
                            : key == UsageKey::type  ? type
                                                     : "");
        }
        m_offers[place].push_back({installed.gpus.count, std::move(times), &installed});
    }
    for (auto& [node, times] : m_known) {
        times = uncovered(m_window, uncovered(m_window, times));
    }
}

Capacity::Times Capacity::without_gaps(const std::string& cluster, Window time) const {
    Times gaps;
    for (const Gap& gap : m_gaps) {
        if (gap.concerns(cluster)) {
            gaps.push_back(gap.during);
        }
    }
    return uncovered(clipped(time, m_window), std::move(gaps));
}

const Capacity::Times& Capacity::known_time(const std::string& cluster, const std::string& node) {
    Times& times = m_known[{cluster, node}];
    // One GPU offers an hour an hour, so that needs no list of nodes.
    if (m_by_gpu && times.empty()) {
        times = without_gaps(cluster, {m_first_start, k_max_time});
    }
    return times;
}

void Capacity::add(std::span<const Slice> slices) {
    std::vector<Slice> parts;
    m_known_by_node.resize(m_dictionary.names().size());
    for (const Slice& slice : slices) {
        if ((slice.traits & Slice::measure) != 0) {
            continue;
        }
        const NameId cluster = m_dictionary.labels()[slice.labels].cluster;
        auto& [of_cluster, known, first] = m_known_by_node[slice.row->node];
        if (known == nullptr || of_cluster != cluster) {
            of_cluster = cluster;
            known = &known_time(m_dictionary.name(cluster), m_dictionary.name(slice.row->node));
            m_cluster_of_node[m_dictionary.name(slice.row->node)] = m_dictionary.name(cluster);
            first = known->empty() ? KnownOfNode().first : known->front();
        }
        if (first.from <= slice.from && slice.to <= first.to) {
            continue;
        }
        if (known->empty()) {
            // Without any offer, no share is worked out.
            parts.insert(parts.end(), m_offers.empty() && !m_by_gpu ? 0 : 1, slice);
            continue;
        }
        for (const Window time : uncovered({slice.from, slice.to}, *known)) {
            Slice& part = parts.emplace_back(slice);
            part.from = static_cast<uint32_t>(time.from);
            part.to = static_cast<uint32_t>(time.to);
            part.gpu_seconds = slice.row->gpus * static_cast<double>(time.length());
        }
    }
    m_unknown_use.add(parts);
}

void Capacity::take(Capacity other) {
    m_unknown_use.take(std::move(other.m_unknown_use));
    m_cluster_of_node.merge(other.m_cluster_of_node);
}

Capacity::Place Capacity::place_of(Place values) const {
    for (size_t i = 0; i < m_keys.size(); ++i) {
        if (!is_hardware(m_keys[i]) && m_keys[i] != UsageKey::cluster) {
            values[i].clear();
        }
    }
    return values;
}

double Capacity::offered_to(const UsageGroup& group) {
    if (m_by_gpu) {
        const auto key = static_cast<size_t>(std::ranges::find(m_keys, UsageKey::cluster) - m_keys.begin());
        const std::string& cluster = key < m_keys.size() ? group.values[key] : m_cluster_of_node[group.node];
        return group.index ? seconds_in(known_time(cluster, group.node), group.window) : 0;
    }
    double sum = 0;
    for (const Offer& offer : m_offers[place_of(group.values)]) {
        sum += offer.gpus * seconds_in(offer.times, group.window);
    }
    return sum;
}

void Capacity::add_down_time(std::vector<UsageGroup>& groups) {
    // For each place, in GPUs: what was offered while down time is known, and what was down.
    using Spans = std::vector<std::pair<Window, double>>;
    std::map<Place, std::pair<Spans, Spans>> by_place;
    std::map<std::string, DownTime> by_cluster;
    const auto add_within = [](const Times& times, const Times& within, double gpus, Spans& spans) {
        for (const Window time : times) {
            for (auto other = std::ranges::upper_bound(within, time.from, {}, &Window::to);
                 other != within.end() && other->from < time.to; ++other) {
                const Window both = clipped(time, *other);
                (!spans.empty() && spans.back().first == both ? spans.back() : spans.emplace_back(both, 0))
                    .second += gpus;
            }
        }
    };
    // Each year is a file to read, and the window may begin long before any node did.
    Window since_first_node{m_window.to, m_window.to};
    for (const Site::Installed& installed : m_context.site().installed()) {
        since_first_node.from = std::min(since_first_node.from, installed.during.from);
    }
    for (const auto& [place, offers] : m_offers) {
        for (const Offer& offer : offers) {
            const auto [down, is_new] = by_cluster.try_emplace(offer.source->cluster);
            if (is_new) {
                down->second = m_context.down_time(down->first, clipped(m_window, since_first_node));
            }
            if (!offer.source->is_of_several_nodes() && !down->second.known.empty()) {
                add_within(offer.times, down->second.known, offer.gpus, by_place[place].first);
                add_within(offer.times, down->second.by_node[offer.source->node], offer.gpus,
                           by_place[place].second);
            }
        }
    }
    for (auto group = groups.begin(); group != groups.end() && !by_place.empty(); ++group) {
        const auto gpu_seconds_in = [&](const Spans& spans) {
            double sum = 0;
            for (const auto& [time, gpus] : spans) {
                sum +=
                    gpus * static_cast<double>(std::max<Seconds>(clipped(time, group->window).length(), 0));
            }
            return sum;
        };
        const auto& [known, down] = by_place[place_of(group->values)];
        if (const double offered = gpu_seconds_in(known);
            offered > 0 && offered >= k_least_known_share * offered_to(*group)) {
            group->down_share = gpu_seconds_in(down) / offered;
        }
    }
}

void Capacity::add_unused(std::vector<UsageGroup>& groups) const {
    if (m_by_gpu || m_filter.picks_jobs() || groups.empty() || !std::ranges::all_of(m_keys, [](UsageKey key) {
            return is_hardware(key) || key == UsageKey::cluster;
        })) {
        return;
    }
    std::set<Place> used;
    for (const UsageGroup& group : groups) {
        used.insert(group.values);
    }
    const Window window = groups.front().window;
    for (const auto& [place, offers] : m_offers) {
        if (!used.contains(place) &&
            std::ranges::any_of(offers, [](const Offer& offer) { return !offer.times.empty(); })) {
            groups.push_back({place, window, {}, {}, {}, 0.0, {}});
        }
    }
}

void Capacity::fill(std::vector<UsageGroup>& groups, Warnings& warnings) {
    std::map<std::tuple<Place, std::string, Time>, double> unknown_use;
    for (const UsageGroup& group : m_unknown_use.groups()) {
        unknown_use[{group.values, group.node, group.window.from}] = group.usage.gpu_seconds;
    }
    bool all_known = true;
    double counted = 0;
    double left_out = 0;
    for (UsageGroup& group : groups) {
        if (const double offered = offered_to(group); offered > 0) {
            const auto unknown = unknown_use.find({group.values, group.node, group.window.from});
            const double use = group.usage.gpu_seconds - (unknown == unknown_use.end() ? 0 : unknown->second);
            group.capacity_share = std::max(use, 0.0) / offered;
            counted += use;
            left_out += group.usage.gpu_seconds - use;
        } else if (group.usage.gpu_seconds > 0 && !m_by_gpu) {
            all_known = false;
        }
    }
    const bool has_shares =
        std::ranges::any_of(groups, [](const UsageGroup& group) { return group.capacity_share.has_value(); });
    add_unused(groups);
    if (!m_by_gpu && m_context.down_time) {
        add_down_time(groups);
    }
    if (!all_known) {
        warnings.push_back("share_capacity_unknown_where_gpu"_msg);
    }
    Times known;
    for (const auto& [node, cluster] : m_cluster_of_node) {
        const Times& times = known_time(cluster, node);
        known.insert(known.end(), times.begin(), times.end());
    }
    for (const auto& [place, offers] : m_offers) {
        for (const Offer& offer : offers) {
            known.insert(known.end(), offer.times.begin(), offer.times.end());
        }
    }
    const Times unknown = uncovered(m_window, known);
    if (has_shares && (!unknown.empty() || left_out > counted * k_negligible_share)) {
        warnings.push_back(joined(
            {"share_capacity_covers_only_time"_msg, describe_left_out(unknown, left_out, m_context.zone)},
            "; "));
    }
}

}  // namespace gpu_report
