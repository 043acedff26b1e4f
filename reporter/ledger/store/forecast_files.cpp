#include "reporter/ledger/store/forecast_files.h"

#include <fmt/core.h>

#include "reporter/util/file_system.h"
#include "spank/base/text.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

constexpr const char* k_forecast_directory = "forecasts";
constexpr size_t k_largest_sample_file = 4 << 20;

std::string cells_of(const WaitRange& range) {
    return fmt::format("{}\t{}\t{}", range.from, range.middle, range.to);
}

}  // namespace

void save_forecast_samples(const std::string& state_dir, const std::string& cluster,
                           std::span<const ForecastSample> samples) {
    std::string text;
    for (const ForecastSample& one : samples) {
        text += fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{:d}\n", one.job, one.time, one.type,
                            cells_of(one.simulated), one.baseline ? std::to_string(*one.baseline) : "",
                            cells_of(one.shown), one.wait, one.has_started);
    }
    StateDirectory(state_dir).enter(k_forecast_directory).replace_file(file_name_for(cluster) + ".tsv", text);
}

// Further columns are left for later releases.
std::vector<ForecastSample> read_forecast_samples(const std::string& state_dir, const std::string& cluster) {
    const std::string text =
        read_file(fmt::format("{}/{}/{}.tsv", state_dir, k_forecast_directory, file_name_for(cluster)),
                  k_largest_sample_file)
            .value_or("");
    std::vector<ForecastSample> samples;
    for (const std::string_view line : split(text, "\n")) {
        const auto cells = split(line, "\t");
        bool is_whole = cells.size() >= 12;
        const auto number = [&](size_t place) {
            const auto value = is_whole ? parse_number<uint32_t>(trim(cells[place])) : std::nullopt;
            is_whole = value.has_value();
            return value.value_or(0);
        };
        ForecastSample sample{
            number(0),
            number(1),
            is_whole ? std::string(cells[2]) : "",
            {number(3), number(4), number(5)},
            is_whole && !cells[6].empty() ? std::optional<Seconds>(number(6)) : std::nullopt,
            {number(7), number(8), number(9)},
            number(10),
            number(11) != 0};
        if (is_whole) {
            samples.push_back(std::move(sample));
        }
    }
    return samples;
}

}  // namespace gpu_report
