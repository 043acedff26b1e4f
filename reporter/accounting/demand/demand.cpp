#include "reporter/accounting/demand/demand.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "reporter/accounting/totals/slice.h"
#include "reporter/model/names.h"
#include "reporter/util/parallel.h"
#include "reporter/util/radix_sort.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Sums of fractions of GPUs leave this.
constexpr double k_dust = 1e-6;

struct Change {
    enum Kind : uint8_t { held, queued, installed, unknown, unread };
    uint32_t time;
    Kind kind;
    double amount;
};

using Levels = std::array<double, Change::unread + 1>;

// All that is known of one type on one cluster.
struct Timeline {
    std::vector<Change> changes;
    std::vector<DemandSample> samples;
    std::vector<Demand> steps;
    std::vector<std::pair<Window, uint8_t>> doubts;  // of jobs, as in Certainty
    Time waits_known_from = 0;  // before it, jobs may have waited of which the ledger does not tell

    void add(Change::Kind kind, Window during, double amount, Window window) {
        during = clipped(during, window);
        if (during.length() > 0 && amount > 0) {
            changes.push_back({static_cast<uint32_t>(during.from), kind, amount});
            changes.push_back({static_cast<uint32_t>(during.to), kind, -amount});
        }
    }
};

void add_stretch(const Levels& levels, const DemandSample* sample, Window time, bool lacks_waits,
                 Demand& step) {
    const auto seconds = static_cast<double>(time.length());
    const double held = std::max(levels[Change::held], 0.0);
    // The ledger has only the jobs that came to start, and a sample misses those that waited between two.
    const double queued = std::max(levels[Change::queued] > k_dust ? levels[Change::queued] : 0,
                                   sample != nullptr ? static_cast<double>(sample->queued) : 0);
    DemandSums sums{time, seconds, held * seconds, queued * seconds, queued};
    step.recorded.add(sums);
    const double installed = levels[Change::installed];
    if (installed < k_dust) {
        return;
    }
    const double out_of_service = sample != nullptr ? static_cast<double>(sample->out_of_service) : 0;
    const double free = std::max(installed - held - out_of_service, 0.0);
    sums.installed = installed * seconds;
    sums.out_of_service = out_of_service * seconds;
    sums.full_seconds = free < k_dust && held > k_dust ? seconds : 0;
    sums.full_is_unknown = sample == nullptr && free >= k_dust && held > k_dust;
    sums.idle_is_unknown = sample == nullptr && free >= k_dust && (queued > 0 || lacks_waits);
    const auto explained =
        sample != nullptr
            ? static_cast<double>(std::accumulate(sample->idle.begin(), sample->idle.end(), int64_t{0}))
            : 0;
    for (size_t cause = 0; explained > 0 && cause < k_idle_causes.size(); ++cause) {
        sums.idle.at(cause) =
            std::min(free, explained) * static_cast<double>(sample->idle.at(cause)) / explained * seconds;
    }
    sums.idle_for_unknown_cause = queued > 0 ? std::max(free - explained, 0.0) * seconds : 0;
    step.listed.add(sums);
    if (sample != nullptr) {
        step.noted.add(sums);
    }
}

[[gnu::flatten]] std::vector<Demand> steps_of(Timeline& timeline, const std::vector<uint32_t>& cuts) {
    radix_sort(timeline.changes, [](const Change& change) { return change.time; });
    std::vector<Demand> steps;
    Levels levels{};
    auto change = timeline.changes.begin();
    auto next_sample = timeline.samples.begin();
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
        Demand step;
        const Time end = cuts[i + 1];
        for (Time time = cuts[i]; time < end;) {
            for (; change != timeline.changes.end() && change->time <= time; ++change) {
                levels.at(change->kind) += change->amount;
            }
            while (next_sample != timeline.samples.end() && next_sample->time <= time) {
                ++next_sample;
            }
            const DemandSample* sample =
                next_sample == timeline.samples.begin() ? nullptr : &*(next_sample - 1);
            sample = sample != nullptr && time < sample->time + k_sample_lifetime ? sample : nullptr;
            const Time until =
                std::min({end, change != timeline.changes.end() ? Time{change->time} : k_max_time,
                          next_sample != timeline.samples.end() ? next_sample->time : k_max_time,
                          sample != nullptr ? sample->time + k_sample_lifetime : k_max_time});
            if (levels[Change::unknown] < 1) {
                add_stretch(levels, sample, {time, until},
                            time < timeline.waits_known_from || levels[Change::unread] >= 1, step);
            }
            time = until;
        }
        if (step.recorded.seconds > 0) {
            steps.push_back(step);
        }
    }
    return steps;
}

