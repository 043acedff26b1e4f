#include "reporter/checker/probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "reporter/util/ssh.h"
#include "reporter/util/subprocess.h"
#include "spank/base/embedded.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> health_files();

namespace {

constexpr size_t k_max_output = 4 << 20;

// The time-out is for two probes, and the pause between them.
int seconds_of(Patience patience, const CheckSettings& settings) {
    return std::max(static_cast<int>((patience == Patience::usual ? 0.4 : 3) * settings.timeout_seconds), 1);
}

// Up to Slurm 25.11 a job's cgroup is job_123. From 26.05 it has the job's SLUID, such as sEKNKTV3WPV500.
bool is_cgroup_of_job(std::string_view cgroups) {
    const auto is_job = [](std::string_view name) {
        return name.starts_with("job_") || name.starts_with("step_") ||
               (name.size() == 14 && name[0] == 's' && to_upper(name.substr(1)) == name.substr(1));
    };
    return std::ranges::any_of(split(cgroups, "\n"), [&](std::string_view line) {
        return line.find("slurm") != std::string_view::npos && std::ranges::any_of(split(line, "/"), is_job);
    });
}

class Prober {
public:
    Prober(const CheckSettings& settings, const GpuVendors& vendors, Patience patience)
        : m_patience(seconds_of(patience, settings)) {
        std::string parts;
        for (const GpuVendor* vendor : vendors) {
            parts += Framing::in_scope(vendor->names().key, vendor->probe_script());
        }
        m_script = fmt::format("{{\n{}patience={}\nprobe_vendors() {{\n{}}}\n{}}}\n", m_framing.prelude(),
                               m_patience, parts, embedded_text(health_files(), "probe.sh"));
    }

    std::vector<Probe> run(std::vector<Command> commands, bool over_ssh) const {
        for (Command& command : commands) {
            command.input = m_script;
            command.fatal_error = m_framing.marked("hung");
            command.max_output = k_max_output;
            command.in_own_session = true;
        }
        raise_open_file_limit();
        // Enough for a slow login and slow answers. The node itself notices a hang, long before.
        const std::chrono::seconds limit(2 * m_patience + 1);
        const size_t at_once = std::clamp(32 * std::thread::hardware_concurrency(), 64U, 256U);
        std::vector<Probe> probes;
        for (const CommandResult& result : run_commands(commands, limit, at_once)) {
            probes.push_back(read(result, over_ssh));
        }
        return probes;
    }

private:
    Probe read(const CommandResult& result, bool over_ssh) const {
        Probe probe{m_framing.sections_in(result.output),
                    result.errors.find(m_framing.marked("hung")) != std::string::npos};
        if (!probe.sections.has("cgroup") && over_ssh) {
            const SshFailure failure = ssh_failure(result);
            probe.problem = "checker_could_not_log_in"_msg(failure.text);
            probe.login_was_refused = failure.kind != SshFailure::unreachable;
        } else if (is_cgroup_of_job(probe.sections["cgroup"].text())) {
            probe.problem = over_ssh ? "login_landed_in_job"_msg : "check_runs_inside_job"_msg;
        } else if (!probe.has_hung && !probe.sections.has("end")) {
            probe.problem = "check_cut_off"_msg(result.outcome == CommandResult::Outcome::exited
                                                    ? "exit_status"_msg(result.status)
                                                    : result.failure());
        }
        return probe;
    }

    Framing m_framing;
    int m_patience;
    std::string m_script;
};

std::string host_of(const Node& node, std::string pattern) {
    for (const auto& [field, value] :
         {std::pair("{node}", node.name), {"{address}", node.address}, {"{hostname}", node.host_name}}) {
        const auto parts = split(pattern, field);
        pattern = join({parts.begin(), parts.end()}, value);
    }
    return pattern;
}

}  // namespace

std::vector<Probe> probe_nodes(const std::vector<const Node*>& nodes, const CheckSettings& settings,
                               const GpuVendors& vendors, Patience patience) {
    SshLogin login{{}, settings.ssh.user, settings.ssh.options};
    if (!settings.ssh.keyfile.empty()) {
        login.options.insert(login.options.end(), {"-i", settings.ssh.keyfile, "-o", "IdentitiesOnly=yes"});
    }
    login.options.insert(login.options.end(),
                         {"-o", fmt::format("ConnectTimeout={}", seconds_of(Patience::usual, settings)), "-o",
                          "ForwardAgent=no"});
    std::vector<Command> commands;
    for (const Node* node : nodes) {
        login.host = host_of(*node, settings.ssh.host);
        commands.push_back(ssh_command(login, "sh -s"));
    }
    return Prober(settings, vendors, patience).run(std::move(commands), true);
}

Probe probe_this_node(const CheckSettings& settings, const GpuVendors& vendors, Patience patience) {
    return Prober(settings, vendors, patience).run({Command{{"/bin/sh", "-s"}, {}, {}, {}}}, false).front();
}

}  // namespace gpu_report
