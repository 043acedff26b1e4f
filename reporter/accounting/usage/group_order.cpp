#include "reporter/accounting/usage/group_order.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "reporter/util/flat_map.h"
#include "reporter/util/radix_sort.h"
#include "reporter/util/sort_by_place.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// The distinct values of one key, numbered in order.
std::vector<uint32_t> ranks_of(const std::vector<UsageGroup>& groups, size_t key, bool is_natural) {
    std::unordered_map<std::string_view, uint32_t> ranks;
    std::vector<const uint32_t*> of_groups;
    std::ranges::transform(groups, std::back_inserter(of_groups),
                           [&](const UsageGroup& group) { return &ranks[group.values[key]]; });
    std::vector<std::string_view> values;
    std::ranges::transform(ranks, std::back_inserter(values), [](const auto& entry) { return entry.first; });
    std::ranges::sort(values, [&](std::string_view a, std::string_view b) {
        return !is_natural ? a < b : a.empty() || b.empty() ? b.empty() && !a.empty() : natural_less(a, b);
    });
    for (uint32_t rank = 0; rank < values.size(); ++rank) {
        ranks[values[rank]] = rank;
    }
    std::vector<uint32_t> found(groups.size());
    std::ranges::transform(of_groups, found.begin(), [](const uint32_t* rank) { return *rank; });
    return found;
}

// The groups that have the same values up to one key.
struct Branch {
    uint32_t parent = 0;  // its place among those of the key before
    uint32_t rank = 0;
    uint32_t number = 0;
    double gpu_seconds = 0;
    double cpu_seconds = 0;
};

}  // namespace

void sort_groups(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys) {
    std::vector<uint32_t> places(groups.size());  // of each group's branch
    for (size_t key = 0; key < keys.size(); ++key) {
        const bool is_by_use = keys[key] < UsageKey::node;
        const std::vector<uint32_t> ranks = ranks_of(groups, key, !is_by_use);
        FlatMap<uint32_t> numbers;
        std::vector<Branch> branches;
        for (size_t i = 0; i < groups.size(); ++i) {
            const uint32_t number = number_in(numbers, {places[i], ranks[i]});
            Branch& branch = number == branches.size()
                                 ? branches.emplace_back(Branch{places[i], ranks[i], number})
                                 : branches[number];
            if (is_by_use) {
                branch.gpu_seconds += groups[i].usage.gpu_seconds;
                branch.cpu_seconds += key + 1 == keys.size() ? groups[i].usage.cpu_seconds.value_or(-1) : 0;
            }
            places[i] = number;
        }
        sort_within(
            branches, [](const Branch& branch) { return branch.parent; },
            [](const Branch& a, const Branch& b) {
                return std::tie(b.gpu_seconds, b.cpu_seconds, a.rank) <
                       std::tie(a.gpu_seconds, a.cpu_seconds, b.rank);
            });
        std::vector<uint32_t> by_number(branches.size());
        for (uint32_t place = 0; place < branches.size(); ++place) {
            by_number[branches[place].number] = place;
        }
        std::ranges::for_each(places, [&](uint32_t& place) { place = by_number[place]; });
    }
    std::vector<size_t> order(groups.size());
    std::iota(order.begin(), order.end(), 0);
    // Unknown GPUs have no value, and differ only in their nodes.
    sort_within(
        order, [&](size_t group) { return places[group]; },
        [&](size_t a, size_t b) { return natural_less(groups[a].node, groups[b].node); });
    put_in_order(groups, std::move(order));
}

}  // namespace gpu_report
