#include "reporter/model/host_figures.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpu_report {
namespace {

void add(std::optional<double>& sum, std::optional<double> more) {
    sum = sum && more ? std::optional(*sum + *more) : std::nullopt;
}

std::optional<double> efficiency(std::optional<double> used, const Run& run, Time until) {
    std::optional<double> held = 0;
    for (const Holding& holding : run.holdings) {
        const Seconds part = std::max<Seconds>(std::min(holding.end, until) - holding.start, 0);
        const Seconds length = holding.ending == Ending::unlimited ? until - holding.start : part;
        add(held, holding.cpus ? std::optional(cpu_seconds(*holding.cpus, length, length, holding.suspended))
                               : std::nullopt);
    }
    return used && held > 0 ? std::optional(std::min(*used / held.value(), 1.0)) : std::nullopt;
}

// Calls `use` with what the sampler read on each.
template <typename Use>
void for_each_node(std::span<const Holding> holdings, const Use& use) {
    if (holdings.size() == 1) {
        use(holdings.front().host);
        return;
    }
    std::map<std::string_view, const Holding*> by_node;
    std::ranges::for_each(holdings,
                          [&](const Holding& holding) { by_node.try_emplace(holding.node, &holding); });
    std::ranges::for_each(by_node, [&](const auto& entry) { use(entry.second->host); });
}

}  // namespace

std::span<const Holding> last_holdings(const Run& run) {
    return {std::ranges::max_element(run.holdings, {}, &Holding::start), run.holdings.end()};
}

double gpus_in(std::span<const Holding> holdings) {
    double gpus = 0;
    for (const Holding& holding : holdings) {
        gpus += holding.gpus;
    }
    return gpus;
}

[[gnu::flatten]] HostFigures host_figures_of(const Run& run) {
    HostFigures figures{0, 0.0, 0.0, {}, 0.0, 0.0, 0.0};
    const std::span<const Holding> holdings = last_holdings(run);
    if (holdings.empty()) {
        return {};
    }
    std::optional<double> sampled = 0;
    Time read_at = 0;
    for_each_node(holdings, [&](const std::optional<HostUse>& host) {
        ++figures.nodes;
        add(sampled, host ? std::optional(host->cpu_seconds) : std::nullopt);
        add(figures.peak_memory_mib, host ? std::optional(host->peak_memory_mib) : std::nullopt);
        add(figures.used_memory_mib, host ? std::optional(host->memory_mib) : std::nullopt);
        add(figures.busy_cpus, host ? host->busy_cpus : std::nullopt);
        read_at = std::max(read_at, host ? host->time : 0);
    });
    for (const Holding& holding : holdings) {
        add(figures.cpus, holding.cpus);
        add(figures.memory_mib, holding.memory_mib);
    }
    // They were shared out among the holdings.
    for (std::optional<double>* whole : {&figures.cpus, &figures.memory_mib}) {
        *whole = *whole > 0 ? std::optional(std::round(whole->value())) : std::nullopt;
    }
    const StepUse steps = run.steps.value_or(StepUse{});
    const bool has_slurms = steps.cpu_seconds && run.ending == Ending::recorded;
    figures.cpu_efficiency = has_slurms ? efficiency(std::max(steps.cpu_seconds, sampled), run, run.end)
                                        : efficiency(sampled, run, read_at);
    figures.peak_memory_mib = std::max(figures.peak_memory_mib, steps.peak_memory_mib);
    return figures;
}

}  // namespace gpu_report
