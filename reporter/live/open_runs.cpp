#include "reporter/live/open_runs.h"

#include <algorithm>
#include <bit>

#include "reporter/ledger/store/forecast_files.h"
#include "reporter/ledger/store/ledger.h"

namespace gpu_report {
namespace {

constexpr Seconds k_card_memory_length = 90 * k_day;

void add_places(std::span<const UsageRow> rows, const Dictionary& dictionary, OpenRuns& runs) {
    for (const UsageRow& row : rows) {
        if (!is_open(row.ending()) || !row.has(UsageRow::exact)) {
            continue;
        }
        const Labels& labels = dictionary.labels()[row.labels];
        const std::string& node = dictionary.name(row.node);
        const std::string& cluster = dictionary.name(labels.cluster);
        // A job that holds two types has a row for each.
        if (runs.places.empty() || row.has(UsageRow::first_of_job) || runs.places.back().job != row.job ||
            runs.places.back().node != node || runs.places.back().start != row.start) {
            runs.places.push_back({row.job, cluster, dictionary.name(labels.user), node, row.start, {}});
        }
        for (uint32_t bits = row.index_bits; bits != 0; bits &= bits - 1) {
            runs.places.back().indices.push_back(row.first_index() + std::countr_zero(bits));
        }
    }
}

// As the sampler saw it under the latest job.
OpenRuns::MemoryByType measured_memory(Ledger& ledger) {
    std::map<std::tuple<NameId, NameId, NameId>, std::pair<Time, double>> latest;
    const Time now = current_time();
    ledger.scan({{now - k_card_memory_length, now + 1}}, [&](const RowBatch& rows) {
        for (const UsageRow& row : rows) {
            if (const auto mib = rows.columns.value(column_of_figure(k_total_memory), row);
                mib > 0 && row.node != 0) {
                const Labels& labels = ledger.dictionary().labels()[row.labels];
                auto& known = latest[{labels.cluster, row.node, labels.type}];
                known = std::max(known, std::pair<Time, double>(row.start, mib.value()));
            }
        }
    });
    OpenRuns::MemoryByType found;
    const Dictionary& names = ledger.dictionary();
    for (const auto& [key, known] : latest) {
        const auto [cluster, node, type] = key;
        found[{names.name(cluster), names.name(node), names.name(type)}] = known.second;
    }
    return found;
}

}  // namespace

const Job* OpenRuns::Place::job_in(const Cluster& live) const {
    const Job* found = find_job(live.jobs, job);
    // A requeue sets the submit time anew, so an earlier run began before it.
    return found != nullptr && cluster == live.name && user == found->info.user && start >= found->submit
               ? found
               : nullptr;
}

OpenRuns read_open_runs(const std::string& state_dir, const LiveNeeds& needs, bool with_devices) {
    OpenRuns runs;
    LedgerOptions options;
    // Slurm is asked about whatever this misses, which with a large ledger and no index is the faster way.
    options.max_unindexed_bytes = 16 << 20;
    try {
        with_ledger(state_dir, options, [&](Ledger& ledger) {
            runs = {};
            RowSelection selection;
            selection.open_only = true;
            if (needs.with_holders) {
                ledger.scan(selection, [&](std::span<const UsageRow> rows) {
                    add_places(rows, ledger.dictionary(), runs);
                });
            }
            if (needs.lists_queue()) {
                runs.histories = read_queue_histories(ledger, current_time(), needs.plans());
            }
            for (auto& [cluster, history] : runs.histories) {
                if (needs.plans()) {
                    history.calibrations =
                        calibrate(read_forecast_samples(state_dir, cluster), current_time());
                }
            }
            if (needs.with_gpu_memory) {
                runs.memory_mib = measured_memory(ledger);
            }
            std::vector<Record> site = with_devices ? ledger.records_of(0) : std::vector<Record>{};
            std::ranges::stable_sort(site, {}, &Record::time);
            for (Record& record : site) {
                if (record.kind == RecordKind::devices) {
                    runs.devices[{record.job.cluster, record.node}] = std::move(record.gpus);
                }
            }
            ledger.add_warnings(runs.warnings);
        });
    } catch (const TooMuchUnindexed&) {
        runs = {};
    } catch (const std::runtime_error& error) {
        runs = {};
        runs.warnings = {"answering_without_ledger"_msg(message_of(error))};
    }
    return runs;
}

}  // namespace gpu_report
