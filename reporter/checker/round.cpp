#include "reporter/checker/round.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <iterator>
#include <thread>
#include <utility>
#include <vector>

#include "reporter/checker/actions.h"
#include "reporter/checker/check_history.h"
#include "reporter/checker/diagnosis.h"
#include "reporter/checker/selection.h"
#include "reporter/mail/mail.h"
#include "reporter/model/names.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// An admin who resumes a node has dealt with what the kernel had logged until then.
void notice_resumption(const Node& node, NodeHealth& health) {
    if (health.was_drained && !is_out_of_service(node)) {
        for (const Fault& fault : std::exchange(health.faults, {})) {
            if (!fault.event.empty()) {
                health.forgiven_events.push_back(fault.event);
            }
        }
    }
    health.was_drained = is_out_of_service(node);
    if (!has_state(node, "drain") || node.reason != health.drain_reason) {
        health.drain_reason.clear();
    }
}

const Fault* find_same(const std::vector<Fault>& faults, const Fault& fault) {
    const auto found =
        std::ranges::find_if(faults, [&](const Fault& other) { return other.is_same_as(fault); });
    return found == faults.end() ? nullptr : &*found;
}

void remember(Diagnosis found, NodeHealth& health) {
    for (Fault& fault : found.faults) {
        const Fault* known = find_same(health.faults, fault);
        fault.since = known != nullptr ? known->since : std::time(nullptr);
        fault.is_mailed = known != nullptr && known->is_mailed;
    }
    for (const Fault& known : health.faults) {
        // The kernel's message leaves the window, but its GPU still needs a reset.
        const bool awaits_reset = !known.event.empty() && health.was_drained &&
                                  found.boot_id == health.boot_id &&
                                  find_same(found.withdrawn, known) == nullptr;
        const bool is_hidden = !found.saw_gpus && !found.faults.empty() && known.gpu.is_known();
        if ((awaits_reset || is_hidden) && find_same(found.faults, known) == nullptr) {
            found.faults.push_back(known);
        }
    }
    std::erase_if(health.forgiven_events,
                  [&](const std::string& event) { return std::ranges::count(found.events, event) == 0; });
    health.faults = std::move(found.faults);
    health.boot_id = found.boot_id;
    health.checked = std::time(nullptr);
    health.login_failure_is_mailed = false;
}

class Round {
public:
    Round(const Settings& settings, const std::optional<std::string>& this_node, const CheckLog& log)
        : m_rules(settings.check),
          m_this_node(this_node),
          m_log(log),
          m_slurm(settings.slurm_timeout),
          m_history(settings, read_slurm(), m_report.warnings),
          m_known(m_history.load()) {
        m_report.zone = settings.zone;
    }

    CheckReport run() {
        HealthByNode touched;
        for (const Node& node : m_nodes) {
            if (const auto known = m_known.find(node.name); known != m_known.end()) {
                notice_resumption(node, known->second);
                touched.insert(*known);
            }
        }
        examine(chosen_nodes());
        m_history.add_jobs(m_report.nodes);
        Actions actions(m_slurm, m_rules);
        for (NodeCheck& check : m_report.nodes) {
            actions.take(check, m_known[check.name]);
            write_log(check);
        }
        if (m_rules.email.is_enabled) {
            mail_changes();
        }
        for (const auto& [name, health] : m_known) {
            if (touched.contains(name) || (health.is_worth_keeping() &&
                                           std::ranges::count(m_report.nodes, name, &NodeCheck::name) > 0)) {
                touched[name] = health;
            }
        }
        m_history.save(touched);
        std::ranges::for_each(m_report.warnings, [&](const Message& warning) { m_log.error(warning); });
        m_log.info("round_checked"_msg(summary_of(m_report)));
        return std::move(m_report);
    }

private:
    // Returns the cluster's name.
    std::string read_slurm() {
        SlurmRequest nodes = nodes_request();
        if (m_this_node) {
            nodes.arguments.push_back(*m_this_node);
        }
        std::vector<CommandResult> answers = m_slurm.run({nodes, config_request()});
        if (m_this_node && answers[0].output.find(" not found") != std::string::npos && !answers[0].ok()) {
            throw InputError("this_node_unknown"_msg(quote(*m_this_node)));
        }
        m_nodes = parse_nodes(output_of(nodes, std::move(answers[0])), m_report.warnings, NodeChoice::all);
        return m_report.cluster = parse_config(output_of(config_request(), std::move(answers[1]))).cluster;
    }

