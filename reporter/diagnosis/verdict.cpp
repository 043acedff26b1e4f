#include "reporter/diagnosis/verdict.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "reporter/diagnosis/real_work.h"
#include "reporter/model/gpu_memory.h"
#include "reporter/model/host_figures.h"
#include "reporter/model/idle_time.h"
#include "reporter/model/superchips.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {

namespace {

constexpr double k_low_utilisation = 30;
constexpr double k_starved_utilisation = 60;
constexpr double k_busy_cpus = 0.85;
constexpr double k_memory_headroom = 1.2;

class Judge {
public:
    Judge(const Run& run, const VerdictContext& context) : m_run(run), m_context(context) {
        for (const Holding& holding : run.holdings) {
            const auto seconds = static_cast<double>(end_of(holding) - holding.start);
            m_held += holding.gpus * seconds;
            for (const HeldGpu& gpu : holding.devices) {
                DeviceUse& use = m_devices[{holding.node, gpu.index}];
                use.type = holding.type;
                use.share = gpu.share.value_or(1);
                use.held += use.share * seconds;
            }
            for (const Measure& measure : holding.measures) {
                if (const auto use = m_devices.find({holding.node, measure.index}); use != m_devices.end()) {
                    use->second.figures.add(measure.figures, measure.gpu_seconds());
                    use->second.was_used = use->second.was_used || measure.busy_gpu_seconds() > 0;
                    m_all.add(measure.figures, measure.gpu_seconds());
                }
            }
        }
    }

    JobVerdict verdict() {
        m_verdict.has_enough_data =
            m_all.measured_seconds() >= k_least_measured_share * m_held &&
            std::ranges::any_of(m_devices, [](const auto& device) { return device.second.is_measured(); });
        if (m_verdict.has_enough_data) {
            // A suspended job cannot use its GPUs, and it is not known when that was.
            if (suspended_time(m_run) == 0 && m_run.state != "SUSPENDED") {
                judge_use();
            }
            judge_memory();
            judge_time_limit();
        }
        judge_cpus();
        return std::move(m_verdict);
    }

private:
    Time end_of(const Holding& holding) const {
        return OpenRunLimits{m_context.now}.end_of(holding.ending, holding.start, holding.end);
    }
    void add(const char* kind, Message text) { m_verdict.findings.push_back({kind, std::move(text)}); }
    std::string idle_percent() const { return fmt::format("{}", m_context.idle_below_percent); }

    void judge_use() {
        std::vector<std::string> unused;
        for (const auto& [place, use] : m_devices) {
            if (use.is_measured() && !use.was_used) {
                unused.push_back(name_of(place));
            }
        }
        m_verdict.unused_gpus = std::ssize(unused);
        if (!unused.empty()) {
            const Message which = m_devices.size() == 1 ? "gpu_never_used"_msg
                                  : unused.size() == 1
                                      ? "n_gpus_never_used"_msg(unused.size(), m_devices.size())
                                      : "n_gpus_were_never_used"_msg(unused.size(), m_devices.size());
            const Message evidence = "stayed_under_in_every_reading"_msg(
                listed(unused, 8), idle_percent(),
                format_percent(std::min(m_all.measured_seconds() / m_held, 1.0)));
            add("unused_gpus", joined({which, evidence}, ": "));
        }
        if (unused.size() < m_devices.size()) {
            judge_last_hours();
        }
        if (const auto mean = m_all.values()[k_utilisation];
            m_verdict.findings.empty() && mean < k_low_utilisation) {
            add("low_utilisation", "mean_utilisation"_msg(percent_text(mean)));
        }
        std::ranges::move(judge_real_work(m_run, m_devices, m_all, m_context),
                          std::back_inserter(m_verdict.findings));
    }

    void judge_last_hours() {
        const auto idle = common_idle_time(idleness_of(m_run));
        const Time start = m_run.start.value_or(m_run.end);
        const Time end = OpenRunLimits{m_context.now}.end_of(m_run.ending, start, m_run.end);
        if (idle && idle->to > end - 5 * k_minute &&
            idle->length() >= std::clamp((end - start) / 5, k_least_measured / 2, 30 * k_minute)) {
            const std::string length = format_duration(idle->length());
            add("idle", joined({"idle_since"_msg(format_moment(idle->from, m_context.now, m_context.zone)),
                                is_open(m_run.ending)
                                    ? "under_in_every_reading_for"_msg(idle_percent(), length)
                                    : "under_in_every_reading_until_end"_msg(idle_percent(), length)},
                               ": "));
        }
    }

