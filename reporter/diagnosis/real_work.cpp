#include "reporter/diagnosis/real_work.h"

#include "reporter/diagnosis/use_over_time.h"
#include "reporter/model/coverage.h"
#include "reporter/model/idle_time.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

// A job that ends this way has had its answer from NCCL's watchdog, which waits for ten minutes.
constexpr Seconds k_long_stall_at_end = 8 * k_minute;
// Until then it may be writing its first checkpoint.
constexpr Seconds k_long_stall_so_far = 20 * k_minute;

Message stall_of(const Run& run, const VerdictContext& context) {
    const std::vector<GpuIdleness> gpus = idleness_of(run);
    std::vector<Stall> stalls;
    Window common{run.start.value_or(0), k_max_time};
    for (const GpuIdleness& gpu : gpus) {
        if (gpu.stall) {
            stalls.push_back(*gpu.stall);
            common = clipped(common, {gpu.stall->from, gpu.stall->to});
        }
    }
    // The stages of a pipeline wait for one that works.
    const auto works = [&](const GpuIdleness& gpu) {
        return !gpu.stall && gpu.is_read_since(common.from + common.length() / 2) &&
               (!gpu.idle || gpu.idle->from > common.from + common.length() / 2);
    };
    if (stalls.empty() || run.state == "COMPLETED" || common.length() <= 0 ||
        std::ranges::any_of(gpus, works) ||
        common.length() < std::min((common.to - run.start.value_or(0)) / 3,
                                   is_open(run.ending) ? k_long_stall_so_far : k_long_stall_at_end)) {
        return {};
    }
    std::ranges::sort(stalls, {}, &Stall::watts);
    const Stall& typical = stalls[stalls.size() / 2];
    return joined({"probably_stalled"_msg(format_moment(common.from, context.now, context.zone),
                                          format_duration(common.length()), stalls.size(), gpus.size(),
                                          std::llround(typical.watts), std::llround(typical.watts_before)),
                   typical.activity ? "activity_fell"_msg(percent_text(typical.activity_before),
                                                          percent_text(typical.activity))
                                    : Message()},
                  ", ");
}

bool was_throttled(const DeviceUse& use) {
    constexpr double k_share = 0.05;
    constexpr double k_long_time = 30 * k_minute;
    const double share = use.figures.values()[k_throttled].value_or(0);
    const double seconds = share * use.figures.measured_seconds(k_throttled) / use.share;
    return use.was_used &&
           (seconds >= k_long_time || (share >= k_share && seconds >= k_least_measured / 2.0));
}

Message throttling_of(const DeviceUses& devices) {
    std::vector<std::string> names;
    FigureSums sums;
    double seconds = 0;
    for (const auto& [place, use] : devices) {
        if (was_throttled(use)) {
            names.push_back(name_of(place));
            seconds += use.figures.measured_seconds(k_throttled) / use.share;
            sums.add(use.figures.values(), use.figures.measured_seconds(k_throttled) / use.share);
        }
    }
    if (names.empty()) {
        return {};
    }
    const FigureValues mean = sums.values();
    const double share = mean[k_throttled].value_or(0);
    const double heat = mean[k_heat_throttled].value_or(0);
    const double brake = mean[k_power_braked].value_or(0);
    const auto cause = [&](MessageId words, double part) { return part >= share / 10 ? words : MessageId(); };
    return "gpus_were_throttled"_msg(
        listed(names, 8), names.size(), percent_text(100 * share),
        format_duration(std::llround(share * seconds / static_cast<double>(names.size()))),
        joined({cause("for_heat"_msg, heat), cause("for_want_power"_msg, brake),
                cause("for_unnamed_cause"_msg, share - heat - brake)},
               ", "));
}

// Ranks that do the same work are alike, which the stages of a pipeline are not.
class StragglerSearch {
public:
    StragglerSearch(const Run& run, const DeviceUses& devices) : m_run(run) {
        for (const auto& [place, use] : devices) {
            if (use.was_used && use.share == 1) {
                m_used.emplace_back(&place, &use);
            }
        }
    }

    Message find() const {
        constexpr std::array k_names{"figure_utilisation"_msg, "figure_sm_activity"_msg, "figure_power"_msg};
        const auto is_other_type = [&](const auto& gpu) {
            return gpu.second->type != m_used.front().second->type;
        };
        if (m_used.size() < 3 || std::ranges::any_of(m_used, is_other_type)) {
            return {};
        }
        for (size_t curve = 0; curve < k_curves.size(); ++curve) {
            if (const auto odd = odd_one(curve); odd && differs_throughout(*odd, curve)) {
                return "probably_straggler"_msg(name_of(*odd->place), k_names.at(curve),
                                                percent_text(odd->own), percent_text(odd->others),
                                                m_used.size() - 1);
            }
        }
        return {};
    }

private:
    static constexpr double k_ratio = 0.6;
    static constexpr double k_least_gap = 20;

