#include "reporter/slurm/ssh_client.h"

#include <fmt/core.h>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/framing.h"
#include "reporter/util/ssh_connection.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_replay =
    R"(replay() { cat "$dir/$1.out" && read -r status <"$dir/$1.status" && return "$status"; }
)";

// Runs the requests side by side, and then prints each one's output and errors as two sections.
std::string script_for(const std::vector<SlurmRequest>& requests, const std::string& setup,
                       const Framing& framing) {
    std::vector<std::string> patterns;
    for (const auto prefix : k_disturbing_variables) {
        patterns.push_back(std::string(prefix) + "*");
    }
    std::string script = fmt::format(
        "{{ :\n{}\n}} </dev/null\nfor name in $(env | cut -d= -f1); do case $name in {}) unset \"$name\" ;; "
        "esac; done\n"
        "dir=$(mktemp -d) || exit\ntrap 'rm -rf \"$dir\"' EXIT\ntrap exit HUP PIPE TERM\n",
        setup, join(patterns, "|"));
    std::string report;
    for (size_t i = 0; i < requests.size(); ++i) {
        script += "(SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=" + shell_word(requests[i].time_format);
        for (const std::string& word : requests[i].arguments) {
            script += " " + shell_word(word);
        }
        script += fmt::format(
            " >\"$dir/{0}.out\" 2>\"$dir/{0}.err\"; echo $? >\"$dir/{0}.status\") </dev/null &\n", i);
        report += fmt::format("section {0}.out replay {0}\nsection {0}.err cat \"$dir/{0}.err\"\n", i);
    }
    return script + "wait\n" + framing.prelude() + k_replay + report + "section end true\n";
}

}  // namespace

std::vector<CommandResult> SshSlurm::run(const std::vector<SlurmRequest>& requests) {
    const Framing framing;
    const CommandResult login = run_over_ssh({m_place.destination, {}, m_place.ssh_options}, "sh -l -s",
                                             script_for(requests, m_place.setup, framing), m_limit);
    const Sections sections = framing.sections_in(login.output);
    if (!sections.has("end")) {
        const Message failure = joined({"ssh"_msg(m_place.destination), login.failure()}, ": ");
        throw SourceError(joined({failure, "check_ssh_sinfo_works_without"_msg(m_place.destination)}, ". "));
    }
    std::vector<CommandResult> results(requests.size());
    for (size_t i = 0; i < results.size(); ++i) {
        const Section& answer = sections[fmt::format("{}.out", i)];
        results[i].status = answer.status.value_or(1);
        results[i].output = answer.output;
        results[i].errors = sections[fmt::format("{}.err", i)].output;
        if (results[i].status == 127) {
            throw SourceError(
                "not_on_path_at_say"_msg(requests[i].arguments[0], m_place.destination, m_place.name));
        }
    }
    return results;
}

}  // namespace gpu_report
