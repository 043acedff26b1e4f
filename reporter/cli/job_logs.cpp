#include "reporter/cli/job_logs.h"

#include "reporter/model/history.h"
#include "reporter/scheduler/request/batch_script.h"
#include "reporter/util/file_system.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

constexpr uint64_t k_end_bytes = 64 << 10;
constexpr std::chrono::seconds k_patience{2};

std::string path_in(const std::string& directory, const std::string& name) {
    return name.starts_with('/') ? name : directory + "/" + name;
}

// Slurm keeps the line without its quotes, and the script may have changed since. So these are guesses.
std::vector<std::string> patterns_in(const OutputFiles& files) {
    constexpr size_t k_largest_script = 4 << 20;
    std::vector<std::string> patterns;
    std::string_view before;
    for (const std::string_view word : split_words(files.submit_line)) {
        if (before == "-o" || before == "-e" || before == "--output" || before == "--error") {
            patterns.emplace_back(word);
        } else if (word.starts_with("--output=") || word.starts_with("--error=")) {
            patterns.emplace_back(word.substr(word.find('=') + 1));
        } else if (word.size() > 2 && (word.starts_with("-o") || word.starts_with("-e"))) {
            patterns.emplace_back(word.substr(2));
        } else if (const auto script =
                       read_file(path_in(files.directory, std::string(word)), k_largest_script);
                   script && script->starts_with("#!")) {
            try {
                Warnings told_by_fit;
                for (const auto& [name, value] : read_batch_script(*script, "", told_by_fit, true)) {
                    patterns.insert(patterns.end(), name == "output" || name == "error" ? 1 : 0, value);
                }
            } catch (const InputError&) {
                break;
            }
        }
        before = word;
    }
    return patterns;
}

std::vector<OutputEnd> ends_of(const JobInAnswer& job, const OutputFiles& files) {
    JobInfo info = parse_job_id(job.display_id).value_or(JobInfo{});
    info.id = job.id;
    info.user = job.user;
    info.name = job.name;
    std::vector<std::string> paths = files.patterns.empty() ? patterns_in(files) : files.patterns;
    paths.emplace_back(info.array ? "slurm-%A_%a.out" : "slurm-%j.out");
    for (std::string& path : paths) {
        path = path_in(files.directory, expand_output_pattern(path, info, job.first_node));
    }
    std::vector<OutputEnd> ends;
    for (const std::string& path : distinct(std::move(paths))) {
        const Fd file = open_regular_file(path);
        const FileInfo facts = file ? info_of(file.get()).value_or(FileInfo{}) : FileInfo{};
        // Another job may have the same file.
        if (facts.size == 0 || facts.modified() < job.start - k_clock_tolerance ||
            (job.is_over && facts.modified() > job.end + k_clock_tolerance)) {
            continue;
        }
        std::string text(std::min(facts.size, k_end_bytes), '\0');
        text.resize(read_at(file.get(), text.data(), text.size(), facts.size - text.size(), path));
        ends.push_back({path, facts.size > k_end_bytes ? text.substr(text.find_first_of("\n\r") + 1) : text});
    }
    return ends;
}

}  // namespace

std::vector<std::vector<OutputEnd>> JobLogs::read(const std::vector<JobInAnswer>& jobs,
                                                  std::vector<Message>& notes) {
    using Ends = std::vector<std::vector<OutputEnd>>;
    std::vector<JobId> unknown;
    for (const JobInAnswer& job : jobs) {
        unknown.insert(unknown.end(), m_files.contains({job.id, job.start}) ? 0 : 1, job.id);
    }
    if (!unknown.empty()) {
        LocalSlurm slurm(m_settings.slurm_timeout);
        m_files.merge(ask_output_files(slurm, unknown));
    }
    std::vector<OutputFiles> files;
    std::ranges::transform(jobs, std::back_inserter(files), [&](const JobInAnswer& job) {
        return m_files[{job.id, job.start}];
    });
    const auto read_all = [jobs, files] {
        Ends ends(jobs.size());
        for (size_t i = 0; i < jobs.size(); ++i) {
            ends[i] = files[i].directory.empty() ? std::vector<OutputEnd>{} : ends_of(jobs[i], files[i]);
        }
        return ends;
    };
    try {
        return jobs.empty() ? Ends{} : TimedTask<Ends>(read_all, k_patience, m_breaker).get();
    } catch (const std::runtime_error& error) {
        notes.push_back("cannot_read_jobs_output"_msg(message_of(error)));
        return Ends(jobs.size());
    }
}

}  // namespace gpu_report
