#include "reporter/ledger/writers/past_nodes.h"

#include <algorithm>

#include "reporter/model/site.h"
#include "spank/record/gres.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Amounts = std::vector<GpuAmount>;
using AmountsByNode = std::map<std::string, Amounts>;

// What the sums leave for the other nodes. Nothing if these have more. A type that Slurm does not track is in
// its untyped count.
std::optional<Amounts> rest_of(Amounts sums, const AmountsByNode& nodes) {
    for (const auto& [node, amounts] : nodes) {
        for (const GpuAmount& amount : amounts) {
            auto sum = std::ranges::find(sums, amount.type, &GpuAmount::type);
            sum = sum != sums.end() ? sum : std::ranges::find(sums, "", &GpuAmount::type);
            if (sum == sums.end() || (sum->count -= amount.count) < 0) {
                return std::nullopt;
            }
        }
    }
    std::erase_if(sums, [](const GpuAmount& sum) { return sum.count == 0; });
    return sums;
}

AmountsByNode nodes_during(const SlurmEvent& era, const AmountsByNode& listed, const SlurmEvents& events) {
    AmountsByNode told;
    for (const SlurmEvent& down : events.of_nodes) {
        if (era.during.overlaps(down.during.from, down.during.from) && !down.gpus.empty()) {
            told[down.nodes] = down.gpus;
        }
    }
    AmountsByNode nodes;
    std::vector<std::string> others;
    for (const std::string& name : hosts_in(era.nodes)) {
        const auto now = listed.find(name);
        const auto then = told.find(name);
        // The controller's list has the types that slurmdbd may lack.
        if (now != listed.end() && (then == told.end() || rest_of(then->second, {*now}) == Amounts{})) {
            nodes.insert(*now);
        } else if (then != told.end()) {
            nodes.insert(*then);
        } else {
            others.push_back(name);
        }
    }
    const auto rest = rest_of(era.gpus, nodes);
    if (rest && (rest->empty() || !others.empty())) {
        nodes[compress_hostlist(others)] = *rest;
        std::erase_if(nodes, [](const auto& node) { return node.second.empty(); });
        return nodes;
    }
    // Jobs get their types from the nodes, so sums with none could not be set against them.
    const bool has_types = std::ranges::any_of(listed, [](const auto& node) {
        return std::ranges::any_of(node.second, [](const GpuAmount& amount) { return !amount.type.empty(); });
    });
    return era.gpus.empty() || (has_types && era.gpus.front().type.empty())
               ? AmountsByNode{}
               : AmountsByNode{{era.nodes, era.gpus}};
}

}  // namespace

std::vector<Record> past_node_records(const SlurmEvents& events, const std::vector<Record>& site,
                                      const std::string& cluster, Time now) {
    std::vector<Record> known;
    std::ranges::copy_if(site, std::back_inserter(known), [&](const Record& record) {
        return record.kind == RecordKind::node && record.job.cluster == cluster;
    });
    std::ranges::stable_sort(known, {}, &Record::time);
    const auto first_list = std::ranges::find(known, RecordSource::controller, &Record::source);
    const Time until = first_list == known.end() ? now : first_list->time;
    AmountsByNode listed;
    for (const Record& record : known) {
        if (record.source == RecordSource::controller && record.time == until) {
            listed[record.node] = record.installed;
        }
    }
    std::vector<Record> records;
    AmountsByNode before;
    auto next_known = known.begin();
    const auto change_to = [&](AmountsByNode nodes, Time time) {
        for (; next_known != known.end() && next_known->time <= time; ++next_known) {
            before[next_known->node] = next_known->installed;
        }
        std::ranges::for_each(before, [&](const auto& node) { nodes.try_emplace(node.first); });
        for (const auto& [node, amounts] : nodes) {
            if (std::exchange(before[node], amounts) != amounts) {
                Record& record = records.emplace_back();
                record.kind = RecordKind::node;
                record.source = RecordSource::sacct;
                record.time = time;
                record.job.cluster = cluster;
                record.node = node;
                record.installed = amounts;
            }
        }
    };
    const std::vector<SlurmEvent>& eras = events.of_cluster;
    for (auto era = eras.begin(); era != eras.end() && era->during.from < until; ++era) {
        if (era->during.length() > 0) {
            change_to(nodes_during(*era, listed, events), era->during.from);
        }
        if (era->during.to < until && (era + 1 == eras.end() || era->during.to < (era + 1)->during.from)) {
            change_to({}, era->during.to);
        }
    }
    change_to(listed, until);
    return records;
}

}  // namespace gpu_report
