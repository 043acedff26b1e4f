#include "reporter/accounting/jobs/jobs.h"

#include <algorithm>
#include <utility>

#include "reporter/accounting/totals/tally.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// Works out what single runs used.
class RunReader {
public:
    // `place` is the run's among those with its id.
    using Sink = std::function<void(RunUsage entry, uint32_t place, std::span<const Slice> slices)>;

    RunReader(const UsageFilter& filter, Window window, const UsageContext& context)
        : m_names(filter.job_names),
          m_window(window),
          m_context(context),
          m_pricer(context, m_dictionary),
          m_slicer(filter, window, context, m_dictionary) {}

    Tally new_tally() {
        return {{},
                m_window,
                m_context.zone,
                m_dictionary,
                m_context.prices.prices.empty() ? nullptr : &m_pricer,
                false};
    }

    void read(History& history, std::span<const JobId> ids, const Sink& sink) {
        history.read_runs(ids, [&](std::vector<Run>& runs) { add(runs, nullptr, sink); });
    }

    // The runs with one id.
    void add(std::vector<Run>& runs, const std::function<bool(const JobInfo&)>& wants, const Sink& sink) {
        bool job_is_counted = false;
        for (uint32_t place = 0; place < runs.size(); ++place) {
            Run& run = runs[place];
            job_is_counted = job_is_counted && run.continues_job;
            if ((wants && !wants(run.job)) || !is_job_name_selected(m_names, run.job.name)) {
                continue;
            }
            RowTable table;
            append_rows({run}, m_dictionary, table);
            if (std::exchange(job_is_counted, true)) {
                table.rows.front().flags &= static_cast<uint16_t>(~UsageRow::first_of_job);
            }
            if (const auto slices = m_slicer.slice(table.batch()); !slices.empty()) {
                Tally own = new_tally();
                own.add(slices);
                Usage usage = own.groups().front().usage;
                usage.add_co2(m_context.co2_kg_per_kwh);
                const bool has_lost_end = m_context.open_runs.has_lost_end(run.ending, run.end);
                run.state = has_lost_end ? "" : run.state;
                sink({std::move(run), usage, {}, has_lost_end}, place, slices);
            }
        }
    }

    const Slicer& slicer() const { return m_slicer; }

private:
    const std::vector<std::string>& m_names;
    Window m_window;
    const UsageContext& m_context;
    Dictionary m_dictionary;
    Pricer m_pricer;
    Slicer m_slicer;
};

Time start_of_run(const RunUsage& entry) {
    return entry.run.start.value_or(entry.run.end);
}

// With what Slurm knows, and the ledger does not yet.
void complete(Run& run, const Run& told) {
    if (told.ending != Ending::recorded || told.state == "COMPLETING" || told.state == "RESIZING") {
        return;
    }
    if (is_open(run.ending)) {
        run.ending = Ending::recorded;
        run.end = told.end;
        run.state.clear();
        for (Holding& holding : run.holdings) {
            holding.end = is_open(holding.ending) ? std::max(holding.start, told.end) : holding.end;
            holding.ending = Ending::recorded;
        }
    }
    run.state = run.state.empty() ? told.state : run.state;
    run.exit = truer_of(run.exit, told.exit);
    run.steps = told.steps ? told.steps : run.steps;
}

JobList collect_runs(const UsageFilter& filter, Window window, const UsageContext& context,
                     Warnings& warnings,
                     const std::function<void(RunReader&, const RunReader::Sink&)>& read) {
    RunReader reader(filter, window, context);
    Tally total = reader.new_tally();
    JobList list;
    read(reader, [&](RunUsage entry, uint32_t, std::span<const Slice> slices) {
        total.add(slices);
        list.runs.push_back(std::move(entry));
    });
    list.total = total.groups(0).front().usage;
    list.total.add_co2(context.co2_kg_per_kwh);
    std::ranges::stable_sort(list.runs, {}, start_of_run);
    std::ranges::move(reader.slicer().doubts().describe(context.open_runs.max_open_run),
                      std::back_inserter(warnings));
    reader.slicer().add_warnings(false, warnings);
    return list;
}

}  // namespace

