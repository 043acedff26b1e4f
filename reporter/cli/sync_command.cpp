#include <fmt/core.h>

#include "reporter/accounting/sync.h"
#include "reporter/cli/commands.h"
#include "reporter/support/words.h"

namespace gpu_report {

ExitCode run_sync(Invocation& call) {
    const Arguments& arguments = call.arguments;
    SyncOptions options;
    options.max_open_run = call.settings.max_open_run;
    if (arguments.since) {
        options.since = time_argument("--since", *arguments.since, current_time());
    }
    LedgerWriter writer(required_state_dir(call.settings), "sync");
    // First, so that queries stay fast while Slurm is away.
    writer.update_index(arguments.index_only ? &call.warnings : nullptr);
    SyncResult result;
    if (!arguments.index_only) {
        LocalSlurm controller(call.settings.slurm_timeout);
        LocalSlurm database(k_database_timeout);
        try {
            result = reconcile(writer, controller, database, options, call.warnings);
        } catch (const SourceError& error) {
            throw SourceError(error.what() +
                              std::string(". The index is up to date; --index-only does just that"));
        }
        writer.update_index(&call.warnings);
    }
    if (!result.database_problem.empty()) {
        throw SourceError(result.database_problem +
                          ". What the controller knows has been taken, and the next sync catches up");
    }

    const auto text = [&]() -> std::string {
        if (arguments.index_only) {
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
    return call.answer({text, json, nullptr});
}

}  // namespace gpu_report
