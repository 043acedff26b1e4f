#pragma once

#include <array>
#include <chrono>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "reporter/util/subprocess.h"
#include "spank/base/random_id.h"
#include "spank/record/record.h"

namespace gpu_report {

struct SlurmRequest {
    std::string name;  // what is asked, such as "nodes"; it names a snapshot's file
    std::vector<std::string> arguments;
    std::string time_format = "%s";
    std::function<void(std::string_view)> on_output = nullptr;
};

// Runs Slurm's commands, so one binary serves every release.
class SlurmClient {
public:
    SlurmClient() = default;
    SlurmClient(const SlurmClient&) = delete;
    SlurmClient& operator=(const SlurmClient&) = delete;
    virtual ~SlurmClient() = default;

    // Runs the requests side by side.
    virtual std::vector<CommandResult> run(const std::vector<SlurmRequest>& requests) = 0;

    // Each request's output. Throws SourceError if one fails.
    std::vector<std::string> ask(const std::vector<SlurmRequest>& requests);

    virtual Time now() const { return std::time(nullptr); }

    // Older snapshots hold less.
    static constexpr int k_newest_format = 3;
    virtual int format() const { return k_newest_format; }

    // Random text that no job name can hold, with which requests mark the ends of fields.
    const std::string& token() const { return m_token; }

protected:
    std::string m_token = "~" + random_id().substr(4) + "~";
};

// Whether a command's standard error says that it got no answer. Most "error:" lines do not: a client prints
// one for a setting that it dislikes, or for a daemon whose backup then answers.
bool tells_of_failure(std::string_view errors);

// The output of a request that ran well. Throws SourceError, with advice, for any other.
std::string output_of(const SlurmRequest& request, CommandResult result);

// How the names of the variables begin that would filter or reformat what Slurm's commands print.
constexpr std::array<std::string_view, 12> k_disturbing_variables = {
    "SINFO_",     "SQUEUE_",    "SACCT_",      "SACCTMGR_",         "SCONTROL_",        "SLURM_CLUSTERS",
    "SLURM_JSON", "SLURM_YAML", "SLURM_DEBUG", "SLURM_TIME_FORMAT", "SLURM_BITSTR_LEN", "SREPORT_"};

// slurmdbd can take minutes over a busy week.
constexpr std::chrono::seconds k_database_timeout{900};

class LocalSlurm : public SlurmClient {
public:
    // With a name, asks that cluster of Slurm's own multi-cluster set-up.
    explicit LocalSlurm(std::chrono::seconds limit, std::string cluster = {})
        : m_limit(limit), m_cluster(std::move(cluster)) {}
    std::vector<CommandResult> run(const std::vector<SlurmRequest>& requests) override;

private:
    Command command_for(const SlurmRequest& request) const;

    std::chrono::seconds m_limit;
    std::string m_cluster;
};

}  // namespace gpu_report
