#include "reporter/slurm/sbatch.h"

#include "reporter/util/subprocess.h"
#include "spank/base/text.h"

namespace gpu_report {

std::string ask_sbatch(const std::string& script, const std::vector<std::string>& options,
                       std::chrono::seconds limit) {
    constexpr size_t k_longest_answer = 2000;
    Command command{{"sbatch", "--test-only"}, current_environment(), script, nullptr};
    command.arguments.insert(command.arguments.end(), options.begin(), options.end());
    std::vector<std::string>& environment = command.environment.value();
    std::erase_if(environment,
                  [](const std::string& variable) { return variable.starts_with("SLURM_TIME_FORMAT="); });
    environment.emplace_back("SLURM_TIME_FORMAT=%s");
    const CommandResult result = run_command(command, limit);
    const std::string& errors = result.errors;
    return result.outcome == CommandResult::Outcome::exited
               ? to_valid_utf8(errors.substr(errors.size() - std::min(errors.size(), k_longest_answer)))
               : "";
}

}  // namespace gpu_report
