#pragma once

#include "reporter/model/history.h"

namespace gpu_report {

// A history in which each job has its department in the place of its user, so that any engine can group by
// that. A department is the account right below root, of those above the job's at the time.
class HistoryByDepartment : public History {
public:
    HistoryByDepartment(History& whole, OpenRunLimits open_runs);

    void scan(const RowSelection& selection, const RowSink& sink) override;
    void scan_in_lanes(const RowSelection& selection, const LaneSink& sink) override;
    const Dictionary& dictionary() const override { return m_dictionary; }
    std::optional<Time> first_start() const override { return m_whole.first_start(); }
    std::vector<Gap> gaps() const override { return m_whole.gaps(); }
    void read_runs(std::span<const JobId> ids, const RunSink& sink) override { m_whole.read_runs(ids, sink); }
    const Site& site() override { return m_whole.site(); }
    std::vector<JobId> members_of(JobId parent) override { return m_whole.members_of(parent); }
    std::vector<std::string> nodes_with(const std::string& uuid) override { return m_whole.nodes_with(uuid); }

private:
    struct Era {
        Time from = 0;
        uint32_t labels = 0;
    };

    RowSelection with_moves(RowSelection selection);
    RowBatch relabel(const RowBatch& rows, std::vector<UsageRow>& made) const;

    History& m_whole;
    OpenRunLimits m_open_runs;
    Dictionary m_dictionary;
    std::vector<std::vector<Era>> m_eras;  // by the labels of the whole
};

}  // namespace gpu_report
