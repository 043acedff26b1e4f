#include "reporter/checker/actions.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "reporter/checker/selection.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

using Action = NodeCheck::Action;

constexpr std::string_view k_our_prefix = "gpu-report: ";
constexpr size_t k_longest_reason = 200;

// In English, because a later round knows its own drain by these words.
std::string reason_for(const std::vector<Finding>& findings) {
    std::string reason = shorten(printable(findings.front().fault.describe().english()), k_longest_reason);
    // scontrol takes quotes off a reason, and prints it among its own Key=Value words.
    std::ranges::replace(reason, '"', '\'');
    std::ranges::replace(reason, '=', ':');
    return std::string(k_our_prefix) + reason +
           (findings.size() > 1 ? fmt::format(" (and {} more)", findings.size() - 1) : "");
}

void update(SlurmClient& slurm, const std::string& node, const std::vector<std::string>& changes) {
    SlurmRequest request{"update", {"scontrol", "update", "NodeName=" + node}};
    request.arguments.insert(request.arguments.end(), changes.begin(), changes.end());
    if (const CommandResult result = slurm.run({request}).front(); !result.ok()) {
        throw SourceError("node_update_refused"_msg(result.failure()));
    }
}

void set(NodeCheck& check, Action action, Message text) {
    check.action = action;
    check.action_text = std::move(text);
}

}  // namespace

bool is_out_of_service(const Node& node) {
    return has_state(node, "drain") || has_state(node, "fail") || has_state(node, "down");
}

void Actions::take(NodeCheck& check, NodeHealth& health) {
    try {
        if (check.is_sick()) {
            drain(check, health);
        } else if (check.problem.empty() && !health.drain_reason.empty()) {
            resume(check, health);
        }
    } catch (const SourceError& error) {
        set(check, Action::failed,
            check.is_sick() ? "could_not_drain"_msg(message_of(error))
                            : "could_not_resume"_msg(message_of(error)));
    }
}

// An admin may have changed it while it was being checked.
Node Actions::read_node(const std::string& name) {
    SlurmRequest request = nodes_request();
    request.arguments.push_back(name);
    Warnings ignored;
    std::vector<Node> nodes = parse_nodes(m_slurm.ask({request}).front(), ignored, NodeChoice::all);
    if (nodes.size() != 1) {
        throw SourceError("node_no_longer_known"_msg);
    }
    return std::move(nodes.front());
}

Message Actions::refusal_by_cap() {
    if (m_drains >= m_settings.max_drains_a_round) {
        return "round_reached_max_drains"_msg(m_settings.max_drains_a_round);
    }
    if (!m_drained_before) {
        Warnings ignored;
        m_drained_before = std::ranges::count_if(
            parse_nodes(m_slurm.ask({nodes_request()}).front(), ignored, NodeChoice::all),
            [](const Node& node) {
                return has_state(node, "drain") && node.reason.starts_with(k_our_prefix);
            });
    }
    return m_drained_before.value() + m_drains < m_settings.max_drained
               ? Message()
               : "reached_max_drained_nodes"_msg(m_settings.max_drained);
}

void Actions::drain(NodeCheck& check, NodeHealth& health) {
    const Node node = read_node(check.name);
    health.was_drained = is_out_of_service(node);
    const std::string reason = reason_for(check.findings);
    if (health.was_drained && node.reason.starts_with(k_our_prefix)) {
        set(check, Action::already_drained, "already_drained"_msg);
    } else if (health.was_drained || !node.reason.empty()) {
        set(check, Action::left_alone, "node_left_alone"_msg(quote(node.reason)));
    } else if (Message refusal = refusal_by_cap(); !refusal.empty()) {
        set(check, Action::capped, std::move(refusal));
    } else if (!m_settings.drains) {
        ++m_drains;
        set(check, Action::would_drain, "would_be_drained"_msg);
    } else {
        update(m_slurm, check.name, {"State=DRAIN", "Reason=" + reason});
        ++m_drains;
        health.was_drained = true;
        health.drain_reason = reason;
        set(check, Action::drained, "drained_jobs_go_on"_msg);
    }
}

void Actions::resume(NodeCheck& check, NodeHealth& health) {
    if (!m_settings.resumes) {
        set(check, Action::already_drained, "still_drained"_msg);
    } else if (read_node(check.name).reason == health.drain_reason) {
        // RESUME would also clear DOWN and a requested reboot.
        update(m_slurm, check.name, {"State=UNDRAIN"});
        health.was_drained = false;
        health.drain_reason.clear();
        set(check, Action::resumed, "node_resumed"_msg);
    }
}

}  // namespace gpu_report
