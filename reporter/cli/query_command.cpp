#include <algorithm>
#include <cerrno>

#include "reporter/cli/commands.h"
#include "reporter/cli/job_command.h"
#include "reporter/cli/loop.h"
#include "reporter/cli/own_queues.h"
#include "reporter/config/auth_sockets.h"
#include "reporter/config/slurm_files.h"
#include "reporter/hosts/host_list.h"
#include "reporter/model/names.h"
#include "reporter/reports/fit/question.h"
#include "reporter/scheduler/request/batch_script.h"
#include "reporter/slurm/sbatch.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/log.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

bool is_for_sidecar(const Query& query, const Settings& settings) {
    const Options& options = query.options;
    const bool needs_own_hosts = !settings.hosts.empty() && query.is_live();
    return !settings.sidecar_url.empty() && !needs_own_hosts && !options.has("snapshot") &&
           !options.has("test-from-log") && !(settings.has_own_remotes && options.has("cluster"));
}

Answer ask_sites_sidecar(const Query& query, const QueryContext& caller) {
    const Settings& settings = caller.settings;

    Answer result = ask_sidecar(
        SidecarClient::of_this_site(settings.sidecar_url, auth_sockets_of(settings), settings.slurm_timeout),
        query.portable_options(caller.policy.viewer().user), caller);
    if (result.as_of) {
        result.notes.push_back("from_sidecars_snapshot"_msg(
            format_duration(std::max<Seconds>(std::time(nullptr) - *result.as_of, 0))));
    }
    return result;
}

Answer answer_here(const Query& query, QueryContext caller) {
    caller.write = write_answer;
    return answer(query, caller);
}

