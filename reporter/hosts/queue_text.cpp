#include "reporter/hosts/queue_text.h"

#include <algorithm>
#include <array>
#include <set>

#include "reporter/gpu/makes.h"
#include "reporter/hosts/script_messages.h"
#include "reporter/util/display_text.h"
#include "reporter/util/http_client.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using State = QueueJob::State;

std::optional<Time> time_in(std::string_view text) {
    const auto time = parse_number<Time>(text);
    return time > 0 && time < k_max_time ? time : std::nullopt;
}

// PID BORN BOOT START INDEX:UUID:MODEL,...
void read_claim(const std::vector<std::string_view>& claim, const GpuVendors& vendors, QueueJob& job) {
    job.state = State::running;
    job.start = time_in(claim[3]);
    for (const auto gpu : split(claim[4], ",")) {
        const auto parts = split(gpu, ":");
        if (const int index = parse_number<int>(parts[0]).value_or(-1);
            parts.size() == 3 && index >= 0 && index <= k_max_gpu_index) {
            job.gpus.push_back(
                {index, vendor_of_model(parts[2], vendors).type_of(parts[2]), std::string(parts[1]), {}});
        }
    }
}

// ID;SPEC;CLAIM;EXIT;CANCEL
std::optional<QueueJob> parse_job(std::string_view line, const GpuVendors& vendors) {
    const auto parts = split(line, ";");
    const auto spec = parts.size() == 5 ? split_words(parts[1]) : std::vector<std::string_view>{};
    QueueJob job;
    job.id = parse_number<JobId>(parts[0]).value_or(0);
    if (spec.size() < 6 || job.id == 0) {
        return std::nullopt;
    }
    job.submitted = time_in(spec[0]).value_or(0);
    job.gpu_count = parse_number<int>(spec[1]).value_or(0);
    size_t place = 2;
    for (std::string* text : {&job.command, &job.directory, &job.conda_env, &job.name}) {
        *text = url_decode(spec[place++].substr(1));
    }
    const auto claim = split_words(parts[2]);
    if (claim.size() == 5) {
        read_claim(claim, vendors, job);
    } else if (!claim.empty()) {
        job.state = State::cancelled;
    }
    if (const auto exit = split_words(parts[3]); exit.size() == 2) {
        job.exit_code = parse_number<int>(exit[0]);
        job.end = time_in(exit[1]);
        job.state = job.exit_code == 0 && parts[4].empty() ? State::done
                    : !parts[4].empty()                    ? State::cancelled
                    : job.exit_code                        ? State::failed
                                                           : State::lost;
    }
    return job;
}

}  // namespace

const char* QueueJob::state_name() const {
    constexpr std::array k_names = {"waiting", "running", "done", "failed", "cancelled", "lost"};
    return k_names.at(static_cast<size_t>(state));
}

std::vector<int> QueueJob::gpu_indices() const {
    std::vector<int> indices;
    std::ranges::transform(gpus, std::back_inserter(indices), &HeldGpu::index);
    return indices;
}

std::string QueueJob::title() const {
    return name.empty() ? shorten(printable(command.substr(0, 400)), 60) : name;
}

QueueStatus parse_queue_status(std::string_view text, const GpuVendors& vendors) {
    QueueStatus status;
    std::set<JobId> ids;
    for (const auto line : split(text, "\n")) {
        const std::string_view key = line.substr(0, line.find(' '));
        const std::string_view value = trim(line.substr(key.size()));
        if (key == "job" || key == "former_job") {
            // Queues of an earlier release each began at 1, and the present one comes first.
            if (auto job = parse_job(value, vendors);
                job && (ids.insert(job->id).second || job->state <= State::running)) {
                job->is_in_former_queue = key != "job";
                status.jobs.push_back(std::move(*job));
            }
        } else if (key == "daemon") {
            status.is_installed = true;
            status.is_running = value == "running";
        } else if (key == "usable") {
            status.usable_gpus = parse_number<int>(value);
        } else if (key == "now") {
            status.now = time_in(value).value_or(0);
        } else if (key == "version" || key == "user") {
            (key == "user" ? status.user : status.version) = value;
        } else if (key == "problem") {
            status.problem = verbatim(value);
        } else if (key == "problem_ids") {
            // A daemon of another release may have written the problem since.
            if (const Message problem = message_of_ids(value); problem == status.problem) {
                status.problem = problem;
            }
        }
    }
    std::ranges::stable_sort(status.jobs, {}, &QueueJob::id);
    return status;
}

std::string without_escapes(std::string_view output) {
    std::string text;
    for (size_t escape = 0; (escape = output.find('\x1b')) != std::string_view::npos;) {
        text += output.substr(0, escape);
        output.remove_prefix(escape + 1);
        // Each kind has its own last character. One that is never ended must not swallow the next line.
        size_t end = 0;
        if (output.starts_with(']')) {
            end = output.find_first_of("\a\x1b\n");
        } else {
            end = output.starts_with('[') ? output.find_first_not_of("0123456789:;<=>? ", 1)
                                          : output.find_first_not_of(" #()*+");
        }
        end = std::min(end, output.size());
        output.remove_prefix(end < output.size() && output[end] != '\n' && output[end] != '\x1b' ? end + 1
                                                                                                 : end);
    }
    return text.append(output);
}

}  // namespace gpu_report
