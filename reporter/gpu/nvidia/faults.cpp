#include "reporter/gpu/nvidia/faults.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "reporter/gpu/mentions.h"
#include "reporter/gpu/nvidia/fabric.h"
#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/xid.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A field that a driver does not know would fail its whole query, so the newer ones are asked apart.
constexpr std::string_view k_health_fields =
    "index,uuid,pci.bus_id,pstate,temperature.gpu,ecc.errors.uncorrected.volatile.total";
constexpr std::string_view k_remapping_fields = "uuid,remapped_rows.failure,remapped_rows.pending";
constexpr std::string_view k_recovery_fields = "uuid,gpu_recovery_action";

constexpr std::string_view k_slowdown_fields =
    "uuid,clocks_throttle_reasons.hw_slowdown,clocks_throttle_reasons.hw_thermal_slowdown,clocks_throttle_"
    "reasons.hw_power_brake_slowdown";
constexpr std::string_view k_pcie_fields = "uuid,pcie.link.width.current,pcie.link.width.max";

Inspection::Outcome outcome_of(const Section& answer) {
    using enum Inspection::Outcome;
    constexpr int k_no_driver = 9;
    if (answer.status == 0) {
        return answered;
    }
    if (answer.status == k_command_not_found && !mentions_any(answer.output, {"shared libraries"})) {
        return not_installed;
    }
    if (answer.status == k_no_driver) {
        return no_driver;
    }
    return smi_blames_driver(answer.output, answer.status.value_or(0)) ? driver_failed : tool_failed;
}

void inspect_cards(const Sections& sections, Inspection& found) {
    for (const SmiRow& row : parse_smi_rows(sections["gpus"].text(), k_health_fields)) {
        found.listed.push_back(row.gpu());
        if (const auto celsius = row.number("temperature.gpu")) {
            found.temperatures.emplace_back(row.gpu(), *celsius);
        }
        if (const std::string error = row.error(); !error.empty()) {
            found.faults.push_back({error == "GPU is lost" ? "gpu_lost" : "gpu_error",
                                    "nvidia_smi_says"_msg(quote(error)), row.gpu()});
        }
        if (const auto count =
                static_cast<int64_t>(row.number("ecc.errors.uncorrected.volatile.total").value_or(0));
            count > 0) {
            found.faults.push_back({"ecc", "n_uncorrectable_ecc_error"_msg(count), row.gpu()});
        }
    }
    for (const SmiRow& row : parse_smi_rows(sections["remapping"].text(), k_remapping_fields)) {
        if (row.says_yes("remapped_rows.failure")) {
            found.faults.push_back({"row_remapping", "row_remapping_failed"_msg, row.gpu()});
        } else if (row.says_yes("remapped_rows.pending")) {
            found.notes.push_back({"", "row_remapped_at_next_reset"_msg, row.gpu()});
        }
    }
    for (const SmiRow& row : parse_smi_rows(sections["recovery"].text(), k_recovery_fields)) {
        if (const std::string action = row.text("gpu_recovery_action");
            mentions_any(to_lower(action), {"reset", "reboot", "drain"})) {
            found.faults.push_back({"gpu_error", "driver_asks_for"_msg(quote(action)), row.gpu()});
        }
    }
}

// Links that lead nowhere are inactive too, so a card is compared with the others of its node.
void inspect_nvlinks(std::string_view status, Inspection& found) {
    std::vector<std::pair<std::string, int>> active;
    int most = 0;
    for (const std::string_view line : split(status, "\n")) {
        if (const size_t uuid = line.find("(UUID: ");
            line.starts_with("GPU ") && uuid != std::string_view::npos) {
            active.emplace_back(line.substr(uuid + 7, line.find(')', uuid) - uuid - 7), 0);
        } else if (trim(line).starts_with("Link ") && trim(line).ends_with("GB/s") && !active.empty()) {
            most = std::max(most, ++active.back().second);
        }
    }
    // Cards that are bridged in pairs can leave one out.
    const bool all_others_have_links =
        active.size() >= 4 && active.size() % 2 == 0 &&
        std::ranges::count(active, 0, &std::pair<std::string, int>::second) == 1;
    for (const auto& [uuid, links] : active) {
        if (links < most && (links > 0 || all_others_have_links)) {
            found.conditions.push_back(
                {"nvlink_degraded", "n_nvlinks_up_and_another_card"_msg(links, most), {{}, uuid}});
        }
    }
}

