// What is measured of a GPU while a job holds it. A figure is declared here alone, and from here it reaches
// the ledger, the index, JSON, CSV and the tables.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace gpu_report {

struct Figure {
    // How the values of two times or two GPUs combine.
    enum class Kind {
        total,  // shared out by the job's share of the GPU and by the time in the report's window
        mean,
        peak,  // shown for jobs and their GPUs, but not for rows of usage
    };
    enum class Format {
        number,
        percent,
        share,  // from 0 to 1
        memory,
        not_shown,
    };

    std::string_view name;  // in JSON, CSV and the index
    std::string_view ledger_key;
    Kind kind;
    Format format;
    double max;               // in the ledger; for a total, in each second that was measured
    double ledger_units = 1;  // in one unit of a report
    // A line leaves out a 0 if it has this other figure.
    std::string_view zero_beside = {};
};

// New figures go at the end.
inline constexpr auto k_figures = std::to_array<Figure>({
    {"utilisation", "utilisation", Figure::Kind::mean, Figure::Format::percent, 100},
    {"idle_gpu_hours", "idle", Figure::Kind::total, Figure::Format::number, 1, 3600, "utilisation"},
    {"peak_memory_mib", "peak_mib", Figure::Kind::peak, Figure::Format::memory, 1e9},
    {"energy_kwh", "joules", Figure::Kind::total, Figure::Format::number, 10'000, 3.6e6},
    {"memory_total_mib", "total_mib", Figure::Kind::peak, Figure::Format::memory, 1e9},
    {"card_seconds", "card_seconds", Figure::Kind::total, Figure::Format::not_shown, 1},
    {"card_busy_seconds", "card_busy", Figure::Kind::total, Figure::Format::not_shown, 1},
    {"sm_activity", "sm", Figure::Kind::mean, Figure::Format::percent, 100},
    {"tensor_activity", "tensor", Figure::Kind::mean, Figure::Format::percent, 100},
    {"memory_activity", "dram", Figure::Kind::mean, Figure::Format::percent, 100},
    {"power_share", "power", Figure::Kind::mean, Figure::Format::share, 2},
    {"throttled_share", "throttled", Figure::Kind::mean, Figure::Format::share, 1},
    {"heat_throttled_share", "heat", Figure::Kind::mean, Figure::Format::share, 1, 1, "throttled_share"},
    {"power_braked_share", "brake", Figure::Kind::mean, Figure::Format::share, 1, 1, "throttled_share"},
    {"power_capped_share", "cap", Figure::Kind::mean, Figure::Format::share, 1, 1, "throttled_share"},
});

constexpr size_t figure_named(std::string_view name) {
    size_t figure = 0;
    while (k_figures.at(figure).name != name) {
        ++figure;
    }
    return figure;
}

// A GPU counts as measured while it has a utilisation.
constexpr size_t k_utilisation = figure_named("utilisation");
constexpr size_t k_idle_time = figure_named("idle_gpu_hours");
constexpr size_t k_peak_memory = figure_named("peak_memory_mib");
constexpr size_t k_energy = figure_named("energy_kwh");
constexpr size_t k_total_memory = figure_named("memory_total_mib");
// Only of a GPU that is held in shares. Its jobs split the card's time, and the time in which it was busy,
// evenly. So their sums are the card's own, however many they were.
constexpr size_t k_card_time = figure_named("card_seconds");
constexpr size_t k_card_busy_time = figure_named("card_busy_seconds");
// These and all that follow tell what the busy time was worth.
constexpr size_t k_sm_activity = figure_named("sm_activity");
constexpr size_t k_tensor_activity = figure_named("tensor_activity");
constexpr size_t k_memory_activity = figure_named("memory_activity");
constexpr size_t k_power_share = figure_named("power_share");
constexpr size_t k_throttled = figure_named("throttled_share");
constexpr size_t k_heat_throttled = figure_named("heat_throttled_share");
constexpr size_t k_power_braked = figure_named("power_braked_share");
constexpr size_t k_power_capped = figure_named("power_capped_share");

// What dcgm-exporter can tell where NVML cannot.
inline constexpr std::array k_activities{k_sm_activity, k_tensor_activity, k_memory_activity};
// Those that are also kept over time.
inline constexpr std::array k_curves{k_utilisation, k_sm_activity, k_power_share};

constexpr double as_percent(size_t figure, double value) {
    return k_figures.at(figure).format == Figure::Format::share ? 100 * value : value;
}

// In the order of k_figures.
using FigureValues = std::array<std::optional<double>, k_figures.size()>;

}  // namespace gpu_report