JobList list_runs(History& history, const std::vector<JobId>& ids, const UsageFilter& filter, Window window,
                  const UsageContext& context, Warnings& warnings) {
    context.check_size(ids.size(), ItemKind::job);
    return collect_runs(
        filter, window, context, warnings,
        [&](RunReader& reader, const RunReader::Sink& sink) { reader.read(history, ids, sink); });
}

// The first pass finds only the order, and the second reads the jobs again in it.
void stream_runs(History& history, const std::vector<JobId>& ids, const UsageFilter& filter, Window window,
                 const UsageContext& context, const std::function<void(const std::vector<RunUsage>&)>& sink) {
    constexpr size_t k_runs_a_part = 4096;
    using Key = std::tuple<Time, JobId, uint32_t>;
    context.check_size(ids.size(), ItemKind::job);
    RunReader reader(filter, window, context);
    std::vector<Key> order;
    order.reserve(ids.size());
    reader.read(history, ids, [&](const RunUsage& entry, uint32_t place, std::span<const Slice>) {
        order.emplace_back(start_of_run(entry), entry.run.job.id, place);
    });
    std::ranges::sort(order);
    for (std::span<const Key> rest = order; !rest.empty();) {
        const auto part = rest.first(std::min(rest.size(), k_runs_a_part));
        rest = rest.subspan(part.size());
        std::vector<JobId> some;
        std::ranges::transform(part, std::back_inserter(some),
                               [](const Key& key) { return std::get<1>(key); });
        std::vector<RunUsage> runs(part.size());
        reader.read(history, distinct(std::move(some)),
                    [&](RunUsage entry, uint32_t place, std::span<const Slice>) {
                        const Key key(start_of_run(entry), entry.run.job.id, place);
                        if (const auto found = std::ranges::lower_bound(part, key);
                            found != part.end() && *found == key) {
                            runs[static_cast<size_t>(found - part.begin())] = std::move(entry);
                        }
                    });
        sink(runs);
    }
}

bool is_meant(const JobInfo& asked, const JobInfo& job) {
    if (asked.array || asked.het) {
        return asked.array ? asked.array == job.array : asked.het == job.het;
    }
    return job.id == asked.id || (job.array && job.array->parent == asked.id) ||
           (job.het && job.het->parent == asked.id);
}

JobList find_jobs(History* history, const std::vector<JobInfo>& jobs, std::vector<Run> live_runs,
                  const UsageFilter& filter, const UsageContext& context, Warnings& warnings) {
    std::map<JobId, std::vector<Run>> by_id;
    if (history != nullptr) {
        std::vector<JobId> ids;
        for (const JobInfo& asked : jobs) {
            ids.push_back(asked.id);
            std::ranges::copy(history->members_of(asked.het ? asked.het->parent : asked.id),
                              std::back_inserter(ids));
        }
        context.check_size(ids.size(), ItemKind::job);
        history->read_runs(distinct(std::move(ids)), [&](std::vector<Run>& runs) {
            if (!runs.empty()) {
                const JobId id = runs.front().job.id;
                by_id[id] = std::move(runs);
            }
        });
    }
    for (Run& run : live_runs) {
        std::vector<Run>& known = by_id[run.job.id];
        const auto is_same_job = [&](const Run& other) { return other.job.cluster == run.job.cluster; };
        const auto twin = std::ranges::find_if(
            known, [&](const Run& other) { return is_same_job(other) && other.start == run.start; });
        if (twin != known.end()) {
            complete(*twin, run);
            continue;
        }
        // A requeue sets the submit time anew, so the job's earlier runs began before it.
        if (std::ranges::none_of(known, [&](const Run& other) {
                return is_same_job(other) && other.start.value_or(other.end) >= run.submit;
            })) {
            run.continues_job =
                !known.empty() && is_same_job(known.back()) && known.back().job.user == run.job.user;
            known.push_back(std::move(run));
        }
    }
    const auto wants = [&](const JobInfo& job) {
        return std::ranges::any_of(jobs, [&](const JobInfo& asked) { return is_meant(asked, job); });
    };
    return collect_runs(filter, {0, k_max_time}, context, warnings,
                        [&](RunReader& reader, const RunReader::Sink& sink) {
                            for (auto& [id, runs] : by_id) {
                                reader.add(runs, wants, sink);
                            }
                        });
}

}  // namespace gpu_report
