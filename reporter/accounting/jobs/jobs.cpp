#include "reporter/accounting/jobs/jobs.h"

#include <algorithm>
#include <utility>

#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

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

}  // namespace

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
    const Window ever{0, k_max_time};
    RunReader reader(filter, ever, context);
    Tally total({}, ever, context, reader.dictionary(), Tally::costs);
    JobList list;
    for (auto& [id, runs] : by_id) {
        reader.add(runs, wants, [&](RunUsage& entry, const RowBatch&, std::span<const Slice> slices) {
            total.add(slices);
            list.runs.push_back(std::move(entry));
        });
    }
    list.total = total.take_total();
    std::ranges::stable_sort(list.runs, {}, start_of_run);
    std::ranges::move(reader.slicer().doubts().describe(context.open_runs.max_open_run),
                      std::back_inserter(warnings));
    reader.slicer().add_warnings(false, warnings);
    return list;
}

}  // namespace gpu_report