    // The smallest one that is free, or else the smallest.
    Message smaller_type(double peak, double total) const {
        const auto is_nvidias = [](const Holding& holding) {
            return least_memory_mib(holding.type) ||
                   (!holding.devices.empty() && holding.devices.front().uuid.size() >= 40);
        };
        std::optional<std::tuple<bool, double, std::string, int64_t>> best;
        for (const auto& [type, free] : std::ranges::all_of(m_run.holdings, is_nvidias)
                                            ? m_context.free_gpus(m_run)
                                            : decltype(m_context.free_gpus(m_run)){}) {
            const auto stated = m_context.vram_mib_by_type.find(to_lower(type));
            const double memory = stated != m_context.vram_mib_by_type.end()
                                      ? static_cast<double>(stated->second)
                                      : least_memory_mib(type).value_or(0);
            if (const std::tuple choice(free == 0, memory, type, free);
                memory >= peak * k_memory_headroom && memory < 0.75 * total &&
                std::ranges::count(m_run.holdings, type, &Holding::type) == 0 && (!best || choice < *best)) {
                best = choice;
            }
        }
        if (!best) {
            return {};
        }
        const auto& [is_taken, memory, type, free] = *best;
        return is_taken ? "would_fit_none_free"_msg(type) : "would_fit"_msg(type, free);
    }

    void judge_memory() {
        const auto peak = m_all.values()[k_peak_memory];
        const auto total = m_all.values()[k_total_memory];
        // On a superchip, what a program got with malloc is in no reading.
        const auto is_whole_and_known = [](const auto& device) {
            return device.second.share == 1 && device.second.is_measured() &&
                   !is_superchip(device.second.type);
        };
        if (peak && total && *peak < *total / 2 && std::ranges::all_of(m_devices, is_whole_and_known) &&
            std::ranges::any_of(m_devices, [](const auto& device) { return device.second.was_used; })) {
            const Message use =
                "peak_memory_gb"_msg(fmt::format("{}", std::ceil(*peak / 1024)), gibibytes(total));
            add("low_memory", joined({use, smaller_type(*peak, *total)}, ": "));
        }
    }

    // GPUs that were never used were not waiting for anything.
    void judge_cpus() {
        const HostFigures host = host_figures_of(m_run);
        const double gpus = gpus_in(last_holdings(m_run));
        const bool has_mean = m_verdict.has_enough_data;
        const double most = has_mean ? m_all.values()[k_utilisation].value_or(100)
                            : m_run.steps && gpus >= 1
                                ? m_run.steps->peak_gpu_utilisation.value_or(100 * gpus) / gpus
                                : 100;
        if (host.cpu_efficiency >= k_busy_cpus && host.cpus && most < k_starved_utilisation &&
            most >= m_context.idle_below_percent && m_verdict.unused_gpus == 0) {
            const Message gpu_use = has_mean ? "gpus_busy_on_mean"_msg(percent_text(most))
                                             : "gpus_busy_at_most"_msg(percent_text(most));
            add("cpu_starved",
                "cpus_starved_gpus"_msg(std::llround(*host.cpus),
                                        percent_text(100 * host.cpu_efficiency.value()), gpu_use));
        }
    }

    void judge_time_limit() {
        const Seconds limit = m_run.time_limit.value_or(k_no_real_limit);
        const Seconds used = m_run.end - m_run.start.value_or(0);
        if (m_run.ending == Ending::recorded && (m_run.state.empty() || m_run.state == "COMPLETED") &&
            limit < k_no_real_limit && used < limit / 4) {
            const Message share =
                used * 100 < limit
                    ? "under_1"_msg
                    : verbatim(percent_text(100 * static_cast<double>(used) / static_cast<double>(limit)));
            add("time_limit", "used_time_limit"_msg(share, format_duration(used), format_duration(limit)));
        }
    }

    const Run& m_run;
    const VerdictContext& m_context;
    DeviceUses m_devices;
    FigureSums m_all;
    double m_held = 0;
    JobVerdict m_verdict;
};

}  // namespace

JobVerdict judge_run(const Run& run, const VerdictContext& context) {
    return Judge(run, context).verdict();
}

}  // namespace gpu_report
