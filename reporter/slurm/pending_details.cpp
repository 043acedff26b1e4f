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
    std::vector<Job*> arrays;
    for (Job& job : jobs) {
        if (job.info.array) {
            begun.insert(job.info.array->parent);
        } else if (job.request.array != 0 && !job.request.most_tasks_running && job.gpus_wanted > 0) {
            arrays.push_back(&job);
        }
    }
    // Joined tasks mostly show in a list of reasons, or in a gap between their ids.
    const auto unlikely = std::stable_partition(arrays.begin(), arrays.end(), [](const Job* job) {
        return job->reason == "JobArrayTaskLimit" ||
               (job->reason + job->request.task_ids).find(',') != std::string::npos;
    });
    arrays.erase(std::remove_if(unlikely, arrays.end(),
                                [&](const Job* job) { return !begun.contains(job->request.array); }),
                 arrays.end());
    arrays.resize(std::min(arrays.size(), k_most_calls));
    std::vector<SlurmRequest> requests;
    for (const Job* job : arrays) {
        // The last task is the one least likely to have been split off.
        const std::string& ids = job->request.task_ids;
        const std::string range =
            ids.substr(ids.rfind(',') + 1, ids.find(':', ids.rfind(',') + 1) - ids.rfind(',') - 1);
        requests.push_back({fmt::format("array {}", job->request.array),
                            {"scontrol", "--oneliner", "show", "job",
                             fmt::format("{}_{}", job->request.array, split(range, "-").back())}});
    }
    const std::vector<CommandResult> results =
        requests.empty() ? std::vector<CommandResult>{} : client.run(requests);
    for (size_t i = 0; i < results.size(); ++i) {
        const std::string_view record = results[i].output;
        const auto most = KeyValues(record.substr(0, record.find(" JobName="))).number("ArrayTaskThrottle");
        arrays[i]->request.most_tasks_running = most > 0 ? most : std::nullopt;
    }
}

}  // namespace gpu_report
