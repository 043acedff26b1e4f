#include "reporter/cli/commands.h"
#include "reporter/enforcer/budget_mail.h"
#include "reporter/ledger/writers/sync.h"
#include "reporter/query/queue_recorder.h"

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
        throw SourceError(joined({result.database_problem, "next_sync_catches_up"_msg}, ". "));
    }

    const auto text = [&] {
        const int64_t estimates = result.closed_by_estimate;
        const Message added = options.index_only ? Message()
                              : estimates == 0
                                  ? "sync_added"_msg(result.cluster, result.added)
                                  : "sync_added_with_estimates"_msg(result.cluster, result.added, estimates);
        return whole_line(joined({added, "sync_index_up_to_date"_msg}, " "));
    };
    const auto json = [&] {
        return std::move(Json::object()
                             .set("cluster", text_or_null(result.cluster))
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
