#include "reporter/slurm/client.h"

#include <algorithm>
#include <map>

#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

bool is_plain_show(const SlurmRequest& request) {
    const auto& words = request.arguments;
    return words.front() == "scontrol" && words.size() > 2 && words[words.size() - 2] == "show" &&
           request.time_format == "%s";
}

// A result for each line of the input. None if the output cannot be told apart, or one command alone has
// failed.
std::vector<CommandResult> split_session(CommandResult session, std::string_view input) {
    const auto lines = split(trim(input), "\n");
    if (session.outcome != CommandResult::Outcome::exited ||
        session.errors.find("Unable to contact") != std::string::npos) {
        session.output.clear();
        return {lines.size(), session};
    }
    session.output.insert(0, "\n");
    const auto parts = split(session.output, "\nscontrol: ");
    if (!session.ok() || tells_of_failure(session.errors) || parts.size() != lines.size() + 2) {
        return {};
    }
    std::vector<CommandResult> results(lines.size());
    for (size_t i = 0; i < lines.size(); ++i) {
        // With readline, the command is echoed after the prompt.
        const std::string_view text = parts[i + 1];
        results[i].output = trim(text.substr(text.starts_with(lines[i]) ? lines[i].size() : 0));
        // The errors of a session do not say which command they are of.
        if (results[i].output.empty() && !session.errors.empty()) {
            return {};
        }
        results[i].output += '\n';
    }
    return results;
}

Message subject_of(const SlurmRequest& request) {
    static const std::map<std::string_view, MessageId> subjects{
        {"accounts", "asked_accounts"_msg},
        {"associations", "asked_associations"_msg},
        {"caller", "asked_caller"_msg},
        {"clusters", "asked_clusters"_msg},
        {"configuration", "asked_configuration"_msg},
        {"coordinators", "asked_coordinators"_msg},
        {"database settings", "asked_database_settings"_msg},
        {"default accounts", "asked_default_accounts"_msg},
        {"excluded nodes", "asked_excluded_nodes"_msg},
        {"fair shares", "asked_fair_shares"_msg},
        {"job details", "asked_job_details"_msg},
        {"job history", "asked_job_history"_msg},
        {"jobs", "asked_jobs"_msg},
        {"nodes", "nodes"_msg},
        {"partitions", "asked_partitions"_msg},
        {"reservations", "asked_reservations"_msg},
        {"topology", "asked_topology"_msg},
        {"use of limits", "asked_use_of_limits"_msg},
        {"users", "asked_users"_msg}};
    const auto known = subjects.find(request.name);
    return known == subjects.end() ? verbatim(request.name) : known->second;
}

}  // namespace

bool tells_of_failure(std::string_view errors) {
    const std::string text = to_lower(errors);
    constexpr auto k_failures = std::to_array<std::string_view>(
        {"unable to contact", "problem talking to the database", "problem with query", "dbd_get_",
         "sending persistinit", "too wide", "too large", "slurm_load_", "access/permission denied",
         "response type not", "fatal:"});
    return std::ranges::any_of(k_failures,
                               [&](std::string_view words) { return text.find(words) != std::string::npos; });
}

std::string output_of(const SlurmRequest& request, CommandResult result) {
    // Some releases exit with 0 after failing to reach a daemon, or with 1 when there is nothing to list.
    const bool has_failed = result.output.empty() && tells_of_failure(result.errors);
    const bool lists_nothing = result.output.starts_with("No ") && !tells_of_failure(result.errors);
    if ((result.ok() && !has_failed) || lists_nothing) {
        return std::move(result.output);
    }
    const std::string& program = request.arguments.front();
    Message advice = "check_controller_with_scontrol_ping"_msg;
    if (result.outcome == CommandResult::Outcome::not_started) {
        advice = "run_gpu_report_where_slurm"_msg;
    } else if (program.starts_with("sacct")) {
        advice = "check_slurmdbd_runs_and_you"_msg;
    } else if (result.outcome == CommandResult::Outcome::timed_out) {
        advice = joined({advice, "if_only_slow_raise_slurm"_msg}, "; ");
    }
    const Message failure =
        joined({"cannot_ask_slurm_for"_msg(subject_of(request)), about(program, result.failure())}, ": ");
    throw SourceError(joined({failure, advice}, ". "));
}

std::vector<std::string> SlurmClient::ask(const std::vector<SlurmRequest>& requests) {
    std::vector<std::string> outputs;
    for (CommandResult& result : run(requests)) {
        outputs.push_back(output_of(requests.at(outputs.size()), std::move(result)));
    }
    return outputs;
}

Command LocalSlurm::command_for(const SlurmRequest& request) const {
    std::vector<std::string> environment = current_environment();
    std::erase_if(environment, [](const std::string& variable) {
        return variable.starts_with("TERM=") || variable.starts_with("INPUTRC=") ||
               std::ranges::any_of(k_disturbing_variables,
                                   [&](std::string_view prefix) { return variable.starts_with(prefix); });
    });
    environment.insert(environment.end(), {"SLURM_BITSTR_LEN=0", "SLURM_TIME_FORMAT=" + request.time_format,
                                           "TERM=dumb", "INPUTRC=/dev/null"});
    // It prints seconds in any zone, but without this it looks at /etc/localtime for each of them.
    if (request.arguments.front() == "squeue") {
        std::erase_if(environment, [](const std::string& variable) { return variable.starts_with("TZ="); });
        environment.emplace_back("TZ=UTC0");
    }
    Command command{request.arguments, std::move(environment), {}, request.on_output};
    auto& words = command.arguments;
    if (!m_cluster.empty() && (words[0] == "scontrol" || words[0] == "squeue" || words[0] == "sshare")) {
        words.insert(words.begin() + 1, "--clusters=" + m_cluster);
    }
    return command;
}

// Each Slurm command first reads slurm.conf, which at 1,000 nodes takes longer than its answer. So one
// scontrol is given all the plain "show" requests on its standard input.
std::vector<CommandResult> LocalSlurm::run(const std::vector<SlurmRequest>& requests) {
    const bool combines = std::ranges::count_if(requests, is_plain_show) > 1;
    std::vector<Command> commands;
    Command session = command_for({"", {"scontrol", "--all", "--details", "--oneliner"}});
    session.fatal_error = "Unable to contact";
    for (const SlurmRequest& request : requests) {
        if (combines && is_plain_show(request)) {
            session.input += "show " + request.arguments.back() + "\n";
        } else {
            commands.push_back(command_for(request));
        }
    }
    if (!combines) {
        return run_commands(commands, m_limit);
    }
    commands.push_back(session);
    std::vector<CommandResult> own = run_commands(commands, m_limit);
    std::vector<CommandResult> shown = split_session(std::move(own.back()), session.input);
    if (shown.empty()) {
        commands.clear();
        for (const SlurmRequest& request : requests) {
            if (is_plain_show(request)) {
                commands.push_back(command_for(request));
            }
        }
        shown = run_commands(commands, m_limit);
    }
    std::vector<CommandResult> results;
    auto next_own = own.begin();
    auto next_shown = shown.begin();
    for (const SlurmRequest& request : requests) {
        results.push_back(std::move(is_plain_show(request) ? *next_shown++ : *next_own++));
    }
    return results;
}

}  // namespace gpu_report
