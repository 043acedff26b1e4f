#include "reporter/questions/usage/capacity.h"

#include <algorithm>
#include <map>

#include "reporter/questions/names.h"

namespace gpu_report {
namespace {

bool is_hardware(UsageKey key) {
    return key == UsageKey::node || key == UsageKey::gpu || key == UsageKey::type;
}

// A group's values, with all but those of the hardware left empty.
using Place = std::vector<std::string>;

struct Offer {
    double gpus = 0;
    Window during;
};

using Offers = std::vector<Offer>;

Place place_of(const std::vector<UsageKey>& keys, Place values) {
    for (size_t i = 0; i < keys.size(); ++i) {
        if (!is_hardware(keys[i]) && keys[i] != UsageKey::cluster) {
            values[i].clear();
        }
    }
    return values;
}

std::map<Place, Offers> offers_by_place(const std::vector<UsageKey>& keys, const UsageFilter& filter,
                                        const Site& site) {
    const NameSet nodes(filter.nodes);
    std::map<Place, Offers> offers;
    for (const Site::Installed& installed : site.installed()) {
        const std::string& type = installed.gpus.type;
        if (!nodes.selects(installed.node) || !is_selected(filter.clusters, installed.cluster) ||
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
        offers[place].push_back({installed.gpus.count, installed.during});
    }
    return offers;
}

double gpu_seconds_in(const Offers& offers, Window window, Time now) {
    double sum = 0;
    for (const Offer& offer : offers) {
        const Seconds seconds =
            std::min({window.to, offer.during.to, now}) - std::max(window.from, offer.during.from);
        sum += offer.gpus * static_cast<double>(std::max<Seconds>(seconds, 0));
    }
    return sum;
}

}  // namespace

bool has_capacity(const std::vector<UsageKey>& keys) {
    return std::ranges::any_of(keys, is_hardware);
}

bool add_capacity(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys,
                  const UsageFilter& filter, Window window, const UsageContext& context) {
    const Time now = context.horizon.now;
    if (std::ranges::count(keys, UsageKey::gpu) > 0) {
        for (UsageGroup& group : groups) {
            if (const Seconds seconds = std::min(group.window.to, now) - group.window.from;
                group.index && seconds > 0) {
                group.capacity_share = group.usage.gpu_seconds / static_cast<double>(seconds);
            }
        }
        return true;
    }
    auto offers = offers_by_place(keys, filter, context.site());
    auto unused = offers;
    bool all_known = true;
    for (UsageGroup& group : groups) {
        const Place place = place_of(keys, group.values);
        unused.erase(place);
        if (const double offered = gpu_seconds_in(offers[place], group.window, now); offered > 0) {
            group.capacity_share = group.usage.gpu_seconds / offered;
        } else if (group.usage.gpu_seconds > 0) {
            all_known = false;
        }
    }
    const bool of_all_jobs = filter.users.empty() && filter.groups.empty() && filter.accounts.empty() &&
                             filter.partitions.empty() && filter.qos.empty() && filter.states.empty();
    if (of_all_jobs && !groups.empty() && std::ranges::all_of(keys, [](UsageKey key) {
            return is_hardware(key) || key == UsageKey::cluster;
        })) {
        for (const auto& [place, offered] : unused) {
            if (gpu_seconds_in(offered, window, now) > 0) {
                groups.push_back({place, window, {}, {}, {}, 0.0, {}});
            }
        }
    }
    return all_known;
}

}  // namespace gpu_report