    std::vector<const Node*> chosen_nodes() {
        std::vector<const Node*> chosen = m_this_node
                                              ? std::vector<const Node*>{}
                                              : select_nodes(m_nodes, m_rules.nodes, m_report.warnings);
        for (const Node& node : m_nodes) {
            const auto known = m_known.find(node.name);
            const bool may_resume =
                m_rules.resumes && known != m_known.end() && !known->second.drain_reason.empty();
            const bool is_excluded =
                !m_rules.nodes.excluded.empty() && is_selected(m_rules.nodes.excluded, node.name);
            if ((may_resume || (m_this_node && !node.gpus.empty())) && !is_excluded &&
                std::ranges::count(chosen, &node) == 0) {
                chosen.push_back(&node);
            }
        }
        std::ranges::sort(chosen);
        return chosen;
    }

    std::vector<Probe> probe_all(const std::vector<const Node*>& nodes, Patience patience) {
        std::vector<Probe> probes = m_this_node && !nodes.empty()
                                        ? std::vector{probe_this_node(m_rules, m_vendors, patience)}
                                        : probe_nodes(nodes, m_rules, m_vendors, patience);
        const auto samplers = m_history.samplers_of(nodes);
        for (size_t i = 0; i < nodes.size(); ++i) {
            if (const auto sampler = samplers.find(nodes[i]->name);
                sampler != samplers.end() && sampler->second.hung_since) {
                probes[i].sampler_hangs_on = sampler->second.hung_gpu;
            }
        }
        return probes;
    }

    Diagnosis diagnosis_of(const Probe& probe, const Node& node) {
        // Most nodes are healthy, and then the ledger is not needed.
        Diagnosis found = diagnose(probe, node, {}, m_rules, m_vendors);
        if (!found.faults.empty() || !found.problem.empty()) {
            found = diagnose(probe, node, m_history.devices_of(node.name), m_rules, m_vendors);
        }
        std::erase_if(found.faults, [&](const Fault& fault) {
            return std::ranges::count(m_known[node.name].forgiven_events, fault.event) > 0;
        });
        return found;
    }

    // A refused login is not tried again, because sshd would block us.
    bool needs_retry(const Probe& probe, const Node& node) {
        const NodeHealth& known = m_known[node.name];
        if (!probe.problem.empty()) {
            return !probe.login_was_refused && !known.login_failure_is_mailed;
        }
        return std::ranges::any_of(diagnosis_of(probe, node).faults, [&](const Fault& fault) {
            return !known.was_drained || find_same(known.faults, fault) == nullptr;
        });
    }

    bool deserves_patience(const Probe& probe) const {
        return m_rules.waits_for_slow_drivers && may_be_slow(probe, m_vendors);
    }

    // A node that has kept even a patient probe waiting gets no other until it reboots.
    bool has_only_run_out_of_time(const Probe& probe, const Node& node) {
        const NodeHealth& known = m_known[node.name];
        const bool is_known_to_hang = std::ranges::count(known.faults, "smi_hung", &Fault::kind) > 0 &&
                                      known.boot_id == boot_id_in(probe);
        return !probe.sections.has("end") && deserves_patience(probe) && !is_known_to_hang;
    }

    // Replaces the probes at these places.
    void probe_again(const std::vector<const Node*>& nodes, const std::vector<size_t>& places,
                     Patience patience, std::vector<Probe>& probes) {
        std::vector<const Node*> some;
        std::ranges::transform(places, std::back_inserter(some), [&](size_t place) { return nodes[place]; });
        for (size_t i = 0; Probe & probe : probe_all(some, patience)) {
            probes[places[i++]] = std::move(probe);
        }
    }

    void examine(const std::vector<const Node*>& nodes) {
        std::vector<Probe> first = probe_all(nodes, Patience::usual);
        std::vector<size_t> slow;
        for (size_t i = 0; i < nodes.size(); ++i) {
            if (has_only_run_out_of_time(first[i], *nodes[i])) {
                slow.push_back(i);
            }
        }
        probe_again(nodes, slow, Patience::for_slow_start, first);
        std::map<Patience, std::vector<size_t>> doubtful;
        for (size_t i = 0; i < nodes.size(); ++i) {
            if (needs_retry(first[i], *nodes[i])) {
                const bool is_patient = first[i].sections.has("end") && deserves_patience(first[i]);
                doubtful[is_patient ? Patience::for_slow_start : Patience::usual].push_back(i);
            }
        }
        if (!doubtful.empty()) {
            std::this_thread::sleep_for(std::chrono::duration<double>(m_rules.timeout_seconds / 25));
        }
        std::vector<Probe> last = first;
        for (const auto& [patience, places] : doubtful) {
            probe_again(nodes, places, patience, last);
        }
        for (size_t i = 0; i < nodes.size(); ++i) {
            conclude(*nodes[i], first[i], last[i]);
            if (std::ranges::count(slow, i) > 0 && first[i].sections.has("end")) {
                m_report.nodes.back().notes.push_back("tool_is_slow"_msg(m_vendors.front()->names().tool));
            }
        }
    }

