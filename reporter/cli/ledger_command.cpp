#include <fmt/core.h>

#include <algorithm>

#include "reporter/cli/ledger_commands.h"
#include "reporter/ledger/writers/compact.h"
#include "reporter/ledger/writers/forget.h"
#include "reporter/ledger/writers/prune.h"
#include "reporter/ledger/writers/retention.h"
#include "reporter/ledger/writers/undo_import.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// What a change would do, or has done.
struct LedgerChange {
    std::string text;
    Json json = Json::object();
    bool is_empty = false;
};

// Works out a change with no lock, or makes it with the writer.
using ChangeMaker = std::function<LedgerChange(LedgerWriter* writer, Warnings& warnings)>;

void read_ledger(const Invocation& call, const std::function<void(Ledger&)>& use) {
    with_ledger(required_state_dir(call.settings), {.depth = ScanDepth::all_files}, use);
}

// The lock is taken only after the answer, so that sync is not kept waiting for it.
ExitCode change_ledger(Invocation& call, bool destroys, const ChangeMaker& make) {
    const bool is_dry_run = call.options.has("dry-run");
    LedgerChange change;
    if (is_dry_run || (destroys && !call.options.has("yes"))) {
        change = make(nullptr, call.warnings);
    }
    if (!is_dry_run && !change.is_empty) {
        if (destroys && !call.options.has("yes")) {
            if (!input_is_terminal()) {
                throw InputError(
                    change.text +
                    " That cannot be undone, and there is no terminal to ask at; give --yes to go on");
            }
            const std::string reply = to_lower(
                trim(read_line(printable(change.text) + "\nThat cannot be undone. Go on? [y/N] ", false)));
            if (reply != "y" && reply != "yes") {
                call.confirm("Nothing was changed.", std::move(change.json.set("dry_run", true)));
                return ExitCode::no;
            }
        }
        call.warnings.clear();
        LedgerWriter writer(required_state_dir(call.settings), "ledger");
        finish_interrupted_work(writer, call.warnings);
        change = make(&writer, call.warnings);
    }
    return call.confirm(change.text, std::move(change.json.set("dry_run", is_dry_run)));
}

ExitCode run_compact(Invocation& call) {
    const Time now = current_time();
    const Time before = time_in(call.options, "before", now, call.settings.zone).value_or(now);
    return change_ledger(call, false, [&](LedgerWriter* writer, Warnings& warnings) {
        std::vector<SealedMonth> months;
        if (writer != nullptr) {
            writer->update_index(nullptr);
            months = compact(*writer, before, warnings);
        } else {
            read_ledger(call, [&](Ledger& ledger) {
                months = months_to_seal(ledger, required_state_dir(call.settings), before, warnings);
            });
        }
        SealedMonth total;
        std::vector<std::string> paths;
        Json list = Json::array();
        for (const SealedMonth& month : months) {
            total = {"", total.files + month.files, total.bytes_before + month.bytes_before,
                     total.bytes_after.value_or(0) + month.bytes_after.value_or(0)};
            paths.push_back(month.path);
            Json item = Json::object();
            item.set("cluster", cluster_in(month.path))
                .set("month", month.path.substr(month.path.find('/') + 1))
                .set("files", month.files);
            list.add(std::move(
                item.set("bytes_before", month.bytes_before).set("bytes_after", month.bytes_after)));
        }
        const std::string what =
            fmt::format("{} ({}), with {} of {}", counted(std::ssize(months), "month"), listed(paths, 3),
                        counted(total.files, "file"), format_bytes(total.bytes_before));
        return LedgerChange{months.empty()      ? "No finished month is left to seal."
                            : writer == nullptr ? "This would seal " + what + "."
                                                : fmt::format("Sealed {}. They now take {}.", what,
                                                              format_bytes(total.bytes_after.value_or(0))),
                            std::move(Json::object().set("months", std::move(list)))};
    });
}

