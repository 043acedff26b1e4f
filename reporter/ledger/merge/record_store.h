#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "reporter/ledger/merge/merge.h"
#include "reporter/model/history.h"

namespace gpu_report {

using RecordSink = std::function<void(JobId id, std::vector<Record>& records)>;

// A history that also gives the records behind it, as writers need them. Reports never get one.
class RecordStore : public History {
public:
    // The ids must ascend, and those with no records are left out. Id 0 has the records about nodes and
    // accounts. The records' own ids may be empty.
    virtual void read_records(std::span<const JobId> ids, const RecordSink& sink) = 0;

    std::map<JobId, std::vector<Record>> records_by_job(std::vector<JobId> ids) {
        std::map<JobId, std::vector<Record>> found;
        read_records(distinct(std::move(ids)),
                     [&](JobId id, std::vector<Record>& records) { found[id] = std::move(records); });
        return found;
    }
    std::vector<Record> records_of(JobId id) { return std::move(records_by_job({id})[id]); }

    void read_runs(std::span<const JobId> ids, const RunSink& sink) override {
        read_records(ids, [&](JobId, std::vector<Record>& records) {
            std::vector<Run> runs = merge_records(records);
            sink(runs);
        });
    }
    const Site& site() final {
        const std::lock_guard lock(m_site_mutex);
        return m_site ? *m_site : m_site.emplace(records_of(0));
    }

private:
    std::mutex m_site_mutex;
    std::optional<Site> m_site;
};

}  // namespace gpu_report
