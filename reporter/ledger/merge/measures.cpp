#include "reporter/ledger/merge/measures.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/merge/record_order.h"
#include "reporter/model/coverage.h"
#include "reporter/util/time_text.h"

namespace gpu_report {
namespace {

// The times that have figures, by cluster, node and index.
using Covered = std::map<std::tuple<std::string_view, std::string_view, int>, std::vector<Window>>;

// The share of the GPU that the holding has. Where its indices are unknown, any of them may be its own.
double share_of(const Holding& holding, int index) {
    const auto gpu = std::ranges::find(holding.devices, index, &HeldGpu::index);
    if (gpu != holding.devices.end()) {
        return gpu->share.value_or(0);
    }
    return holding.devices.empty() ? std::min(holding.gpus, 1.0) : 0;
}

// The parts of `whole` that are not yet among `covered`, to which they are added.
std::vector<Window> take_uncovered(Window whole, std::vector<Window>& covered) {
    std::vector<Window> parts = uncovered(whole, covered);
    covered.insert(covered.end(), parts.begin(), parts.end());
    return parts;
}

// Gives `use` each holding that the record is of, with the time that they have in common.
void for_each_overlap(const Record& record, Window part, std::vector<Run>& runs,
                      const std::function<bool(Holding&, Window)>& use) {
    for (Run& run : runs) {
        if (run.job.cluster != record.job.cluster ||
            compare_owners(run.job, record.job) == Owners::different) {
            continue;
        }
        for (Holding& holding : run.holdings) {
            const Window common{std::max(part.from, holding.start), holding.ending == Ending::unlimited
                                                                        ? part.to
                                                                        : std::min(part.to, holding.end)};
            if (holding.node == record.node && common.length() > 0 && use(holding, common)) {
                part.from = common.to;
            }
        }
    }
}

// The first release judged a job with a share by the whole card, and wrote nothing of the card's own time.
bool is_misjudged(const MeasuredGpu& gpu, double share) {
    return share < 1 && !gpu.figures[k_card_time];
}

// With each total for one second of the share that is held.
FigureValues figures_of(const Record& record, const MeasuredGpu& gpu, double share) {
    FigureValues figures = gpu.figures;
    for (size_t i = 0; i < figures.size(); ++i) {
        if (auto& value = figures[i]; value && k_figures[i].kind == Figure::Kind::total) {
            const bool is_shared_out = i == k_card_time || i == k_card_busy_time;
            *value /= static_cast<double>(gpu.measured) * (is_shared_out ? share : 1);
        }
    }
    if (is_misjudged(gpu, share)) {
        figures[k_utilisation] = figures[k_idle_time] = std::nullopt;
        figures[k_peak_memory] =
            record.source == RecordSource::sampler ? figures[k_peak_memory] : std::nullopt;
    }
    return figures;
}

// An idle time can reach back into earlier records, but not into readings that may be another card's.
Time idle_since(const Record& record, const MeasuredGpu& gpu, const std::vector<const Record*>& guessed) {
    Time since = record.time - gpu.idle_for;
    for (const Record* other : guessed) {
        const auto same = std::ranges::find(other->measured, gpu.index, &MeasuredGpu::index);
        if (other->node == record.node && other->time <= record.start && same != other->measured.end() &&
            same->by_position) {
            since = std::max(since, other->time);
        }
    }
    return since;
}

void attach(const Record& record, const MeasuredGpu& gpu, Window part, Time since, std::vector<Run>& runs) {
    const double coverage =
        static_cast<double>(gpu.measured) / static_cast<double>(record.time - record.start.value());
    for_each_overlap(record, part, runs, [&](Holding& holding, Window common) {
        const double share = share_of(holding, gpu.index);
        if (share > 0) {
            const bool ends_idle = since < common.to && !is_misjudged(gpu, share);
            holding.measures.push_back({gpu.index, common.from, common.to, share * coverage,
                                        figures_of(record, gpu, share),
                                        ends_idle ? std::optional(since) : std::nullopt, gpu.stall,
                                        gpu.curves, record.start.value(), record.trace.gpu_step});
        }
        return share > 0;
    });
}

bool is_of_kind(const MeasuredGpu& gpu, bool with_utilisation) {
    return gpu.measured > 0 && gpu.figures[k_utilisation].has_value() == with_utilisation;
}

// Nothing if it has none.
std::optional<MeasuredGpu> activity_of(const MeasuredGpu& gpu) {
    MeasuredGpu activity{gpu.index, gpu.measured, {}};
    for (const size_t figure : k_activities) {
        activity.figures.at(figure) = gpu.figures.at(figure);
    }
    for (size_t i = 0; i < k_curves.size(); ++i) {
        activity.curves.at(i) = activity.figures.at(k_curves.at(i)) ? gpu.curves.at(i) : "";
    }
    return activity.figures == FigureValues{} ? std::nullopt : std::optional(activity);
}

// A sampler's record of an A100 has no activity, and the sidecar's of the same time has that alone. Its
// record with a utilisation is of the moments in which it missed the sampler, so that one comes last.
void attach_missing_activity(const std::vector<const Record*>& sorted, bool with_utilisation,
                             Covered& covered, std::vector<Run>& runs) {
    for (const Record* record : sorted) {
        for (const MeasuredGpu& gpu : record->measured) {
            if (const auto activity = is_of_kind(gpu, with_utilisation) ? activity_of(gpu) : std::nullopt) {
                for (const Window part :
                     take_uncovered({record->start.value(), record->time},
                                    covered[{record->job.cluster, record->node, gpu.index}])) {
                    attach(*record, *activity, part, record->time, runs);
                }
            }
        }
    }
}

bool has_guesses(const Record& record) {
    return std::ranges::any_of(record.measured, &MeasuredGpu::by_position);
}

void attach_trace(const Record& record, Window part, std::vector<Run>& runs) {
    for_each_overlap(record, part, runs, [&](Holding& holding, Window common) {
        const auto spoils_it = [&](const MeasuredGpu& gpu) {
            const double share = share_of(holding, gpu.index);
            return share > 0 && is_misjudged(gpu, share);
        };
        if (std::ranges::any_of(record.measured, spoils_it)) {
            return true;
        }
        Time start = record.start.value();
        for (const char letter : record.trace.letters) {
            const std::optional<double> percent = UseTrace::percent_of(letter);
            const UseStep step{std::max(start, common.from), std::min(start += record.trace.step, common.to),
                               static_cast<double>(record.measured.size()), percent.value_or(0)};
            if (step.start < step.end && percent) {
                holding.use.push_back(step);
            }
        }
        return true;
    });
}

void attach_host(const Record& record, const HostUse& read, std::vector<Run>& runs) {
    for_each_overlap(record, {record.start.value(), record.time}, runs, [&](Holding& holding, Window common) {
        const HostUse known = holding.host.value_or(HostUse{});
        if (read.time >= common.from && read.time <= common.to + k_clock_tolerance) {
            holding.host = read.time >= known.time ? read : known;
            holding.host->peak_memory_mib = std::max(read.peak_memory_mib, known.peak_memory_mib);
        }
        return false;
    });
}

}  // namespace

void attach_measures(const std::vector<Record>& records, std::vector<Run>& runs) {
    std::vector<const Record*> sorted;
    std::vector<const Record*> guessed;
    for (const Record& record : records) {
        if (record.kind == RecordKind::measure) {
            sorted.push_back(&record);
        }
        if (has_guesses(record)) {
            guessed.push_back(&record);
        }
    }
    // A record repeats the earlier ones with its start, so the longest goes first and leaves them nothing.
    sort_records(sorted, [](const Record* record) {
        return std::tuple(record->source != RecordSource::sampler, record->start.value_or(0), -record->time,
                          std::string_view(record->node));
    });
    // The sampler may know a GPU's memory alone. An exporter's record of it then comes first.
    constexpr int k_trace = -1;
    Covered covered;
    Covered with_activity;
    for (const bool with_utilisation : {true, false}) {
        for (const Record* record : sorted) {
            const auto new_parts = [&](int index) {
                return take_uncovered({record->start.value(), record->time},
                                      covered[{record->job.cluster, record->node, index}]);
            };
            for (const MeasuredGpu& gpu : record->measured) {
                if (!gpu.by_position && is_of_kind(gpu, with_utilisation)) {
                    std::ranges::for_each(new_parts(gpu.index), [&](Window part) {
                        attach(*record, gpu, part, idle_since(*record, gpu, guessed), runs);
                        if (activity_of(gpu)) {
                            with_activity[{record->job.cluster, record->node, gpu.index}].push_back(part);
                        }
                    });
                }
            }
            if (with_utilisation && !record->trace.letters.empty() && !has_guesses(*record)) {
                std::ranges::for_each(new_parts(k_trace),
                                      [&](Window part) { attach_trace(*record, part, runs); });
            }
        }
    }
    for (const bool with_utilisation : {false, true}) {
        attach_missing_activity(sorted, with_utilisation, with_activity, runs);
    }
    for (const Record* record : sorted) {
        if (const std::optional<HostUse>& host = record->host) {
            attach_host(*record, *host, runs);
        }
    }
}

}  // namespace gpu_report
