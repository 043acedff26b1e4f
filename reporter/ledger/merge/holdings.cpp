#include <algorithm>
#include <numeric>
#include <set>

#include "reporter/ledger/merge/run_builder.h"
#include "spank/record/hostlist.h"

namespace gpu_report::merge {
namespace {

constexpr double k_rounding = 1e-9;

std::vector<std::string> nodes_of(const RunBuilder& builder, const Phase& phase) {
    if (!phase.view.nodes.empty()) {
        if (auto nodes = hosts_in(phase.view.nodes); !nodes.empty()) {
            return nodes;
        }
    }
    std::vector<std::string> nodes;
    std::set<std::string_view> lists;
    for (const auto& [node, interval] : builder.intervals) {
        nodes.push_back(node);
        lists.insert({interval.job_nodes, interval.job_nodes_at_end});
    }
    for (const std::string_view list : lists) {
        std::ranges::move(hosts_in(list), std::back_inserter(nodes));
    }
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    return nodes.empty() ? std::vector<std::string>{""} : nodes;
}

// One holding for each type and share among the devices.
void add_devices(const Holding& frame, const std::vector<HeldGpu>& devices, std::vector<Holding>& holdings) {
    const auto first = std::ssize(holdings);
    for (const HeldGpu& gpu : devices) {
        auto alike = std::find_if(holdings.begin() + first, holdings.end(), [&](const Holding& holding) {
            return holding.type == gpu.type && holding.devices.front().share == gpu.share;
        });
        if (alike == holdings.end()) {
            alike = holdings.insert(alike, frame);
            alike->type = gpu.type;
        }
        alike->devices.push_back(gpu);
        alike->gpus += gpu.share.value_or(0);
    }
}

// What Slurm counts for the job beyond what is accounted for, by type.
std::vector<GpuAmount> remainder(std::vector<GpuAmount> totals, std::span<const Holding> accounted) {
    double left = 0;
    for (const GpuAmount& total : totals) {
        left += total.count;
    }
    for (const Holding& holding : accounted) {
        left -= holding.gpus;
        if (const auto total = std::ranges::find(totals, holding.type, &GpuAmount::type);
            total != totals.end()) {
            total->count -= holding.gpus;
        }
    }
    std::ranges::sort(totals, std::greater{}, &GpuAmount::type);
    for (GpuAmount& total : totals) {
        total.count = std::min(total.count, left);
        left -= total.count > k_rounding ? total.count : 0;
    }
    std::erase_if(totals, [](const GpuAmount& rest) { return rest.count <= k_rounding; });
    return totals;
}

// Gives the nodes whose GPUs are not exactly known what Slurm's total leaves for them.
void add_inexact(const RunBuilder& builder, const Phase& phase, const std::vector<Holding>& frames,
                 size_t first, std::vector<Holding>& holdings) {
    const bool total_known = !phase.view.gpus.empty() && phase.view.shards == 0;
    for (const Holding& given : frames) {
        const auto interval = builder.intervals.find(given.node);
        if (total_known && interval == builder.intervals.end()) {
            continue;
        }
        Holding frame = given;
        frame.amount_known =
            frame.amount_known && (total_known || (builder.intervals.empty() && phase.view.shards == 0));
        const size_t before = holdings.size();
        if (interval != builder.intervals.end()) {
            add_devices(frame, interval->second.gpus, holdings);
        }
        if (holdings.size() == before && !total_known) {
            holdings.push_back(frame);
        }
    }
    const auto rest = remainder(phase.view.gpus, std::span(holdings).subspan(first));
    for (const GpuAmount& amount : rest) {
        for (const Holding& frame : frames) {
            Holding& holding = holdings.emplace_back(frame);
            holding.type = amount.type;
            holding.gpus = amount.count / static_cast<double>(frames.size());
            holding.evenly_split = frames.size() > 1;
        }
    }
}

void share_out_cpus_and_memory(const SlurmView& view, std::span<Holding> holdings) {
    const double gpus =
        std::accumulate(holdings.begin(), holdings.end(), 0.0,
                        [](double sum, const Holding& holding) { return sum + holding.gpus; });
    for (Holding& holding : holdings) {
        holding.suspended = view.suspended;
        const auto share_of = [&](std::optional<int64_t> count) -> std::optional<double> {
            if (!count) {
                return std::nullopt;
            }
            const auto whole = static_cast<double>(*count);
            return gpus > 0 ? whole * holding.gpus / gpus : whole / static_cast<double>(holdings.size());
        };
        holding.cpus = share_of(view.cpus);
        holding.memory_mib = share_of(view.memory_mib);
        holding.billing = share_of(view.billing);
    }
}

}  // namespace

void add_holdings(const RunBuilder& builder, const Phase& phase, const Holding& frame,
                  std::vector<Holding>& holdings) {
    const size_t first = holdings.size();
    // sacct opens a new row at every resize; the controller tells only of the last.
    const bool slurm_knows_releases = phase.has_true_end() && phase.source != RecordSource::plugin &&
                                      phase.source != RecordSource::controller;
    std::vector<Holding> inexact;
    for (std::string& node : nodes_of(builder, phase)) {
        Holding here = frame;
        here.node = std::move(node);
        const auto known = builder.intervals.find(here.node);
        const NodeInterval* interval = known == builder.intervals.end() ? nullptr : &known->second;
        if (interval != nullptr && !slurm_knows_releases && builder.was_released(*interval) &&
            (is_open(here.ending) || *interval->end < here.end)) {
            here.end = std::max(*interval->end, here.start);
            here.ending = Ending::recorded;
        }
        if (interval != nullptr && interval->complete) {
            here.exact = true;
            add_devices(here, interval->gpus, holdings);
        } else {
            inexact.push_back(std::move(here));
        }
    }
    add_inexact(builder, phase, inexact, first, holdings);
    if (holdings.size() == first) {
        holdings.push_back(frame);
    }
    share_out_cpus_and_memory(phase.view, std::span(holdings).subspan(first));
}

}  // namespace gpu_report::merge