void inspect_conditions(const Sections& sections, Inspection& found) {
    for (const SmiRow& row : parse_smi_rows(sections["slowdown"].text(), k_slowdown_fields)) {
        const auto is_active = [&](const char* reason) {
            return row.text(std::string("clocks_throttle_reasons.") + reason) == "Active";
        };
        if (is_active("hw_slowdown") || is_active("hw_thermal_slowdown") ||
            is_active("hw_power_brake_slowdown")) {
            const MessageId cause = is_active("hw_thermal_slowdown")       ? "for_heat"_msg
                                    : is_active("hw_power_brake_slowdown") ? "for_want_power"_msg
                                                                           : MessageId();
            found.conditions.push_back(
                {"hw_slowdown", joined({"hardware_slowed_down"_msg, cause}, ", "), row.gpu()});
        }
    }
    for (const SmiRow& row : parse_smi_rows(sections["pcie"].text(), k_pcie_fields)) {
        found.check_pcie_link(row.gpu(), row.number("pcie.link.width.current"),
                              row.number("pcie.link.width.max"));
    }
    inspect_nvlinks(sections["nvlink"].text(), found);
}

void inspect_log(const Section& log, const LogRules& rules, Inspection& found) {
    if (log.status != 0 && !(rules.drain_xids && rules.drain_xids->empty())) {
        found.blind_spot = "xids_not_checked"_msg;
    }
    std::map<std::tuple<std::string, int>, XidEvent> latest;
    for (const XidEvent& event : parse_xids(log.text())) {
        if ((!event.is_harmless || event.code == k_recovery_action) &&
            (!event.uptime || *event.uptime >= rules.not_before)) {
            latest[{event.gpu.bus_id, event.code}] = event;
        }
    }
    for (const auto& [key, event] : latest) {
        const Message meaning = meaning_of_xid(event.code);
        const Message text = joined({verbatim("Xid " + std::to_string(event.code)), meaning}, ", ");
        if (event.is_harmless) {
            found.withdrawn.push_back({"xid", text, event.gpu, event.code});
        } else if (rules.drain_xids ? std::ranges::count(*rules.drain_xids, event.code) > 0
                                    : xid_drains_by_default(event.code)) {
            found.faults.push_back({"xid", text, event.gpu, event.code, event.line});
        } else if (!meaning.empty()) {
            found.notes.push_back({"", text, event.gpu});
        }
    }
}

}  // namespace

std::string smi_probe_fields() {
    return assignment("health_fields", k_health_fields) + assignment("remapping_fields", k_remapping_fields) +
           assignment("recovery_fields", k_recovery_fields) +
           assignment("slowdown_fields", k_slowdown_fields) + assignment("pcie_fields", k_pcie_fields) +
           assignment("fabric_fields", k_fabric_fields);
}

Inspection read_smi_probe(const Sections& sections, const LogRules& rules) {
    const Section& answer = sections["gpus"];
    const std::string_view hidden = split(sections["hidden"].text(), "\n").front();
    Inspection found;
    found.outcome = outcome_of(answer);
    found.complaint = smi_complaint(answer.text(), answer.status.value_or(0));
    found.lacks_permission = smi_lacks_permission(answer.text());
    found.hidden_device =
        hidden == "container" ? "all_but_container_mounts"_msg : verbatim(shorten(printable(hidden), 60));
    found.lost = parse_lost_gpus(answer.text());
    inspect_cards(sections, found);
    inspect_conditions(sections, found);
    found.device_count = std::ssize(found.listed) + count_extra_mig_devices(sections["list"].text());
    found.is_count_certain = sections["list"].status == 0;
    inspect_log(sections["log"], rules, found);
    inspect_fabric(sections, rules, found);
    found.may_be_slow =
        sections["persistence"].status != 0 && found.outcome != Inspection::Outcome::not_installed;
    return found;
}

}  // namespace gpu_report
