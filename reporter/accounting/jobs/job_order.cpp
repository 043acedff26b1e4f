#include "reporter/accounting/jobs/job_order.h"

#include <algorithm>
#include <variant>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using SortValue = std::optional<std::variant<double, std::string_view>>;

template <typename Number>
SortValue figure(std::optional<Number> number) {
    return number ? SortValue(static_cast<double>(*number)) : std::nullopt;
}

struct SortKey {
    std::string_view name;
    bool largest_first;
    SortValue (*value_of)(const RunUsage& entry);
};

constexpr auto k_sort_keys = std::to_array<SortKey>({
    {"gpu-hours", true, [](const RunUsage& entry) { return SortValue(entry.usage.gpu_seconds); }},
    {"cpu-hours", true, [](const RunUsage& entry) { return figure(entry.usage.cpu_seconds); }},
    {"gpus", true, [](const RunUsage& entry) { return SortValue(most_gpus(entry.run)); }},
    {"time", true,
     [](const RunUsage& entry) {
         const Run& run = entry.run;
         const Time end = OpenRunLimits{current_time()}.end_of(run.ending, run.start.value_or(0), run.end);
         return figure(run.start ? std::optional(end - *run.start) : std::nullopt);
     }},
    {"wait", true, [](const RunUsage& entry) { return figure(entry.run.wait()); }},
    {"cost", true, [](const RunUsage& entry) { return figure(entry.usage.cost); }},
    {"idle", true, [](const RunUsage& entry) { return figure(entry.usage.idle_hours()); }},
    {"start", false, [](const RunUsage& entry) { return figure(entry.run.start); }},
    {"end", false,
     [](const RunUsage& entry) {
         return figure(is_open(entry.run.ending) ? std::nullopt : std::optional(entry.run.end));
     }},
    {"job", false, [](const RunUsage& entry) { return figure(std::optional(entry.run.job.id)); }},
    {"user", false, [](const RunUsage& entry) { return SortValue(entry.run.job.user); }},
    {"account", false, [](const RunUsage& entry) { return SortValue(entry.run.job.account); }},
    {"state", false, [](const RunUsage& entry) { return SortValue(entry.run.state); }},
    {"name", false, [](const RunUsage& entry) { return SortValue(entry.run.job.name); }},
});

}  // namespace

JobOrder JobOrder::parse(std::string_view text) {
    const bool has_sign = text.starts_with('-') || text.starts_with('+');
    std::string name = to_lower(text.substr(has_sign ? 1 : 0));
    std::ranges::replace(name, '_', '-');
    const auto* const key = std::ranges::find(k_sort_keys, name == "id" ? "job" : name, &SortKey::name);
    if (key == k_sort_keys.end()) {
        std::vector<std::string> choices;
        std::ranges::transform(k_sort_keys, std::back_inserter(choices),
                               [](const SortKey& one) { return std::string(one.name); });
        throw InputError(with_suggestion(
            sentence("cannot_sort_by"_msg(quote(text), listed(choices, choices.size()))), name, choices));
    }
    return {static_cast<size_t>(key - k_sort_keys.begin()),
            has_sign && text.starts_with('-') != key->largest_first};
}

void JobOrder::sort(std::vector<RunUsage>& runs) const {
    const SortKey& by = k_sort_keys.at(key);
    std::ranges::stable_sort(
        runs,
        [&](const SortValue& a, const SortValue& b) {
            return !a || !b ? a && !b : by.largest_first != is_reversed ? b < a : a < b;
        },
        by.value_of);
}

double most_gpus(const Run& run) {
    std::map<Time, double> by_phase;
    double most = 0;
    for (const Holding& holding : run.holdings) {
        most = std::max(most, by_phase[holding.start] += holding.gpus);
    }
    return most;
}

}  // namespace gpu_report
