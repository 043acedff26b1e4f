#include "reporter/sources/slurm/client.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/support/error.h"

namespace gpu_report {

std::string output_of(const SlurmRequest& request, CommandResult result) {
    // Some releases exit with 0 after failing to reach a daemon, or with 1 when there is nothing to list.
    const bool failed_quietly =
        result.output.empty() && !request.on_output && result.errors.find("error") != std::string::npos;
    if ((result.ok() && !failed_quietly) || (result.errors.empty() && result.output.starts_with("No "))) {
        return std::move(result.output);
    }
    const std::string& program = request.arguments.front();
    const char* advice = "Check the controller with `scontrol ping`";
    if (result.outcome == CommandResult::Outcome::not_started) {
        advice = "Run gpu-report where Slurm's commands work, such as on a login node";
    } else if (program.starts_with("sacct")) {
        advice = "Check that slurmdbd runs and that you may read its jobs";
    } else if (result.outcome == CommandResult::Outcome::timed_out) {
        advice =
            "Check the controller with `scontrol ping`; if it is only slow, raise slurm_timeout in the "
            "config";
    }
    throw SourceError(fmt::format("cannot ask Slurm for its {}: {}: {}. {}", request.name, program,
                                  result.failure(), advice));
}

std::vector<std::string> SlurmClient::ask(const std::vector<SlurmRequest>& requests) {
    std::vector<std::string> outputs;
    for (CommandResult& result : run(requests)) {
        outputs.push_back(output_of(requests.at(outputs.size()), std::move(result)));
    }
    return outputs;
}

std::vector<CommandResult> LocalSlurm::run(const std::vector<SlurmRequest>& requests) {
    std::vector<std::string> environment = current_environment();
    std::erase_if(environment, [](const std::string& variable) {
        return std::ranges::any_of(k_disturbing_variables,
                                   [&](std::string_view prefix) { return variable.starts_with(prefix); });
    });
    environment.emplace_back("SLURM_BITSTR_LEN=0");
    std::vector<Command> commands;
    for (const SlurmRequest& request : requests) {
        commands.push_back({request.arguments, environment, {}, request.on_output});
        commands.back().environment->push_back("SLURM_TIME_FORMAT=" + request.time_format);
        auto& words = commands.back().arguments;
        if (!m_cluster.empty() && (words[0] == "scontrol" || words[0] == "squeue")) {
            words.insert(words.begin() + 1, "--clusters=" + m_cluster);
        }
    }
    return run_commands(commands, m_limit);
}

}  // namespace gpu_report
