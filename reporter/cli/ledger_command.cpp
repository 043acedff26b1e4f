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
    Message text;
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
                throw InputError("no_terminal_to_ask_at"_msg(change.text));
            }
            write_to(Stream::errors, whole_line(change.text));
            const std::string reply = to_lower(trim(read_line("ask_go_on"_msg, false)));
            if (reply != "y" && reply != "yes") {
                call.confirm("nothing_was_changed"_msg, std::move(change.json.set("dry_run", true)));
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
            list.add(item.set("bytes_before", month.bytes_before).set("bytes_after", month.bytes_after));
        }
        const Message what = "months_with_files"_msg(months.size(), listed(paths, 3), total.files,
                                                     format_bytes(total.bytes_before));
        return LedgerChange{months.empty() ? "no_month_to_seal"_msg
                            : writer == nullptr
                                ? "would_seal"_msg(what)
                                : "sealed_months"_msg(what, format_bytes(total.bytes_after.value_or(0))),
                            std::move(Json::object().set("months", list))};
    });
}

ExitCode run_prune(Invocation& call) {
    const TimeZone& zone = call.settings.zone;
    const Time now = current_time();
    const auto given = time_in(call.options, "before", now, zone);
    if (!given || *given > now) {
        throw InputError(given ? "before_is_in_future"_msg : "say_what_to_prune"_msg);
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
        const Message time = "with_particulars"_msg(format_local(plan.pruning.before, zone), zone.name());
        const auto records = plan.edits.records;
        const auto files = plan.edits.file_count();
        Json json = Json::object();
        json.set("before", format_iso(plan.pruning.before, zone))
            .set("jobs", plan.jobs)
            .set("records", records)
            .set("files", files);
        return LedgerChange{records == 0        ? "nothing_to_prune"_msg(time)
                            : writer == nullptr ? "would_prune"_msg(plan.jobs, time, records, files)
                                                : "pruned_jobs"_msg(plan.jobs, time, records, files),
                            std::move(json), records == 0};
    });
}

ExitCode run_forget(Invocation& call) {
    const std::vector<std::string> users = call.options.list("user");
    if (users.size() != 1 || users[0].starts_with(k_pseudonym_prefix) || users[0] == k_unknown_user) {
        throw InputError("say_whom_to_forget"_msg);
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
        Json json = Json::object();
        json.set("pseudonym", writer != nullptr ? Json(plan.pseudonym) : Json(nullptr))
            .set("jobs", plan.jobs)
            .set("records", plan.edits.records)
            .set("files", plan.edits.file_count());
        return LedgerChange{writer == nullptr
                                ? "would_forget"_msg(user, plan.edits.records, plan.jobs)
                                : "forgot_user"_msg(user, plan.edits.records, plan.jobs, plan.pseudonym),
                            std::move(json)};
    });
}

ExitCode show_imports(Invocation& call) {
    const TimeZone& zone = call.settings.zone;
    const std::string state_dir = required_state_dir(call.settings);
    require_state_directory(state_dir);
    Table table({{"title_id"_msg},
                 {"title_imported"_msg},
                 {"title_cluster"_msg},
                 {"title_runs"_msg, Table::Column::right},
                 {"title_from"_msg},
                 {"title_to"_msg},
                 {"title_source"_msg, Table::Column::shrinks}});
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
            .set("source", text_or_null(import.source))
            .set("clusters", clusters)
            .set("runs", import.runs);
        list.add(item.set("from", text_or_null(time(&Window::from, format_iso)))
                     .set("to", text_or_null(time(&Window::to, format_iso))));
    }
    return call.print(
        {[&] { return table.empty() ? whole_line("nothing_imported"_msg) : table.draw(call.style); },
         [&] { return std::move(Json::object().set("imports", list)); }, nullptr});
}

ExitCode run_undo_import(Invocation& call) {
    const std::string state_dir = required_state_dir(call.settings);
    require_state_directory(state_dir);
    const std::string id = call.operands.size() > 1 ? call.operands[1] : "";
    const std::vector<PastImport> imports = id.empty() ? std::vector<PastImport>{} : list_imports(state_dir);
    const auto import = std::ranges::find(imports, id, &PastImport::id);
    if (import == imports.end()) {
        throw InputError(id.empty() ? "say_which_import"_msg : "no_such_import"_msg(quote(id)));
    }
    return change_ledger(call, true, [&](LedgerWriter* writer, Warnings& warnings) {
        const UndoPlan plan = writer != nullptr ? undo_import(*writer, import->time, warnings)
                                                : plan_undo(state_dir, import->time, warnings);
        const Message removed = writer != nullptr ? "undid_import"_msg(plan.removed, id)
                                                  : "would_undo_import"_msg(plan.removed, id);
        const Message stay =
            plan.handed_over == 0 ? Message() : "later_import_keeps_runs"_msg(plan.handed_over);
        return LedgerChange{
            joined({removed, stay}, " "),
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
    call.allow_only(action.flags, verbatim("ledger " + action.name));
    if (call.operands.size() > 1 && action.run != run_undo_import) {
        throw InputError("word_too_many_for_verb"_msg(quote(call.operands[1]), "ledger"));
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