std::vector<uint32_t> cuts_for(const DemandRequest& request, Window window, const TimeZone& zone) {
    std::vector<uint32_t> cuts = cuts_in(window, {request.unit.value_or(UsageKey::day)}, zone);
    for (Time hour = start_of(CalendarUnit::day, window.from, zone); !request.unit && hour < window.to;
         hour += k_hour) {
        cuts.push_back(static_cast<uint32_t>(std::max(hour, window.from)));
    }
    return distinct(std::move(cuts));
}

class DemandFinder {
public:
    DemandFinder(const DemandRequest& request, const UsageContext& context)
        : m_request(request),
          m_context(context),
          m_nodes(request.filter.nodes),
          m_window{request.window.from, std::min(request.window.to, context.open_runs.now)} {}

    // A job that started after the window may have waited within it.
    void add_jobs(History& history) {
        history.scan(
            {.window = {m_window.from, k_max_time}, .measures = MeasureRows::none},
            [&](const RowBatch& rows) {
                const Dictionary& dictionary = history.dictionary();
                m_by_labels.resize(dictionary.labels().size());
                const bool is_of_all_nodes = m_request.filter.nodes.empty();
                for (const UsageRow& row : rows) {
                    if (!row.has(UsageRow::of_gpu_job) || row.has(UsageRow::measure) || row.gpus <= 0) {
                        continue;
                    }
                    std::optional<Timeline*>& timeline = m_by_labels[row.labels];
                    if (const Labels& labels = dictionary.labels()[row.labels]; !timeline) {
                        timeline =
                            is_selected(m_request.filter.partitions, dictionary.name(labels.partition))
                                ? timeline_of(dictionary.name(labels.cluster), dictionary.name(labels.type))
                                : nullptr;
                    }
                    if (*timeline != nullptr &&
                        (is_of_all_nodes || m_nodes.selects(dictionary.name(row.node)))) {
                        add_row(row, rows.columns.value(k_wait_column, row), **timeline);
                    }
                }
            });
    }

    // The ledger does not know which nodes a partition had, and samples are of a whole cluster.
    void add_site() {
        if (!m_request.filter.partitions.empty()) {
            return;
        }
        for (const Site::Installed& installed : m_context.site().installed()) {
            const auto is_selected_node = [&](const std::string& node) { return m_nodes.selects(node); };
            if (Timeline* timeline = std::ranges::all_of(hosts_in(installed.node), is_selected_node)
                                         ? timeline_of(installed.cluster, installed.gpus.type)
                                         : nullptr) {
                timeline->add(Change::installed, installed.during, installed.gpus.count, m_window);
                m_first = std::min(m_first, installed.during.from);
            }
        }
        if (m_request.is_of_a_part()) {
            return;
        }
        std::vector<std::string> clusters;
        std::ranges::transform(m_timelines, std::back_inserter(clusters),
                               [](const auto& entry) { return entry.first.first; });
        for (const std::string& cluster : distinct(std::move(clusters))) {
            for (DemandSample& sample : m_context.demand_samples(cluster, m_window)) {
                if (Timeline* timeline = timeline_of(cluster, sample.type)) {
                    timeline->samples.push_back(std::move(sample));
                }
            }
        }
    }

