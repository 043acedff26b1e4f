#pragma once

#include <mutex>

#include <optional>
#include <vector>

#include "reporter/model/access_scope.h"
#include "reporter/model/history.h"

namespace gpu_report {

// A history cut to a scope. It has a dictionary of its own, so not even a hint can name what is outside.
class ScopedHistory : public History {
public:
    ScopedHistory(History& whole, AccessScope scope);

    void scan(const RowSelection& selection, const RowSink& sink) override;
    const Dictionary& dictionary() const override { return m_dictionary; }
    std::optional<Time> first_start() const override { return m_whole.first_start(); }
    std::vector<Gap> gaps() const override;
    void read_runs(std::span<const JobId> ids, const RunSink& sink) override;
    void hold_runs(std::span<const JobId> ids) override { m_whole.hold_runs(ids); }
    const Site& site() override;
    // These only narrow a search, and read_runs() then gives only what is in the scope.
    void narrow_by_name(std::vector<JobId>& ids, Window window,
                        const std::function<bool(const std::string&)>& is_wanted) override {
        m_whole.narrow_by_name(ids, window, is_wanted);
    }
    std::vector<JobId> members_of(JobId parent) override { return m_whole.members_of(parent); }
    std::vector<std::string> nodes_with(const std::string& uuid) override { return m_whole.nodes_with(uuid); }

private:
    struct Visible {
        uint32_t labels = 0;
        bool names_nodes = false;
    };

    bool shows(const std::string& cluster, const std::string& user, const std::string& account);
    void take_new_labels();

    History& m_whole;
    AccessScope m_scope;
    Dictionary m_dictionary;
    std::vector<std::optional<Visible>> m_visible;  // by the labels of the whole
    std::mutex m_site_mutex;
    std::optional<Site> m_site;
};

}  // namespace gpu_report
