#include <algorithm>
#include <chrono>
#include <iterator>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "reporter/cli/commands.h"
#include "reporter/hosts/host_list.h"
#include "reporter/hosts/queue.h"
#include "reporter/hosts/queue_ledger.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr size_t k_finished_jobs_shown = 20;

JobId job_in(const std::string& word) {
    const auto id = parse_number<JobId>(word);
    if (!id) {
        throw InputError("not_a_queue_job_number"_msg(quote(word)));
    }
    return *id;
}

std::string status_text(const QueueStatus& status, const std::string& alias, const TimeZone& zone,
                        const Style& style) {
    using Column = Table::Column;
    using State = QueueJob::State;
    Table table({{"title_job"_msg, Column::right},
                 {"title_state"_msg},
                 {"title_gpus"_msg},
                 {"title_start"_msg},
                 {"title_time"_msg, Column::right},
                 {"title_exit"_msg, Column::right},
                 {"title_name"_msg, Column::shrinks}});
    const auto is_over = [](const QueueJob& job) { return job.state > State::running; };
    const auto left_out =
        std::max<int64_t>(std::ranges::count_if(status.jobs, is_over) - int64_t{k_finished_jobs_shown}, 0);
    int64_t passed = 0;
    for (const QueueJob& job : status.jobs) {
        if (is_over(job) && passed++ < left_out) {
            continue;
        }
        const bool is_bad = job.state == State::failed || job.state == State::lost;
        table.add(
            {std::to_string(job.id),
             {job.state_name(), is_bad                        ? ink::k_red
                                : job.state == State::running ? ink::k_green
                                                              : ""},
             job.start ? verbatim(format_indices(job.gpu_indices())) : "queue_job_wants"_msg(job.gpu_count),
             job.start ? format_local(*job.start, zone) : "",
             job.start ? format_duration(std::max<Seconds>(job.end.value_or(status.now) - *job.start, 0))
                       : "",
             job.exit_code ? std::to_string(*job.exit_code) : "",
             job.title()});
    }
    return whole_line(status.is_running ? "queue_of_host_running"_msg(alias)
                                        : "queue_of_host_stopped"_msg(alias)) +
           (table.empty() ? "" : "\n" + table.draw(style)) +
           (left_out > 0 ? whole_line("json_has_earlier_jobs"_msg(left_out)) : "");
}

// On a terminal, only line breaks, returns and tabs keep their meaning.
std::string tamed(std::string_view bytes) {
    std::string text;
    for (size_t end = 0; !bytes.empty(); bytes.remove_prefix(std::min(end + 1, bytes.size()))) {
        end = std::min(bytes.find_first_of("\n\r\t"), bytes.size());
        text.append(printable(bytes.substr(0, end))).append(bytes.substr(end, 1));
    }
    return text;
}

ExitCode print_log(HostQueue& queue, JobId job, const Invocation& call) {
    for (int64_t offset = 0;;) {
        const LogPiece piece = queue.log(job, offset);
        call.print(Answer{call.style.width > 0 ? tamed(without_escapes(piece.bytes)) : piece.bytes, {}});
        offset = piece.next_offset;
        if (piece.bytes.size() < k_log_piece && (piece.job_is_over || !call.options.has("follow"))) {
            return ExitCode::answered;
        }
        std::this_thread::sleep_for(std::chrono::seconds(piece.bytes.size() < k_log_piece ? 1 : 0));
    }
}

HostJob job_request(const Options& flags, std::vector<std::string> words) {
    if (words.size() > 1) {
        std::ranges::transform(words, words.begin(), shell_word);
    }
    const auto text = [&](const char* flag) { return flags.text(flag).value_or(""); };
    return {join(words, " "), text("dir"), flags.positive<int>("gpus").value_or(1), text("conda"),
            text("name")};
}

void check_words(const Invocation& call, const std::string& action) {
    std::vector<std::string_view> flags{"servers", "state-dir", "config", "timezone",
                                        action == "logs" ? "follow" : "json"};
    if (action == "add") {
        flags.insert(flags.end(), {"gpus", "conda", "name"});
    }
    if (action == "add" || action == "install") {
        flags.emplace_back("dir");
    }
    call.allow_only(flags, verbatim("queue " + action));
    const size_t given = call.operands.size() - 2;
    const bool needs_one = action == "add" || action == "logs" || action == "cancel";
    const size_t most = action == "add" || action == "cancel" ? SIZE_MAX
                        : needs_one || action == "install"    ? 1
                                                              : 0;
    if (given > most || (needs_one && given == 0)) {
        throw InputError(action == "add" ? "action_takes_command"_msg(action)
                         : needs_one     ? "action_takes_job_number"_msg(action)
                         : most == 1     ? "action_takes_directory"_msg(action)
                                         : "action_takes_no_words"_msg(action));
    }
}

ExitCode run_queue(Invocation& call) {
    const std::string action =
        call.action_in(1, {"install", "add", "start", "stop", "status", "logs", "cancel"}, "queue");
    check_words(call, action);
    const Settings& settings = call.settings;
    const SshHost host = find_host(load_hosts(settings), call.operands[0]);
    const std::vector<std::string> rest(call.operands.begin() + 2, call.operands.end());
    if (action == "install") {
        const std::string directory =
            install_queue(settings, host, rest.empty() ? call.options.text("dir").value_or("") : rest[0]);
        return call.confirm("runner_is_in"_msg(host.alias, directory),
                            std::move(Json::object().set("directory", directory)));
    }
    HostQueue queue(host, settings.host_rules);
    if (action == "logs") {
        return print_log(queue, job_in(rest[0]), call);
    }
    JobId added = 0;
    if (action == "add") {
        added = queue.add(job_request(call.options, rest));
    } else if (action == "start") {
        queue.start();
    } else if (action == "stop") {
        queue.stop();
    } else {
        std::ranges::for_each(
            rest, [&](JobId job) { queue.cancel(job); }, job_in);
    }
    const QueueStatus status = queue.status();
    if (!status.is_installed && status.jobs.empty()) {
        throw InputError(about(host.alias, "no_queue_installed_in_install"_msg(queue.directory())));
    }
    call.warnings = warnings_of(status);
    record_queue(settings, host, status, call.warnings);
    if (action == "add") {
        return call.confirm("added_queue_job"_msg(added), std::move(Json::object().set("job", added)));
    }
    return call.print({[&] { return status_text(status, host.alias, call.settings.zone, call.style); },
                       [&] { return queue_json(status, call.settings.zone); }, nullptr});
}

}  // namespace

Verb queue_verb() {
    return {"queue",
            {{"--gpus"},
             {"--dir,--cwd"},
             {"--conda,--env"},
             {"--name"},
             {"--follow", Flag::on_off},
             {"--json"},
             {"--servers"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            SIZE_MAX,
            run_queue};
}

}  // namespace gpu_report