ExitCode run_prune(Invocation& call) {
    const TimeZone& zone = call.settings.zone;
    const Time now = current_time();
    const auto given = time_in(call.options, "before", now, zone);
    if (!given || *given > now) {
        throw InputError(given ? "--before is in the future; give a time that has passed"
                               : "say what to remove, as in `gpu-report ledger prune --before 2020-01-01`");
    }
    const Time before = *given;
    return change_ledger(call, true, [&](LedgerWriter* writer, Warnings& warnings) {
        PrunePlan plan;
        if (writer != nullptr) {
            plan = prune(*writer, before, warnings);
        } else {
            read_ledger(call, [&](Ledger& ledger) {
                plan = plan_prune(ledger, required_state_dir(call.settings), before);
            });
        }
        const std::string time = fmt::format("{} ({})", format_local(plan.pruning.before, zone), zone.name());
        const bool is_empty = plan.edits.records == 0;
        Json json = Json::object();
        json.set("before", format_iso(plan.pruning.before, zone))
            .set("jobs", plan.jobs)
            .set("records", plan.edits.records)
            .set("files", plan.edits.file_count());
        return LedgerChange{
            is_empty ? "No job ended before " + time + ", so there is nothing to remove."
                     : fmt::format("{} {} that ended before {}, with {} in {}.",
                                   writer != nullptr ? "Removed" : "This would remove",
                                   counted(plan.jobs, "job"), time, counted(plan.edits.records, "record"),
                                   counted(plan.edits.file_count(), "file")),
            std::move(json), is_empty};
    });
}

ExitCode run_forget(Invocation& call) {
    const std::vector<std::string> users = call.options.list("user");
    if (users.size() != 1 || users[0].starts_with(k_pseudonym_prefix) || users[0] == k_unknown_user) {
        throw InputError("name one person to forget, as in `gpu-report ledger forget --user alice`");
    }
    const std::string& user = users.front();
    const Settings& settings = call.settings;
    const std::string state_dir = required_state_dir(settings);
    return change_ledger(call, true, [&](LedgerWriter* writer, Warnings& warnings) {
        ForgetPlan plan;
        if (writer != nullptr) {
            plan = forget(*writer, user, settings.user_aliases, warnings);
        } else {
            read_ledger(call, [&](Ledger& ledger) {
                Forgotten forgotten(state_dir);
                plan = plan_forget(ledger, state_dir, user, settings.user_aliases, forgotten, warnings);
            });
        }
        const std::string what =
            fmt::format("the name, uid and job names of {} from {} of {}", user,
                        counted(plan.edits.records, "record"), counted(plan.jobs, "job"));
        Json json = Json::object();
        json.set("pseudonym", writer != nullptr ? Json(plan.pseudonym) : Json(nullptr))
            .set("jobs", plan.jobs)
            .set("records", plan.edits.records)
            .set("files", plan.edits.file_count());
        return LedgerChange{writer == nullptr
                                ? "This would remove " + what + ", and keep the hours under a pseudonym."
                                : fmt::format("Removed {}. The hours are now those of {}. Backups, the "
                                              "config and Slurm still have the name.",
                                              what, plan.pseudonym),
                            std::move(json)};
    });
}

