#include "reporter/model/run.h"

#include <fmt/core.h>

#include "spank/base/text.h"

namespace gpu_report {

std::string display_id(const JobInfo& job) {
    if (job.array) {
        return fmt::format("{}_{}", job.array->parent, job.array->position);
    }
    return job.het ? fmt::format("{}+{}", job.het->parent, job.het->position) : std::to_string(job.id);
}

std::optional<int64_t> count_array_tasks(std::string_view text) {
    int64_t tasks = 0;
    for (const auto range : split(text.substr(0, text.find('%')), ",")) {
        const auto parts = split(range, ":");
        const auto ends = split(parts.front(), "-");
        const auto first = parse_number<uint32_t>(ends.front());
        const auto last = parse_number<uint32_t>(ends.back());
        const auto step = parts.size() > 1 ? parse_number<uint32_t>(parts.back()) : 1U;
        if (!first || last < first || step < 1U) {
            return std::nullopt;
        }
        tasks += int64_t{(last.value() - *first) / step.value()} + 1;
    }
    return tasks;
}

bool read_job_id(std::string_view text, JobInfo& job) {
    const size_t mark = std::min(text.find('_'), text.find('+'));
    const auto id = parse_number<JobId>(text.substr(0, mark));
    const auto position = mark == std::string_view::npos ? 0 : parse_number<uint32_t>(text.substr(mark + 1));
    if (!id || *id == 0 || !position) {
        return false;
    }
    job.id = *id;
    if (mark != std::string_view::npos && text[mark] == '_') {
        job.array = {*id, *position};
        job.id_is_of_array = true;
    } else if (mark != std::string_view::npos) {
        // The parts of a heterogeneous job have consecutive ids.
        job.het = {*id, *position};
        job.id += *position;
    }
    return true;
}

std::optional<JobInfo> parse_job_id(std::string_view text) {
    JobInfo job;
    return read_job_id(text, job) ? std::optional(std::move(job)) : std::nullopt;
}

}  // namespace gpu_report
