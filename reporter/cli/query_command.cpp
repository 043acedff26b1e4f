#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include <cerrno>

#include "reporter/cli/commands.h"
#include "reporter/cli/held_answer.h"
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

constexpr double k_first_pause = 3;
constexpr double k_longest_pause = 60;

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
    HeldAnswer held;
    caller.write = [&](std::string_view text) { held.add(text); };
    Answer result = answer(query, caller);
    held.release();
    return result;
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
    // The pauses vary, so that many waiting users do not all ask at once.
    std::minstd_rand chance(std::random_device{}());
    for (double pause = k_first_pause; result.is_worth_waiting;
         pause = std::min(pause * 1.3, k_longest_pause)) {
        std::this_thread::sleep_for(
            std::chrono::duration<double>(pause * std::uniform_real_distribution(0.9, 1.1)(chance)));
        try {
            // What sbatch said of the start is out of date by now, and a refusal may be too.
            query.options.remove(k_sbatch_answer);
            result = ask_live(query, call);
            if (!result.is_worth_waiting && !script.empty()) {
                add_sbatchs_answer(query, script, call.settings);
                result = ask_live(query, call);
            }
        } catch (const SourceError& error) {
            log_warning(joined({error.message(), "still_waiting"_msg}, ". "));
        }
    }
    return call.print(result);
}

[[noreturn]] void keep_asking(const Query& query, const Invocation& call, double seconds) {
    if (seconds < 1) {
        throw InputError("loop_too_fast"_msg);
    }
    const std::chrono::duration<double> interval(seconds);
    if (call.style.width > 0 && format_in(query.options) == Format::text) {
        run_loop([&](const Style& style) { return ask(query, call.settings, style); }, interval,
                 call.settings.zone);
    }
    // In a pipe, one answer follows another.
    for (;; std::this_thread::sleep_for(interval)) {
        begin_next_answer();
        try {
            call.print(ask(query, call.settings, call.style));
        } catch (const SourceError& error) {
            write_error(error.message(), query.options.has("json"));
        }
    }
}

}  // namespace

Answer ask_question(const Options& options, const Invocation& call) {
    return ask(Query::read(options), call.settings, call.style);
}

ExitCode run_query(Invocation& call) {
    take_short_time(call.options);
    const std::string script = take_script(call.options);
    Query query = Query::read(call.options);
    call.settings.hosts = load_hosts(call.settings);
    if (!query.is_live()) {
        const auto [settings, warnings] = collect_queue_jobs(query.options.list("cluster"), call.settings);
        return call.print(ask(query, settings, call.style, warnings));
    }
    if (call.options.has("loop") || call.options.has("wait")) {
        start_launcher();
    }
    if (const auto seconds = call.options.positive<double>("loop")) {
        keep_asking(query, call, *seconds);
    }
    add_sbatchs_answer(query, script, call.settings);
    return call.options.has("wait") ? wait_for_room(query, script, call) : call.print(ask_live(query, call));
}

}  // namespace gpu_report
