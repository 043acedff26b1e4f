#include "reporter/ledger/writers/undo_import.h"

#include <algorithm>

#include "reporter/ledger/store/read_log.h"
#include "reporter/ledger/writers/import_log.h"

namespace gpu_report {
namespace {

std::string id_of_import(Time time) {
    std::string id = format_local(time, TimeZone());
    std::erase_if(id, [](char c) { return c == '-' || c == ':'; });
    std::ranges::replace(id, ' ', '-');
    return id;
}

std::vector<ImportLog> imports_after(const std::string& state_dir, Time import) {
    std::vector<ImportLog> logs = ImportLog::read_all(state_dir);
    std::erase_if(logs, [&](const ImportLog& log) { return log.time <= import; });
    return logs;
}

// The ledger is to be as if the import had never been, so a later one then owns what it had too.
Edit undo(Record& record, Time import, const std::vector<ImportLog>& later) {
    if (record.time != import) {
        return Edit::keep;
    }
    for (const ImportLog& log : later) {
        if (const auto ids = log.repeated.find(record.job.cluster);
            ids != log.repeated.end() && std::ranges::binary_search(ids->second, record.job.id)) {
            record.time = log.time;
            return Edit::change;
        }
    }
    return Edit::drop;
}

}  // namespace

std::string PastImport::id() const {
    return id_of_import(time);
}

std::vector<PastImport> list_imports(const std::string& state_dir) {
    std::map<Time, PastImport> by_time;
    for (const ImportLog& log : ImportLog::read_all(state_dir)) {
        by_time[log.time].source = log.source;
        for (const auto& [cluster, ids] : log.repeated) {
            by_time[log.time].clusters.insert(cluster);
        }
    }
    plan_edits(state_dir, list_ledger_files(state_dir, k_import_prefix),
               {[&](const std::string&, const Record& record) {
                   if (is_about_a_job(record.kind) && !record.retracted) {
                       PastImport& import = by_time[record.time];
                       import.clusters.insert(record.job.cluster);
                       ++import.runs;
                       const Window span = import.span.value_or(Window{k_max_time, 0});
                       import.span = {std::min(span.from, earliest_time_in(record)),
                                      std::max(span.to, latest_time_in(record))};
                   }
                   return Edit::keep;
               }});
    std::vector<PastImport> imports;
    for (auto& [time, import] : by_time) {
        imports.emplace_back(std::move(import)).time = time;
    }
    return imports;
}

UndoPlan plan_undo(const std::string& state_dir, Time import, Warnings& warnings) {
    const std::vector<ImportLog> later = imports_after(state_dir, import);
    UndoPlan plan;
    plan.edits = plan_edits(state_dir, list_ledger_files(state_dir, k_import_prefix),
                            {[&](const std::string&, Record& record) {
                                const Edit edit = undo(record, import, later);
                                if (edit != Edit::keep && is_about_a_job(record.kind) && !record.retracted) {
                                    ++(edit == Edit::drop ? plan.removed : plan.handed_over);
                                }
                                if (edit == Edit::drop && record.source == RecordSource::sacct) {
                                    plan.clusters_from_sacct.insert(record.job.cluster);
                                }
                                return edit;
                            }});
    plan.edits.refuse_links(state_dir);
    for (const ImportLog& log : later) {
        if (log.left_out > 0 && plan.removed > 0) {
            warnings.push_back("later_import_left_out_runs"_msg(id_of_import(log.time), log.left_out));
        }
    }
    return plan;
}

UndoPlan undo_import(LedgerWriter& writer, Time import, Warnings& warnings) {
    writer.update_index(nullptr);
    UndoPlan plan = plan_undo(writer.state_dir(), import, warnings);
    begin_undoing(writer.state(), import);
    for (const std::string& cluster : names_in_directory(writer.state_dir() + "/ledger")) {
        const auto is_it = [&](const std::string& name) { return file_name_for(name) == cluster; };
        ReadLog(writer.state_dir(), cluster)
            .undo_import(writer.state(), import, std::ranges::any_of(plan.clusters_from_sacct, is_it));
    }
    writer.with_ledger(
        [&](Ledger& ledger) { ledger.month_log().expect_fewer(writer.state(), plan.edits.months()); });
    const std::vector<ImportLog> later = imports_after(writer.state_dir(), import);
    rewrite_files(writer.state(), plan.edits.files,
                  {[&](const std::string&, Record& record) { return undo(record, import, later); }});
    writer.rebuild_index(&warnings);
    end_undoing(writer.state(), import);
    return plan;
}

}  // namespace gpu_report
