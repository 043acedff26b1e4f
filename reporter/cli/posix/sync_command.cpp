#include <fmt/core.h>

#include "reporter/cli/commands.h"
#include "reporter/enforcer/budget_mail.h"
#include "reporter/ledger/writers/sync.h"
#include "reporter/query/queue_recorder.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

ExitCode run_sync(Invocation& call) {
    const Settings& settings = call.settings;
    call.options.refuse_both("index-only", "since");
    const SyncOptions options{time_in(call.options, "since", current_time(), settings.zone),
                              settings.max_open_run, settings.slurm_timeout, retention_in(settings),
                              call.options.has("index-only")};
    const SyncResult result = sync_ledger(required_state_dir(settings), options, call.warnings);
    if (!options.index_only) {
        record_queue(settings, call.warnings);
        mail_about_budgets(settings, call.warnings);
    }
    if (!result.database_problem.empty()) {
        throw SourceError(result.database_problem +
                          ". What the controller knows has been taken, and the next sync catches up");
    }

    const auto text = [&]() -> std::string {
        if (options.index_only) {
            return "The index is up to date.\n";
        }
        const std::string estimates =
            result.closed_by_estimate == 0
                ? ""
                : fmt::format(", {} of them an estimated end", with_commas(result.closed_by_estimate));
        return fmt::format("{}: added {}{}. The index is up to date.\n", printable(result.cluster),
                           counted(result.added, "record"), estimates);
    };
    const auto json = [&] {
        return std::move(Json::object()
                             .set("cluster", Json::text_or_null(result.cluster))
                             .set("added", result.added)
                             .set("estimated_ends", result.closed_by_estimate));
    };
    return call.print({text, json, nullptr});
}

}  // namespace

Verb sync_verb() {
    return {"sync",
            {{"--since"},
             {"--index-only", Flag::on_off},
             {"--json"},
             {"--strict"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            0,
            run_sync};
}

}  // namespace gpu_report