ExitCode show_imports(Invocation& call) {
    const TimeZone& zone = call.settings.zone;
    const std::string state_dir = required_state_dir(call.settings);
    require_state_directory(state_dir);
    Table table({{"ID"},
                 {"IMPORTED"},
                 {"CLUSTER"},
                 {"RUNS", Table::Column::right},
                 {"FROM"},
                 {"TO"},
                 {"SOURCE", Table::Column::shrinks}});
    Json list = Json::array();
    for (const PastImport& import : list_imports(state_dir)) {
        const std::vector<std::string> clusters(import.clusters.begin(), import.clusters.end());
        const auto time = [&](Time Window::*end, auto format) {
            return import.span ? format(*import.span.*end, zone) : "";
        };
        table.add({import.id(), format_local(import.time, zone), join(clusters, ","),
                   with_commas(import.runs), time(&Window::from, format_local).substr(0, 10),
                   time(&Window::to, format_local).substr(0, 10),
                   import.source.empty() ? k_unknown : import.source});
        Json item = Json::object();
        item.set("id", import.id())
            .set("time", format_iso(import.time, zone))
            .set("source", Json::text_or_null(import.source))
            .set("clusters", clusters)
            .set("runs", import.runs);
        list.add(std::move(item.set("from", Json::text_or_null(time(&Window::from, format_iso)))
                               .set("to", Json::text_or_null(time(&Window::to, format_iso)))));
    }
    return call.print(
        {[&] { return table.empty() ? "Nothing has been imported.\n" : table.draw(call.style); },
         [&] { return std::move(Json::object().set("imports", std::move(list))); }, nullptr});
}

ExitCode run_undo_import(Invocation& call) {
    const std::string state_dir = required_state_dir(call.settings);
    require_state_directory(state_dir);
    const std::string id = call.operands.size() > 1 ? call.operands[1] : "";
    const std::vector<PastImport> imports = id.empty() ? std::vector<PastImport>{} : list_imports(state_dir);
    const auto import = std::ranges::find(imports, id, &PastImport::id);
    if (import == imports.end()) {
        throw InputError(
            (id.empty() ? "name the import to undo by its ID" : "there is no import " + quote(id)) +
            "; `gpu-report ledger imports` lists them");
    }
    return change_ledger(call, true, [&](LedgerWriter* writer, Warnings& warnings) {
        const UndoPlan plan = writer != nullptr ? undo_import(*writer, import->time, warnings)
                                                : plan_undo(state_dir, import->time, warnings);
        const std::string stay = plan.handed_over == 0
                                     ? ""
                                     : fmt::format(" A later import had {} too, and keeps them.",
                                                   counted(plan.handed_over, "other run"));
        return LedgerChange{
            fmt::format("{} the {} of import {}.{}", writer != nullptr ? "Removed" : "This would remove",
                        counted(plan.removed, "run"), id, stay),
            std::move(
                Json::object().set("id", id).set("runs", plan.removed).set("kept_runs", plan.handed_over))};
    });
}

struct LedgerAction {
    std::string name;
    std::vector<std::string_view> flags;
    ExitCode (*run)(Invocation&);
};

ExitCode run_ledger(Invocation& call) {
    std::vector<LedgerAction> actions{
        {"status", {"cluster"}, show_ledger_status},
        {"verify", {"against-sacct", "since", "until", "period", "cluster"}, run_ledger_verify},
        {"compact", {"before"}, run_compact},
        {"prune", {"before"}, run_prune},
        {"forget", {"user"}, run_forget},
        {"open", {}, run_ledger_open},
        {"imports", {}, show_imports},
        {"undo-import", {}, run_undo_import}};
    std::vector<std::string> names;
    std::ranges::transform(actions, std::back_inserter(names), &LedgerAction::name);
    LedgerAction& action =
        *std::ranges::find(actions, call.action_in(0, names, "ledger"), &LedgerAction::name);
    action.flags.insert(action.flags.end(),
                        {"dry-run", "yes", "json", "strict", "state-dir", "config", "timezone"});
    call.allow_only(action.flags, "ledger " + action.name);
    if (call.operands.size() > 1 && action.run != run_undo_import) {
        throw InputError(quote(call.operands[1]) + " is one word too many; see gpu-report ledger --help");
    }
    return action.run(call);
}

}  // namespace

Verb ledger_verb() {
    return {"ledger",
            {{"--before"},
             {"--user"},
             {"--against-sacct", Flag::on_off},
             {"--since"},
             {"--until"},
             {"--period"},
             {"--cluster"},
             {"--dry-run", Flag::on_off},
             {"-y,--yes", Flag::on_off},
             {"--json"},
             {"--strict"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            2,
            run_ledger};
}

}  // namespace gpu_report