    DemandReport finish(const History& history, Warnings& warnings) {
        DemandReport report{{}, history.coverage(m_window, m_request.filter.clusters, m_context.open_runs)};
        Coverage& coverage = report.coverage;
        coverage.jobs = m_doubts;
        add_warnings(coverage, m_context.zone, warnings);
        const Window known{
            std::max(m_window.from, std::min(m_first, history.first_start().value_or(k_max_time))),
            m_window.to};
        if (known.length() <= 0) {
            return report;
        }
        const std::vector<uint32_t> cuts = cuts_for(m_request, known, m_context.zone);
        m_context.check_size(cuts.size() * m_timelines.size(), ItemKind::row);
        std::erase_if(m_timelines, [](const auto& entry) { return entry.second.changes.empty(); });
        std::vector<Timeline*> timelines;
        for (auto& [key, timeline] : m_timelines) {
            timelines.push_back(&timeline);
            for (const Gap& gap : history.gaps()) {
                timeline.add(gap.is_blank() ? Change::unknown : Change::unread, gap.during,
                             gap.concerns(key.first) ? 1 : 0, known);
            }
            if (m_request.is_of_a_part()) {
                timeline.waits_known_from = k_max_time;
            }
        }
        std::ranges::sort(timelines, std::greater{}, [](const Timeline* one) { return one->changes.size(); });
        for_each_in_parallel(timelines.size(), k_lanes,
                             [&](size_t i) { timelines[i]->steps = steps_of(*timelines[i], cuts); });
        for (auto& [key, timeline] : m_timelines) {
            TypeDemand type{key.first, key.second, {}, std::move(timeline.steps)};
            for (Demand& step : type.steps) {
                step.certainty.gaps = coverage.gaps_in(step.shown().span, key.first);
                for (const auto& [time, doubts] : timeline.doubts) {
                    step.certainty.doubts |=
                        clipped(time, step.shown().span).length() > 0 ? doubts : uint8_t{0};
                }
                step.lacks_waits = step.recorded.span.from < timeline.waits_known_from;
                type.total.add(step);
            }
            type.total.certainty.gaps = coverage.gaps_in(m_window, key.first);
            if (!type.steps.empty()) {
                report.types.push_back(std::move(type));
            }
        }
        if (m_unknown_waits > 0) {
            warnings.push_back("with_no_submit_time"_msg(m_unknown_waits, "gpus_queued_lower_bound"_msg));
        }
        return report;
    }

private:
    Timeline* timeline_of(const std::string& cluster, const std::string& type) {
        const UsageFilter& filter = m_request.filter;
        return is_selected(filter.clusters, cluster) && is_selected(filter.types, type_name(type))
                   ? &m_timelines[{cluster, type}]
                   : nullptr;
    }

    void add_row(const UsageRow& row, std::optional<double> wait, Timeline& timeline) {
        const Time eligible = row.start - static_cast<Seconds>(wait.value_or(0));
        const Window held{row.start, m_context.open_runs.end_of(row.ending(), row.start, row.end)};
        timeline.add(Change::held, held, row.gpus, m_window);
        if (const auto doubt = doubt_about_end(row, m_context.open_runs);
            doubt && m_window.overlaps(held.from, held.to)) {
            timeline.doubts.emplace_back(held, Certainty::bit(*doubt));
            m_doubts.of(*doubt).add({std::exchange(m_last_doubted, row.job) == row.job ? 0 : 1, row.job});
        }
        timeline.add(Change::queued, {eligible, row.start}, row.gpus, m_window);
        if (!wait && row.has(UsageRow::first_of_job) && m_window.overlaps(row.start, row.start)) {
            ++m_unknown_waits;
            timeline.waits_known_from = std::max<Time>(timeline.waits_known_from, row.start);
        }
    }

    const DemandRequest& m_request;
    const UsageContext& m_context;
    NameSet m_nodes;
    Window m_window;  // up to now
    Time m_first = k_max_time;
    std::map<std::pair<std::string, std::string>, Timeline> m_timelines;
    std::vector<std::optional<Timeline*>> m_by_labels;
    int64_t m_unknown_waits = 0;
    JobDoubts m_doubts;
    JobId m_last_doubted = 0;
};

}  // namespace

void DemandSums::add(const DemandSums& other) {
    for (const auto sum :
         {&DemandSums::seconds, &DemandSums::held, &DemandSums::queued, &DemandSums::installed,
          &DemandSums::out_of_service, &DemandSums::full_seconds, &DemandSums::idle_for_unknown_cause}) {
        this->*sum += other.*sum;
    }
    std::ranges::transform(idle, other.idle, idle.begin(), std::plus());
    most_queued = std::max(most_queued, other.most_queued);
    span = {std::min(span.from, other.span.from), std::max(span.to, other.span.to)};
    full_is_unknown = full_is_unknown || other.full_is_unknown;
    idle_is_unknown = idle_is_unknown || other.idle_is_unknown;
}

double DemandSums::all_idle() const {
    return std::accumulate(idle.begin(), idle.end(), idle_for_unknown_cause);
}

void Demand::add(const Demand& other) {
    recorded.add(other.recorded);
    listed.add(other.listed);
    noted.add(other.noted);
    certainty.doubts |= other.certainty.doubts;
    lacks_waits = lacks_waits || other.lacks_waits;
}

DemandReport find_demand(History& history, const DemandRequest& request, const UsageContext& context,
                         Warnings& warnings) {
    DemandFinder finder(request, context);
    finder.add_jobs(history);
    finder.add_site();
    return finder.finish(history, warnings);
}

}  // namespace gpu_report
