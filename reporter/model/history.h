#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "reporter/model/coverage.h"
#include "reporter/model/site.h"
#include "reporter/model/usage_row.h"
#include "reporter/util/parallel.h"
#include "spank/base/text.h"

namespace gpu_report {

// What a caller needs of the measures. The fewer, the less there is to read.
enum class MeasureRows : uint8_t {
    of_each_gpu,
    joined,  // those of one holding may come as one row
    none,
};

enum class RunSize : uint8_t { gpu_seconds, cpu_seconds, wait, count };

// Lets a source skip rows that cannot matter. It may still give others.
struct RowSelection {
    Window window{0, k_max_time};
    std::function<bool(const std::string& user)> wants_user = {};  // all if empty
    bool cpu_jobs_too = false;
    bool open_only = false;
    // Set by a caller that only adds rows up, between each two of these ascending times. Jobs that all lie
    // between the same two may then come as summed rows.
    std::vector<Time> sums_between = {};
    MeasureRows measures = MeasureRows::of_each_gpu;
    // Set by a caller that wants, of all these rows, only so many runs that are the largest in the window.
    std::optional<std::pair<size_t, RunSize>> largest_runs = {};

    // For the shortest scan, after which the dictionary and the first start are known.
    static RowSelection nothing() { return {{0, 0}, nullptr}; }
};

// Gets whole jobs.
using RowSink = std::function<void(const RowBatch&)>;

// Each thread of a long scan gives its batches with its own number, which is below k_lanes.
using LaneSink = std::function<void(size_t lane, const RowBatch&)>;

using RunSink = std::function<void(std::vector<Run>& runs_with_one_id)>;

// What has run, as reports see it.
class History {
public:
    History() = default;
    History(const History&) = delete;
    History& operator=(const History&) = delete;
    virtual ~History() = default;

    // The dictionary can grow during a scan, but always covers the rows given so far.
    virtual void scan(const RowSelection& selection, const RowSink& sink) = 0;
    virtual const Dictionary& dictionary() const = 0;

    // The dictionary stays as it is while several lanes run.
    virtual void scan_in_lanes(const RowSelection& selection, const LaneSink& sink) {
        scan(selection, [&](const RowBatch& rows) { sink(0, rows); });
    }
    // Copies of `blank` add() the rows, and the first then take()s the sums of the others.
    template <typename Sums>
    Sums add_up(const RowSelection& selection, const Sums& blank) {
        // Apart, or the processors would fight over a line of their caches.
        struct alignas(128) Lane : std::optional<Sums> {};
        std::array<Lane, k_lanes> lanes;
        lanes.front().emplace(blank);
        scan_in_lanes(selection, [&](size_t number, const RowBatch& rows) {
            Lane& lane = lanes.at(number);
            (lane ? *lane : lane.emplace(blank)).add(rows);
        });
        for (Lane& lane : std::span(lanes).subspan(1)) {
            if (lane) {
                lanes.front().value().take(std::move(*lane));
            }
        }
        return std::move(lanes.front().value());
    }

    // The start of the earliest run. Known after a scan.
    virtual std::optional<Time> first_start() const = 0;

    // Of all time. Each cluster has one from 0 to when its recording began, even if that is no time at all.
    virtual std::vector<Gap> gaps() const = 0;
    Coverage coverage(Window window, const std::vector<std::string>& clusters,
                      const OpenRunLimits& open_runs) const {
        return Coverage::of(window, gaps(), clusters, open_runs);
    }

    // The ids must ascend. Ask for many at once, because each call goes to the shared directory. Threads may
    // call this and site() together.
    virtual void read_runs(std::span<const JobId> ids, const RunSink& sink) = 0;
    // The same, for a caller that needs of each GPU only its index and its share.
    virtual void read_runs_in_brief(std::span<const JobId> ids, const RunSink& sink) { read_runs(ids, sink); }

    // Takes a copy of all that read_runs() needs for these ascending ids. Reading some of them is then quick
    // in any portions, and nothing that happens to the shared directory can make it fail.
    virtual void hold_runs(std::span<const JobId> /*ids*/) {}

    // Takes out of `ids`, which ran in the window, some that have no wanted name. That spares reading them.
    virtual void narrow_by_name(std::vector<JobId>& /*ids*/, Window /*window*/,
                                const std::function<bool(const std::string&)>& /*is_wanted*/) {}

    // It is read on first use.
    virtual const Site& site() = 0;

    // The raw ids of an array's tasks or a heterogeneous job's parts.
    virtual std::vector<JobId> members_of(JobId parent) = 0;

    // The nodes on which jobs have held the GPU with this UUID.
    virtual std::vector<std::string> nodes_with(const std::string& uuid) = 0;
};

// In ascending order, each once.
template <typename Item>
std::vector<Item> distinct(std::vector<Item> items) {
    std::sort(items.begin(), items.end());
    items.erase(std::unique(items.begin(), items.end()), items.end());
    return items;
}

}  // namespace gpu_report
