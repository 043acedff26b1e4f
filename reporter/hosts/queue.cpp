#include "reporter/hosts/queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iterator>
#include <optional>
#include <string_view>

#include "reporter/hosts/host_list.h"
#include "reporter/hosts/script_messages.h"
#include "reporter/hosts/scripts.h"
#include "reporter/ledger/index/checksum.h"
#include "reporter/util/calendar.h"
#include "reporter/util/display_text.h"
#include "reporter/util/framing.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A cancelled job has ten seconds to end.
constexpr std::chrono::seconds k_limit{90};
constexpr size_t k_max_job_bytes = 64 << 10;

std::string runner_version() {
    const std::string runner = runner_script(host_vendors());
    return fmt::format("{:016x}", checksum_of(runner.data(), runner.size()));
}

Json time_json(std::optional<Time> time, const TimeZone& zone) {
    return time ? Json(format_iso(*time, zone)) : Json(nullptr);
}

bool is_too_large(const QueueJob& job, const QueueStatus& status) {
    return status.usable_gpus && job.gpu_count > *status.usable_gpus;
}

// `next` is the waiting job that will start first, if that is an earlier one.
Message why_waiting(const QueueJob& job, const QueueStatus& status, const QueueJob* next) {
    if (job.is_in_former_queue) {
        return "waits_in_former_queue"_msg;
    }
    if (is_too_large(job, status)) {
        return "job_would_never_start_asks"_msg(std::to_string(job.gpu_count),
                                                std::to_string(status.usable_gpus.value_or(0)));
    }
    if (!status.is_running || !status.problem.empty()) {
        return status.is_running ? "jobs_cannot_start"_msg(status.problem) : "waits_as_queue_stopped"_msg;
    }
    return next != nullptr ? "waits_behind_job"_msg(std::to_string(next->id))
                           : "waits_for_free_gpus"_msg(job.gpu_count);
}

}  // namespace

std::string queue_directory(const SshHost& host) {
    return host.queue_dir.empty() ? k_default_queue_dir : host.queue_dir;
}

std::string HostQueue::call(const std::vector<std::string>& words, const std::string& variables) {
    const Framing framing;
    std::vector<std::string> quoted;
    std::ranges::transform(words, std::back_inserter(quoted), shell_word);
    const std::string script = variables + assignment("queue_dir", directory()) + framing.prelude() +
                               common_script(m_connection.host()) + script_text("former_queues.sh") +
                               script_text("queue.sh") + "main() (" + join(quoted, " ") +
                               ")\nsection reply main";
    Section reply;
    try {
        reply = framing.sections_in(m_connection.run(script, k_limit))["reply"];
    } catch (const SourceError& error) {
        throw_failure(m_connection.host(), {}, message_of(error));
    }
    if (reply.status != 0) {
        throw_failure(m_connection.host(), reply.status, message_in_output(reply.text()));
    }
    return std::string(reply.text());
}

std::vector<std::string> HostQueue::with_rule(std::vector<std::string> words) const {
    words.insert(words.end(), {std::to_string(std::lround(std::ceil(m_connection.rules().busy_percent))),
                               std::to_string(m_connection.rules().busy_memory_mib)});
    return words;
}

void HostQueue::install() {
    call(with_rule({"install_runner", runner_version()}),
         assignment("runner", runner_script(host_vendors())));
}

std::string HostQueue::call_updated(std::vector<std::string> words) {
    words.insert(words.begin(), {"updated", runner_version()});
    return call(words, assignment("runner", runner_script(host_vendors())));
}

void HostQueue::start() {
    call_updated(with_rule({"gpuq", "start"}));
}

void HostQueue::stop() {
    call({"stop_queues"});
}

JobId HostQueue::add(const HostJob& request) {
    if (trim(request.command).empty() || request.gpus < 1) {
        throw InputError("job_needs_command_and_one"_msg);
    }
    if (request.command.size() + request.directory.size() + request.name.size() > k_max_job_bytes) {
        throw InputError("command_past_limit_64_kib"_msg);
    }
    const std::string reply =
        call_updated({"add_job", std::to_string(request.gpus), request.command,
                      request.directory.empty() ? "~" : request.directory, request.conda_env, request.name});
    const auto id = parse_number<JobId>(reply);
    if (!id) {
        throw_failure(m_connection.host(), {}, "runner_answered"_msg(quote(reply)));
    }
    return *id;
}

void HostQueue::cancel(JobId job, bool only_if_waiting) {
    call({"with_queue_of", std::to_string(job), "cancel_job", std::to_string(job),
          only_if_waiting ? "only-if-waiting" : ""},
         assignment("runner", runner_script(host_vendors())));
}

QueueStatus HostQueue::status() {
    return parse_queue_status(call({"status_if_installed"}), host_vendors());
}

