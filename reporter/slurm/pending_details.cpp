#include "reporter/slurm/pending_details.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "reporter/slurm/fields.h"
#include "spank/base/text.h"

namespace gpu_report {

std::map<JobId, std::string> read_excluded_nodes(SlurmClient& client) {
    const std::string text =
        client
            .ask(
                {{"excluded nodes",
                  {"squeue", "--all", "--local", "--noheader", "--sort=i", "--states=PD", "--format=%A %x"}}})
            .front();
    std::map<JobId, std::string> excluded;
    for (const std::string_view line : split(text, "\n")) {
        const size_t space = std::min(line.find(' '), line.size());
        if (const auto id = parse_number<JobId>(line.substr(0, space));
            id && !trim(line.substr(space)).empty()) {
            excluded[*id] = unless_null(trim(line.substr(space)));
        }
    }
    return excluded;
}

void add_array_throttles(SlurmClient& client, std::vector<Job>& jobs) {
    constexpr size_t k_most_calls = 8;
    std::set<JobId> begun;
    // For each array, the job of its waiting tasks, or else one task that waits by itself.
    std::map<JobId, Job*> waiting;
    for (Job& job : jobs) {
        if (job.info.array) {
            begun.insert(job.info.array->parent);
        }
        if (job.array() != 0 && job.is_waiting() && job.gpus_wanted > 0) {
            Job*& known = waiting[job.array()];
            known = known == nullptr || !job.info.array ? &job : known;
        }
    }
    std::vector<Job*> arrays;
    for (const auto& [array, job] : waiting) {
        arrays.insert(arrays.end(), job->request.most_tasks_running ? 0 : 1, job);
    }
    // Joined tasks mostly show in a list of reasons, or in a gap between their ids.
    const auto unlikely = std::stable_partition(arrays.begin(), arrays.end(), [](const Job* job) {
        return job->info.array || job->reason == "JobArrayTaskLimit" ||
               (job->reason + job->request.task_ids).find(',') != std::string::npos;
    });
    arrays.erase(
        std::remove_if(unlikely, arrays.end(), [&](const Job* job) { return !begun.contains(job->array()); }),
        arrays.end());
    arrays.resize(std::min(arrays.size(), k_most_calls));
    std::vector<SlurmRequest> requests;
    for (const Job* job : arrays) {
        // The last task is the one least likely to have been split off.
        const std::string ids =
            job->info.array ? std::to_string(job->info.array->position) : job->request.task_ids;
        const std::string range =
            ids.substr(ids.rfind(',') + 1, ids.find(':', ids.rfind(',') + 1) - ids.rfind(',') - 1);
        requests.push_back({fmt::format("array {}", job->array()),
                            {"scontrol", "--oneliner", "show", "job",
                             fmt::format("{}_{}", job->array(), split(range, "-").back())}});
    }
    const std::vector<CommandResult> results =
        requests.empty() ? std::vector<CommandResult>{} : client.run(requests);
    for (size_t i = 0; i < results.size(); ++i) {
        const std::string_view record = results[i].output;
        const auto most = KeyValues(record.substr(0, record.find(" JobName="))).number("ArrayTaskThrottle");
        arrays[i]->request.most_tasks_running = most > 0 ? most : std::nullopt;
    }
    for (Job& job : jobs) {
        if (const auto known = waiting.find(job.array()); known != waiting.end()) {
            job.request.most_tasks_running = known->second->request.most_tasks_running;
        }
    }
}

}  // namespace gpu_report