    struct Odd {
        const DevicePlace* place = nullptr;
        double own = 0;
        double others = 0;
    };

    std::optional<Odd> odd_one(size_t curve) const {
        const size_t figure = k_curves.at(curve);
        std::vector<std::pair<double, size_t>> means;
        for (const auto& [place, use] : m_used) {
            if (!use->is_measured(figure)) {
                return std::nullopt;
            }
            means.emplace_back(as_percent(figure, use->figures.values().at(figure).value_or(0)),
                               means.size());
        }
        std::ranges::sort(means);
        // One that does more than the others is often just their leader. One that is slowed down keeps them
        // waiting.
        for (const bool is_lowest : {true, false}) {
            const auto [own, which] = is_lowest ? means.front() : means.back();
            const auto others = std::span(means).subspan(is_lowest ? 1 : 0, means.size() - 1);
            const double middle = others[others.size() / 2].first;
            const auto [less, more] =
                std::minmax(own, is_lowest ? others.front().first : others.back().first);
            if (others.back().first - others.front().first <= 0.15 * middle && less <= k_ratio * more &&
                more - less >= k_least_gap && (is_lowest || was_throttled(*m_used[which].second))) {
                return Odd{m_used[which].first, own, middle};
            }
        }
        return std::nullopt;
    }

    // A GPU that only sat out a part of the job has the same mean.
    bool differs_throughout(const Odd& odd, size_t curve) const {
        const UseOverTime use = use_over_time(m_run, 48);
        const auto peer =
            std::ranges::find_if(m_used, [&](const auto& gpu) { return gpu.first != odd.place; });
        if (!use.gpus.contains(*odd.place) || !use.gpus.contains(*peer->first)) {
            return false;
        }
        const StepValues& own = use.gpus.at(*odd.place).at(curve);
        const StepValues& others = use.gpus.at(*peer->first).at(curve);
        int steps = 0;
        int differing = 0;
        for (size_t i = 0; i < std::min(own.size(), others.size()); ++i) {
            const auto [low, high] =
                odd.own < odd.others ? std::pair(own[i], others[i]) : std::pair(others[i], own[i]);
            if (low && high && std::max(*low, *high) >= std::max(odd.own, odd.others) / 2) {
                ++steps;
                differing += *high - *low >= k_least_gap / 2 ? 1 : 0;
            }
        }
        return steps > 0 && differing * 4 >= steps * 3;
    }

    const Run& m_run;
    std::vector<std::pair<const DevicePlace*, const DeviceUse*>> m_used;
};

// Only if it holds for each GPU that was used. Work that waits for memory uses few SMs, and is not light.
Message light_use_of(const DeviceUses& devices, const FigureSums& all) {
    constexpr double k_looks_busy = 60;
    constexpr double k_light = 20;
    constexpr double k_light_power = 0.3;
    FigureSums used;
    const bool knows_activity = all.values()[k_sm_activity].has_value();
    for (const auto& [place, use] : devices) {
        const FigureValues mean = use.figures.values();
        const double busy = mean[k_utilisation].value_or(0) / 100;
        const bool is_light =
            knows_activity ? use.is_measured(k_sm_activity) && mean[k_sm_activity] < k_light * busy
                           : use.is_measured(k_power_share) && mean[k_power_share] < k_light_power * busy;
        if (use.was_used &&
            (!is_light || std::max(mean[k_memory_activity], mean[k_tensor_activity]) >= k_light * busy)) {
            return {};
        }
        used.add(mean, use.was_used ? use.figures.measured_seconds() : 0);
    }
    const FigureValues mean = used.values();
    if (mean[k_utilisation].value_or(0) < k_looks_busy) {
        return {};
    }
    const std::string busy = percent_text(mean[k_utilisation]);
    return joined(
        {knows_activity ? "light_use_by_activity"_msg(busy, percent_text(mean[k_sm_activity]))
                        : "light_use_by_power"_msg(busy, percent_text(100 * mean[k_power_share].value_or(0))),
         "light_use_advice"_msg},
        ": ");
}

}  // namespace

std::vector<JobVerdict::Remark> judge_real_work(const Run& run, const DeviceUses& devices,
                                                const FigureSums& all, const VerdictContext& context) {
    const Message stall = stall_of(run, context);
    // A stall would spoil the means.
    const auto has_stalled = [](const GpuIdleness& gpu) { return gpu.stall.has_value(); };
    const bool are_means_sound = std::ranges::none_of(idleness_of(run), has_stalled);
    std::vector<JobVerdict::Remark> findings{
        {"stalled", stall},
        {"straggler", are_means_sound ? StragglerSearch(run, devices).find() : Message()},
        {"throttled", throttling_of(devices)},
        {"light_use", are_means_sound ? light_use_of(devices, all) : Message()}};
    std::erase_if(findings, [](const JobVerdict::Remark& finding) { return finding.text.empty(); });
    return findings;
}

}  // namespace gpu_report