LogPiece HostQueue::log(JobId job, int64_t offset) {
    return log_piece({"with_queue_of", std::to_string(job), "gpuq", "log", std::to_string(job),
                      std::to_string(offset), std::to_string(k_log_piece)});
}

LogEnd HostQueue::end_of_log(JobId job) {
    constexpr size_t k_bytes_read = 16 << 20;
    constexpr size_t k_bytes_shown = 64 << 10;
    const LogPiece piece = log_piece({"with_queue_of", std::to_string(job), "end_of_log", std::to_string(job),
                                      std::to_string(k_bytes_read), std::to_string(k_bytes_shown)});
    std::string text = without_escapes(piece.bytes);
    std::erase_if(text, [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t'; });
    return {std::move(text),
            piece.next_offset > std::ssize(piece.bytes) || piece.bytes.size() >= k_bytes_shown};
}

LogPiece HostQueue::log_piece(const std::vector<std::string>& request) {
    const std::string reply = call(request);
    const size_t head = reply.find('\n');
    const auto words = split_words(std::string_view(reply).substr(0, head));
    if (head == std::string::npos || words.size() != 2) {
        throw_failure(m_connection.host(), {}, "runner_answered"_msg(quote(reply)));
    }
    std::string bytes = reply.substr(head + 1, reply.size() - head - 2);
    const int64_t next = parse_number<int64_t>(words[1]).value_or(0) + std::ssize(bytes);
    return {std::move(bytes), next, words[0] == "over"};
}

void refuse_to_leave_queue_in_use(const SshHost& host, const HostRules& rules) {
    HostQueue queue(host, rules);
    if (const QueueStatus status = queue.status();
        status.is_running || std::ranges::any_of(status.jobs, [](const QueueJob& job) {
            return job.state <= QueueJob::State::running && !job.is_in_former_queue;
        })) {
        throw InputError(about(host.alias, "queue_in_in_use_let"_msg(queue.directory())));
    }
}

std::string install_queue(const Settings& settings, SshHost host, const std::string& directory) {
    const std::string listed = host.queue_dir;
    if (!directory.empty() && directory != queue_directory(host)) {
        refuse_to_leave_queue_in_use(host, settings.host_rules);
        host.queue_dir = directory;
    }
    HostQueue queue(host, settings.host_rules);
    queue.install();
    if (queue.directory() != listed) {
        edit_host(settings.hosts_file, host.alias,
                  [&](SshHost& entry) { entry.queue_dir = queue.directory(); });
    }
    return queue.directory();
}

Warnings warnings_of(const QueueStatus& status) {
    Warnings warnings;
    bool has_waiting = false;
    std::vector<std::string> elsewhere;
    for (const QueueJob& job : status.jobs) {
        if (job.is_in_former_queue && job.state <= QueueJob::State::running) {
            elsewhere.push_back(std::to_string(job.id));
        } else if (job.state == QueueJob::State::waiting) {
            has_waiting = true;
            if (is_too_large(job, status)) {
                warnings.push_back(about(std::to_string(job.id), why_waiting(job, status, nullptr)));
            }
        }
    }
    if (!elsewhere.empty()) {
        warnings.push_back("jobs_in_former_queue"_msg(listed(elsewhere)));
    }
    if (has_waiting && !status.is_running) {
        warnings.emplace_back("jobs_waiting_but_queue_stopped"_msg);
    } else if (has_waiting && !status.problem.empty()) {
        warnings.push_back("jobs_cannot_start"_msg(status.problem));
    }
    if (status.is_installed && status.version != runner_version()) {
        warnings.emplace_back("runner_from_another_release_install"_msg);
    }
    return warnings;
}

Json queue_json(const QueueStatus& status, const TimeZone& zone) {
    Json jobs = Json::array();
    const QueueJob* next = nullptr;
    for (const QueueJob& job : status.jobs) {
        Json item = Json::object();
        item.set("id", job.id)
            .set("state", job.state_name())
            .set("name", text_or_null(job.name))
            .set("command", job.command);
        item.set("directory", job.directory)
            .set("conda_env", text_or_null(job.conda_env))
            .set("gpu_count", job.gpu_count)
            .set("gpus", job.gpu_indices());
        item.set("submitted", time_json(job.submitted, zone))
            .set("start", time_json(job.start, zone))
            .set("end", time_json(job.end, zone));
        const bool is_waiting = job.state == QueueJob::State::waiting;
        jobs.add(item.set("exit_code", job.exit_code)
                     .set("reason", text_or_null(is_waiting ? why_waiting(job, status, next).text() : "")));
        next = next == nullptr && is_waiting && !job.is_in_former_queue && !is_too_large(job, status) ? &job
                                                                                                      : next;
    }
    return std::move(Json::object()
                         .set("installed", status.is_installed)
                         .set("running", status.is_running)
                         .set("jobs", jobs));
}

}  // namespace gpu_report
