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
    enum class Format { number, percent, memory, not_shown };

    const char* name;  // in JSON, CSV and the index
    const char* title;
    const char* ledger_key;
    Kind kind;
    Format format;
    double max;               // in the ledger; for a total, in each second that was measured
    double ledger_units = 1;  // in one unit of a report
    bool is_zero_if_absent = false;
};

// New figures go at the end.
inline constexpr auto k_figures = std::to_array<Figure>({
    {"utilisation", "UTIL", "utilisation", Figure::Kind::mean, Figure::Format::percent, 100},
    {"idle_gpu_hours", "IDLE HOURS", "idle", Figure::Kind::total, Figure::Format::number, 1, 3600, true},
    {"peak_memory_mib", "PEAK MEMORY", "peak_mib", Figure::Kind::peak, Figure::Format::memory, 1e9},
    {"energy_kwh", "KWH", "joules", Figure::Kind::total, Figure::Format::number, 10'000, 3.6e6},
    {"memory_total_mib", "OF MEMORY", "total_mib", Figure::Kind::peak, Figure::Format::memory, 1e9},
    {"card_seconds", "", "card_seconds", Figure::Kind::total, Figure::Format::not_shown, 1},
    {"card_busy_seconds", "", "card_busy", Figure::Kind::total, Figure::Format::not_shown, 1},
});

consteval size_t figure_named(std::string_view name) {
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

// In the order of k_figures.
using FigureValues = std::array<std::optional<double>, k_figures.size()>;

}  // namespace gpu_report
