#include "reporter/gpu/nvidia/fabric.h"

#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/xid.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// Training the links after a boot takes a minute or two.
constexpr double k_time_to_start = 5 * k_minute;

void inspect_switch_errors(const Sections& sections, const LogRules& rules, Inspection& found) {
    std::optional<Symptom> fault;
    std::optional<Symptom> note;
    for (const XidEvent& event : parse_switch_xids(sections["log"].text())) {
        if (!event.uptime || *event.uptime >= rules.not_before) {
            const Message text = event.is_harmless ? "switch_error"_msg(event.code, event.gpu.bus_id)
                                                   : "fatal_switch_error"_msg(event.code, event.gpu.bus_id);
            (event.is_harmless ? note : fault) = Symptom{"sxid", text, {}, {}, event.line};
        }
    }
    if (fault && !(rules.drain_xids && rules.drain_xids->empty())) {
        found.faults.push_back(*fault);
    } else if (fault || note) {
        found.notes.push_back(fault ? *fault : *note);
    }
}

// From Hopper on, each card tells whether it has joined.
Message why_not_joined(const Section& answer) {
    for (const SmiRow& row : parse_smi_rows(answer.text(), k_fabric_fields)) {
        const std::string state = row.text("fabric.state");
        const std::string status = row.text("fabric.status");
        if (state == "In Progress") {
            return "gpus_wait_for_fabric"_msg;
        }
        if (state == "Completed" && !status.empty() && status != "Success" && status != "Not Supported") {
            return "gpus_failed_to_join_fabric"_msg(quote(status));
        }
    }
    return {};
}

}  // namespace

void inspect_fabric(const Sections& sections, const LogRules& rules, Inspection& found) {
    inspect_switch_errors(sections, rules, found);
    const std::string_view manager = sections["manager"].text();
    const Message fault = manager == "absent" && found.hidden_device.empty()
                              ? "fabric_manager_not_running"_msg
                              : why_not_joined(sections["fabric"]);
    if (!fault.empty() && rules.uptime >= k_time_to_start) {
        found.faults.push_back({"fabric_manager", fault});
    } else if (!fault.empty()) {
        found.blind_spot = joined({fault, "node_has_just_booted"_msg}, "; ");
    } else if (manager == "unknown" || manager == "absent") {
        found.notes.push_back({"", "fabric_manager_not_seen"_msg});
    }
}

}  // namespace gpu_report