    void conclude(const Node& node, const Probe& first, const Probe& last) {
        NodeCheck& check =
            m_report.nodes.emplace_back(NodeCheck{node.name, node.state_text, {}, last.problem});
        NodeHealth& health = m_known[node.name];
        if (last.problem.empty()) {
            Diagnosis found = diagnosis_of(last, node);
            const std::vector<Fault> before =
                first.problem.empty() ? diagnosis_of(first, node).faults : health.faults;
            check.notes = found.notes;
            if (found.faults.empty() && first.problem.empty() && !before.empty()) {
                check.notes.push_back("second_look_did_not_confirm"_msg(before.front().describe()));
            }
            if (!found.faults.empty() && !found.problem.empty()) {
                check.notes.push_back(found.problem);
            }
            if (found.faults.empty() && !found.problem.empty()) {
                check.problem = found.problem;
                // Earlier releases took this for a fault.
                std::erase_if(health.faults, [](const Fault& fault) { return fault.kind == "smi_missing"; });
            } else if (!found.faults.empty() && before.empty()) {
                check.problem = "only_one_look_worked"_msg(found.faults.front().describe());
            } else {
                remember(std::move(found), health);
            }
        }
        for (const Fault& fault : health.faults) {
            check.findings.push_back({fault});
        }
    }

    void write_log(const NodeCheck& check) const {
        if (!check.problem.empty()) {
            m_log.error(about(check.name, check.problem));
        } else if (check.is_sick()) {
            for (const Finding& finding : check.findings) {
                m_log.error(about(check.name, joined(describe(finding, m_report.zone), ";")));
            }
            m_log.error(about(check.name, check.action_text));
        } else {
            m_log.info(about(check.name, joined({"health_healthy"_msg, check.action_text}, "; ")));
        }
        for (const Message& note : check.notes) {
            m_log.info(about(check.name, note));
        }
    }

    void mail_faults(const NodeCheck& check) {
        std::vector<Message> lines{"mail_node_is_sick"_msg(check.name, m_report.cluster)};
        Message subject;
        for (const Finding& finding : check.findings) {
            if (!finding.fault.is_mailed) {
                subject = subject.empty() ? "mail_fault_subject"_msg(check.name, finding.fault.describe())
                                          : subject;
                lines.emplace_back();
                std::ranges::move(describe(finding, m_report.zone), std::back_inserter(lines));
            }
        }
        if (!subject.empty()) {
            lines.insert(lines.end(), {Message(), "mail_action"_msg(check.action_text)});
            send_mail(m_rules.email, subject, lines);
            std::ranges::for_each(m_known[check.name].faults, [](Fault& fault) { fault.is_mailed = true; });
            m_log.info(about(check.name, "mailed_to"_msg(join(m_rules.email.to, ", "))));
        }
    }

    // A mail that fails is tried again in the next round.
    void mail_changes() {
        std::vector<std::string> unchecked;
        std::vector<Message> lines{"mail_nodes_unchecked"_msg, {}};
        try {
            for (const NodeCheck& check : m_report.nodes) {
                if (check.is_sick()) {
                    mail_faults(check);
                } else if (!check.problem.empty() && !m_known[check.name].login_failure_is_mailed) {
                    unchecked.push_back(check.name);
                    lines.push_back(about(check.name, check.problem));
                }
            }
            if (!unchecked.empty()) {
                send_mail(m_rules.email, "mail_unchecked_subject"_msg(listed(unchecked)), lines);
                std::ranges::for_each(unchecked, [&](const std::string& name) {
                    m_known[name].login_failure_is_mailed = true;
                });
            }
        } catch (const SourceError& error) {
            m_report.warnings.push_back(message_of(error));
        }
    }

    const CheckSettings& m_rules;
    const std::optional<std::string>& m_this_node;
    const CheckLog& m_log;
    const GpuVendors m_vendors = vendors_with(&GpuVendor::probe_script);
    LocalSlurm m_slurm;
    CheckReport m_report;
    std::vector<Node> m_nodes;
    CheckHistory m_history;
    HealthByNode m_known;
};

}  // namespace

CheckReport check_round(const Settings& settings, const std::optional<std::string>& this_node,
                        const CheckLog& log) {
    return Round(settings, this_node, log).run();
}

}  // namespace gpu_report
