#include <cmath>
#include <filesystem>

#include "reporter/cli/commands.h"
#include "reporter/cli/progress_bar.h"
#include "reporter/config/slurm_files.h"
#include "reporter/ledger/writers/import.h"
#include "reporter/ledger/writers/retention.h"
#include "reporter/util/log.h"
#include "reporter/util/path.h"
#include "reporter/views/coverage_view.h"

namespace gpu_report {
namespace {

void check_arguments(const Invocation& call) {
    const Options& flags = call.options;
    const bool has_file = !call.operands.empty();
    const bool has_window = flags.has("since") || flags.has("period");
    if (!has_file && !has_window) {
        throw InputError("say_what_to_import"_msg);
    }
    if (!has_file && (flags.has("columns") || flags.has("delimiter"))) {
        throw InputError("columns_need_file"_msg);
    }
    if (flags.list("cluster").size() > 1) {
        throw InputError("takes_one_cluster"_msg("import"));
    }
}

// A site's directory that is missing is a missing mount. One's own is made as needed.
std::string prepare_state_dir(const Settings& settings) {
    std::string path = settings.state_dir.value_or(personal_state_dir());
    // The writer reports a directory that could not be made.
    std::error_code error;
    if (!settings.state_dir_is_sites && std::filesystem::create_directories(as_path(path), error)) {
        log_note("keeping_ledger_in"_msg(path));
    }
    return path;
}

ImportResult import_jobs(Invocation& call) {
    const Options& flags = call.options;
    const Time now = current_time();
    const Window window = window_in(flags, now, call.settings.zone);
    const Fd input = call.operands.empty() ? Fd() : open_import_file(call.operands.front());
    LedgerWriter writer(prepare_state_dir(call.settings), "import", call.settings.zone);
    writer.update_index(nullptr);
    finish_interrupted_work(writer, call.warnings);

    const ProgressBar progress(call.style);
    const auto told = [&](const char* flag, Time time) {
        return flags.has(flag) || flags.has("period") ? std::optional(std::min(time, now)) : std::nullopt;
    };
    const ImportOptions options{join(flags.list("cluster"), ""),
                                local_cluster_name(),
                                flags.positive<double>("shards-per-gpu"),
                                [&](double done) { progress.show("progress_importing"_msg, done); },
                                call.settings.zone,
                                told("since", window.from),
                                told("until", window.to)};
    progress.show("progress_importing"_msg, 0);
    ImportResult result;
    if (!call.operands.empty()) {
        const std::string& file = call.operands.front();
        const std::string given = flags.text("delimiter").value_or("");
        const std::string delimiter = given == "\\t" ? "\t" : given;
        // The ledger keeps this name.
        const Message name = file == "-" ? "standard_input"_msg : verbatim(file);
        const SacctReader::Options format{name.english(), flags.list("columns"), delimiter,
                                          call.settings.zone};
        result = import_file(writer, input.get(), format, options, call.warnings);
    } else {
        LocalSlurm controller(call.settings.slurm_timeout);
        LocalSlurm database(k_database_timeout);
        result = import_from_sacct(writer, controller, database, {window.from, std::min(window.to, now)},
                                   options, call.warnings);
    }
    progress.show("progress_indexing"_msg);
    writer.update_index(&call.warnings);
    return result;
}

ExitCode run_import(Invocation& call) {
    check_arguments(call);
    const ImportResult result = import_jobs(call);
    const auto text = [&] {
        if (!result.span) {
            return whole_line("found_no_jobs_to_import"_msg);
        }
        return whole_line("import_read_runs"_msg(result.runs, result.runs_with_gpus,
                                                 describe(*result.span, call.settings.zone))) +
               whole_line("import_added_runs"_msg(result.added, result.known));
    };
    const auto json = [&] {
        Json answer = Json::object();
        answer.set("runs", result.runs)
            .set("runs_with_gpus", result.runs_with_gpus)
            .set("added", result.added)
            .set("known", result.known);
        return std::move(
            answer.set("unreadable_rows", result.unreadable_rows).set("problems", texts_of(result.problems)));
    };
    const ExitCode code = call.print({text, json, nullptr});
    if (result.unreadable_rows == 0) {
        return code;
    }
    for (const Message& problem : result.problems) {
        log_error(problem);
    }
    throw InputError("import_rows_unreadable"_msg(result.unreadable_rows));
}

}  // namespace

Verb import_verb() {
    return {"import",
            {{"--since"},
             {"--until"},
             {"--period"},
             {"--cluster"},
             {"--columns"},
             {"--delimiter"},
             {"--shards-per-gpu"},
             {"--timezone"},
             {"--json"},
             {"--strict"},
             {"--state-dir"},
             {"--config"}},
            1,
            run_import};
}

}  // namespace gpu_report
