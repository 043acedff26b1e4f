#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "reporter/accounting/import.h"
#include "reporter/cli/commands.h"
#include "reporter/config/slurm_files.h"
#include "reporter/support/log.h"
#include "reporter/support/words.h"
#include "reporter/views/usage_view.h"

namespace gpu_report {
namespace {

// Drawn on standard error if that is a terminal, and wiped at the end.
class ProgressBar {
public:
    explicit ProgressBar(const Style& style) : m_style(style) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { draw(""); }

    void show(double done) const {
        const std::string bar = m_style.bar(done, k_width);
        draw(fmt::format("Importing [{}{}] {:3}%", bar, std::string(k_width - display_width(bar), ' '),
                         std::lround(done * 100)));
    }

    void draw(const std::string& line) const {
        if (m_is_shown) {
            write_all(STDERR_FILENO, "\r" + line + "\x1b[K");
        }
    }

private:
    static constexpr size_t k_width = 40;

    const Style& m_style;
    bool m_is_shown = isatty(STDERR_FILENO) != 0;
};

void check_arguments(const Arguments& arguments) {
    const bool has_window = arguments.since || arguments.period;
    if (arguments.file ? has_window || arguments.until : !has_window) {
        throw InputError(arguments.file
                             ? "a file is imported whole; leave out --since, --until and --period"
                             : "say what to import: a FILE of sacct's output, or --since TIME to ask sacct");
    }
    if (!arguments.file && (!arguments.columns.empty() || !arguments.delimiter.empty())) {
        throw InputError("--columns and --delimiter describe a file; name one, or - for standard input");
    }
    if (arguments.clusters.size() > 1) {
        throw InputError("import takes one cluster at a time");
    }
}

// A site's directory that is missing is a missing mount. One's own is made as needed.
std::string prepare_state_dir(const Settings& settings) {
    std::string path = settings.state_dir.value_or(personal_state_dir());
    // The writer reports a directory that could not be made.
    std::error_code error;
    if (!settings.state_dir_is_sites && std::filesystem::create_directories(path, error)) {
        log_note("keeping the ledger in " + path);
    }
    return path;
}

ImportResult import_jobs(Invocation& call) {
    const Arguments& arguments = call.arguments;
    const Time now = current_time();
    const Window window = call.window(now);
    LedgerWriter writer(prepare_state_dir(call.settings), "import");
    writer.update_index(nullptr);

    const ProgressBar progress(call.style);
    const ImportOptions options{arguments.clusters.empty() ? "" : arguments.clusters.front(),
                                local_cluster_name(), arguments.shards_per_gpu,
                                [&](double done) { progress.show(done); }};
    progress.show(0);
    ImportResult result;
    if (arguments.file) {
        const std::string delimiter = arguments.delimiter == "\\t" ? "\t" : arguments.delimiter;
        const SacctReader::Options format{*arguments.file == "-" ? "standard input" : *arguments.file,
                                          arguments.columns, delimiter};
        result = import_file(writer, *arguments.file, format, options, call.warnings);
    } else {
        LocalSlurm controller(call.settings.slurm_timeout);
        LocalSlurm database(k_database_timeout);
        result = import_from_sacct(writer, controller, database, {window.from, std::min(window.to, now)},
                                   options, call.warnings);
    }
    progress.draw("Indexing");
    writer.update_index(&call.warnings);
    return result;
}

}  // namespace

ExitCode run_import(Invocation& call) {
    check_arguments(call.arguments);
    const ImportResult result = import_jobs(call);
    const auto text = [&]() -> std::string {
        if (!result.span) {
            return "Found no jobs to import.\n";
        }
        return fmt::format(
            "Read {}, {} with GPUs, from {}.\nAdded {}; {} already known. Imported jobs have no GPU "
            "indices.\n",
            counted(result.runs, "run"), with_commas(result.runs_with_gpus), describe(*result.span),
            with_commas(result.added), with_commas(result.known));
    };
    const auto json = [&] {
        Json answer = Json::object();
        answer.set("runs", result.runs)
            .set("runs_with_gpus", result.runs_with_gpus)
            .set("added", result.added)
            .set("known", result.known);
        return std::move(
            answer.set("unreadable_rows", result.unreadable_rows).set("problems", result.problems));
    };
    const ExitCode code = call.answer({text, json, nullptr});
    if (result.unreadable_rows == 0) {
        return code;
    }
    for (const std::string& problem : result.problems) {
        log_error(problem);
    }
    throw InputError(counted(result.unreadable_rows, "row") +
                     " could not be read; all others were imported. Mend the file and "
                     "import it again: nothing is counted twice");
}

}  // namespace gpu_report
