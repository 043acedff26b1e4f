#include "reporter/slurm/sacct_steps.h"

#include <cmath>

#include "reporter/util/time_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr double k_most = 1e12;

// "1-02:03:04" or "03:04.567"
std::optional<double> parse_cpu_time(std::string_view text) {
    const size_t point = std::min(text.find('.'), text.size());
    const auto whole = text.find(':') < point ? parse_slurm_duration(text.substr(0, point)) : std::nullopt;
    const auto fraction = point < text.size() ? parse_number<double>(text.substr(point)) : 0;
    return whole && fraction >= 0 && fraction < 1 && static_cast<double>(*whole) < k_most
               ? std::optional(static_cast<double>(*whole) + fraction.value())
               : std::nullopt;
}

// With no unit, it is in bytes.
std::optional<double> parse_mib(std::string_view text) {
    const size_t unit = text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(text.back());
    const bool has_unit = unit != std::string_view::npos;
    const auto number = parse_number<double>(text.substr(0, text.size() - (has_unit ? 1 : 0)));
    const double mib = std::ldexp(number.value_or(-1), 10 * (has_unit ? static_cast<int>(unit) - 1 : -2));
    return mib >= 0 && mib < k_most ? std::optional(mib) : std::nullopt;
}

std::optional<double> whole(std::optional<double> value) {
    return value >= 0 && value < k_most ? std::optional(std::round(value.value())) : std::nullopt;
}

}  // namespace

StepUse read_step_use(const SacctRow& row) {
    StepUse use{parse_cpu_time(row.text(SacctColumn::total_cpu))};
    use.ran_out_of_memory = row.text(SacctColumn::state).starts_with("OUT_OF_ME");
    std::optional<double> mib;
    for (const std::string_view entry : split_list(row.text(SacctColumn::usage))) {
        const std::string_view value = entry.substr(entry.find('=') + 1);
        if (entry.starts_with("mem=")) {
            mib = parse_mib(value);
        } else if (entry.starts_with("gres/gpumem=")) {
            use.peak_gpu_memory_mib = whole(parse_mib(value));
        } else if (entry.starts_with("gres/gpuutil=")) {
            use.peak_gpu_utilisation = whole(parse_number<double>(value));
        }
    }
    if (const auto largest = mib ? std::nullopt : parse_mib(row.text(SacctColumn::max_rss))) {
        mib = *largest * parse_number<double>(row.text(SacctColumn::tasks)).value_or(1);
    }
    // Slurm has 0 for a step that ended before it was first looked at.
    use.peak_memory_mib = mib > 0 ? whole(std::max(mib.value(), 1.0)) : std::nullopt;
    return use;
}

std::optional<StepUse> use_of_run(StepUse of_job, const std::optional<StepUse>& of_steps) {
    of_job.ran_out_of_memory = false;
    of_job.include(of_steps.value_or(StepUse{}));
    // With no JobAcctGatherType, or with --allocations, Slurm prints 0.
    if (const double seconds = of_job.cpu_seconds.value_or(0); seconds > 0 || of_job.peak_memory_mib) {
        const double steps = seconds < 100 ? 1000 : 1;
        of_job.cpu_seconds =
            of_job.cpu_seconds ? std::optional(std::round(seconds * steps) / steps) : std::nullopt;
    } else {
        of_job.cpu_seconds.reset();
    }
    // It has 0 too for GPUs that it cannot read.
    if (of_job.peak_gpu_memory_mib.value_or(0) == 0 && of_job.peak_gpu_utilisation.value_or(0) == 0) {
        of_job.peak_gpu_memory_mib = of_job.peak_gpu_utilisation = std::nullopt;
    }
    return of_steps || of_job != StepUse{} ? std::optional(of_job) : std::nullopt;
}

}  // namespace gpu_report