std::optional<Answer> answer_if_possible(const Query& query, const QueryContext& caller) {
    try {
        return answer_here(query, caller);
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
}

Answer ask(const Query& query, const Settings& settings, const Style& style, const Warnings& warnings = {}) {
    QueryContext caller{settings, {settings, Viewer::self(settings)}, style};
    caller.history_warnings = warnings;
    if (!is_for_sidecar(query, settings)) {
        return answer_here(query, caller);
    }
    Message problem;
    try {
        return ask_sites_sidecar(query, caller);
    } catch (const InputError&) {
        // The job may be younger than the sidecar's last look at Slurm.
        if (auto result = query.report->uses_both_sources && !query.is_live()
                              ? answer_if_possible(query, caller)
                              : std::nullopt) {
            return std::move(*result);
        }
        throw;
    } catch (const AccessError&) {
        throw;
    } catch (const SourceError& error) {
        problem = error.message();
    }
    if (!query.is_live() &&
        !(settings.state_dir && can_read_directory(*settings.state_dir, settings.state_dir_breakers))) {
        throw SourceError(joined({problem, "ledger_needs_sidecar"_msg}, ". "));
    }
    try {
        Answer result = answer_here(query, caller);
        result.notes.push_back(joined({problem, "answered_without_sidecar"_msg}, "; "));
        return result;
    } catch (const SourceError& error) {
        throw SourceError(joined({problem, "and_without_sidecar"_msg(error.message())}, "; "));
    }
}

// To sbatch, -t is a time limit. Here it was released as a snapshot's directory, which it is for anything
// else.
void take_short_time(Options& options) {
    Options taken;
    for (const auto& [name, value] : options.entries()) {
        const bool is_time = name == "test-from-log" && parse_time_limit(value);
        taken.add(is_time ? "time" : name, value);
    }
    options = std::move(taken);
}

// Returns its text.
std::string take_script(Options& options) {
    constexpr size_t k_largest_script = 4 << 20;  // Slurm's own default
    const auto path = options.text("fit");
    const auto text = path ? read_file(*path, k_largest_script) : "";
    if (!text) {
        throw InputError(
            "cannot_read_job_script"_msg(quote(path.value()), std::generic_category().message(errno)));
    }
    if (path) {
        Warnings warnings;
        SbatchOptions own = read_batch_script(*text, *path, warnings);
        add_sbatch_variables(environment_variable, own);
        if (const auto clusters = own.extract("clusters"); clusters && !options.has("cluster")) {
            options.add("cluster", clusters.mapped());
        }
        std::ranges::for_each(own, [&](const auto& option) {
            options.add(k_script_option, option.first + "=" + option.second);
        });
        std::ranges::for_each(warnings,
                              [&](const Message& warning) { options.add(k_script_warning, warning.text()); });
    }
    return *text;
}

// The controller here can speak only for the caller's own job on its own cluster.
void add_sbatchs_answer(Query& query, const std::string& script, const Settings& settings) {
    Options& options = query.options;
    if (!script.empty() && !options.has("cluster") && !options.has("test-from-log") && !options.has("user")) {
        options.remove(k_sbatch_answer);
        options.add(k_sbatch_answer,
                    ask_sbatch(script, sbatch_words(read_fit_question(options, settings).given),
                               settings.slurm_timeout));
    }
}

Answer ask_live(const Query& query, const Invocation& call) {
    Answer result = ask(query, call.settings, call.style);
    std::ranges::copy(call.warnings, std::back_inserter(result.warnings));
    return result;
}

ExitCode wait_for_room(Query query, const std::string& script, const Invocation& call) {
    Answer result = ask_live(query, call);
    if (result.is_worth_waiting) {
        log_note("no_room_yet_waiting"_msg);
    }
    ask_while_worth_waiting(result, {3, 60}, [&] {
        // What sbatch said of the start is out of date by now, and a refusal may be too.
        query.options.remove(k_sbatch_answer);
        result = ask_live(query, call);
        if (!result.is_worth_waiting && !script.empty()) {
            add_sbatchs_answer(query, script, call.settings);
            result = ask_live(query, call);
        }
    });
    return call.print(result);
}

// The sidecar's last look at Slurm may be older than the job.
void find_last_job_here(Query& query, const Invocation& call) {
    if (query.options.list("job") != std::vector<std::string>{"last"} ||
        !is_for_sidecar(query, call.settings)) {
        return;
    }
    const auto here =
        answer_if_possible(query, {call.settings, {call.settings, Viewer::self(call.settings)}});
    if (!here || here->jobs.empty()) {
        return;
    }
    const auto id_of = [](const Answer& answer) {
        return parse_number<JobId>(answer.jobs.front().whole_id());
    };
    std::optional<JobId> last = id_of(*here);
    try {
        const Answer there = ask(query, call.settings, {});
        last = there.jobs.empty() ? last : std::max(last, id_of(there));
    } catch (const std::runtime_error&) {
        // The question itself will tell what is wrong, if that matters.
        last = id_of(*here);
    }
    query.options.remove("job");
    query.options.add("job", std::to_string(last.value_or(0)));
}

// With a flag of the map's, or as JSON or CSV, it is the map of the user's GPUs.
void take_own_jobs_in_loop(Options& options) {
    const auto is_for_list = [](const Options::Entry& entry) {
        return is_among({"me", "loop", "cluster", "config", "state-dir", "sidecar", "timezone"}, entry.first);
    };
    if (options.has("me") && options.has("loop") && std::ranges::all_of(options.entries(), is_for_list)) {
        options.add("job", "active");
    }
}

}  // namespace

Answer ask_question(const Options& options, const Invocation& call) {
    return ask(Query::read(options), call.settings, call.style);
}

ExitCode run_query(Invocation& call) {
    take_short_time(call.options);
    take_own_jobs_in_loop(call.options);
    const std::string script = take_script(call.options);
    Query query = Query::read(call.options);
    call.settings.hosts = load_hosts(call.settings);
    if (!query.is_live()) {
        find_last_job_here(query, call);
        const Ask of_history = [&](const Query& asked, const Style& style) {
            const auto [settings, warnings] =
                collect_queue_jobs(asked.options.list("cluster"), call.settings);
            return ask(asked, settings, style, warnings);
        };
        return query.options.has("job") ? run_job_query(query, call, of_history)
                                        : call.print(of_history(query, call.style));
    }
    if (call.options.has("loop") || call.options.has("wait")) {
        start_launcher();
    }
    if (const auto seconds = call.options.positive<double>("loop")) {
        keep_asking([&](const Style& style, const std::string&) { return ask(query, call.settings, style); },
                    *seconds, call);
    }
    add_sbatchs_answer(query, script, call.settings);
    return call.options.has("wait") ? wait_for_room(query, script, call) : call.print(ask_live(query, call));
}

}  // namespace gpu_report
