#include "reporter/gpu/nvidia/xid.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr int k_off_the_bus = 79;
constexpr int k_first_link_code = 144;
constexpr int k_last_link_code = 150;
constexpr std::string_view k_fallen = "fallen off the bus";

bool skip(std::string_view& text, std::string_view start) {
    const bool is_there = text.starts_with(start);
    text.remove_prefix(is_there ? start.size() : 0);
    return is_there;
}

std::string_view take_until(std::string_view& text, std::string_view end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + end.size(), text.size()));
    return taken;
}

// Takes "[ 12.5]" and the caller's "[ T1234]" or "[ C3]". The first bracket of a line can hold any kind of
// time.
void skip_brackets(std::string_view& line, bool is_first, std::optional<double>& uptime) {
    for (; line.starts_with('['); is_first = false) {
        std::string_view rest = line.substr(1);
        const std::string_view inside = trim(take_until(rest, "]"));
        if (const auto seconds = parse_number<double>(trim(inside.substr(0, inside.find('<'))))) {
            uptime = seconds;
        } else if (!is_first && inside.find_first_not_of("TC0123456789") != std::string_view::npos) {
            return;
        }
        line = trim(rest);
    }
}

// As in "2026-02-23T16:24:18+0000", "Feb 23 16:24:18" and "Mon 2026-02-23 16:24:18 UTC".
void skip_date(std::string_view& line) {
    const auto begins_with_number = [](std::string_view text) { return !text.empty() && is_digit(text[0]); };
    std::string_view rest = line;
    if (!begins_with_number(rest) && take_until(rest, " ").size() != 3) {
        return;
    }
    for (rest = trim(rest); begins_with_number(rest); line = rest = trim(rest)) {
        take_until(rest, " ");
    }
}

// What follows the time and the like. Only a message that begins with a driver's name is that driver's. A
// user can get text into others.
std::string_view kernel_message(std::string_view line, std::optional<double>& uptime) {
    // The priority, as "<4>" or "kern  :warn  : ".
    if (skip(line, "<")) {
        take_until(line, ">");
    } else if (skip(line, "kern  :")) {
        take_until(line, ": ");
    }
    skip_date(line);
    skip_brackets(line, true, uptime);
    // The journal's and syslog's "kernel: " can follow a time zone and a host.
    std::string_view rest = line;
    for (int words = 0; words < 3; ++words) {
        const std::string_view word = take_until(rest, " ");
        if (word == "kernel:") {
            line = rest;
            skip_brackets(line, false, uptime);
        }
        if (word.ends_with(':')) {
            break;
        }
    }
    return line;
}

// It may be followed by a MIG instance's " GPU-I:05 GPU-CI:00".
std::string bus_id_at(std::string_view text) {
    skip(text, "PCI:");
    text = text.substr(0, text.find_first_of(" )"));
    return plain_bus_id(text.substr(0, text.find_last_not_of(':') + 1));
}

bool is_harmless(int code, std::string_view text) {
    if (code == k_recovery_action) {
        return text.ends_with("(None)");
    }
    return code >= k_first_link_code && code <= k_last_link_code &&
           text.find(" Fatal ") == std::string_view::npos;
}

}  // namespace

std::vector<XidEvent> parse_xids(std::string_view log) {
    std::vector<XidEvent> events;
    std::map<std::string, std::string> uuids;
    XidEvent subject;  // the first line of a message that takes several, which alone has the time
    for (const auto line : split(log, "\n")) {
        XidEvent event;
        event.line = trim(line);
        std::string_view message = kernel_message(trim(line), event.uptime);
        if (!skip(message, "NVRM: ")) {
            continue;
        }
        if (skip(message, "Xid (")) {
            event.gpu.bus_id = bus_id_at(take_until(message, "): "));
            event.code = parse_number<int>(message.substr(0, message.find_first_of(", "))).value_or(0);
        } else if (skip(message, "The NVIDIA GPU ")) {
            subject = event;
            subject.gpu.bus_id = bus_id_at(message);
        } else if (message.starts_with(k_fallen)) {
            event = std::exchange(subject, {});
            event.code = k_off_the_bus;
        } else if (skip(message, "GPU at ") || skip(message, "GPU ")) {
            event.gpu.bus_id = bus_id_at(message);
            event.code = message.find(k_fallen) != std::string_view::npos ? k_off_the_bus : 0;
            take_until(message, ": ");
            if (message.starts_with("GPU-")) {
                uuids[event.gpu.bus_id] = message;
            }
        }
        if (event.code > 0 && !event.gpu.bus_id.empty()) {
            event.gpu.uuid = uuids[event.gpu.bus_id];
            event.is_harmless = is_harmless(event.code, message);
            events.push_back(std::move(event));
        }
    }
    return events;
}

std::vector<XidEvent> parse_switch_xids(std::string_view log) {
    std::vector<XidEvent> events;
    for (const auto line : split(log, "\n")) {
        XidEvent event;
        event.line = trim(line);
        std::string_view message = kernel_message(trim(line), event.uptime);
        if (!skip(message, "nvidia-nvswitch") || !parse_number<int>(take_until(message, ": ")) ||
            !skip(message, "SXid (")) {
            continue;
        }
        event.gpu.bus_id = bus_id_at(take_until(message, "): "));
        event.code = parse_number<int>(take_until(message, ", ")).value_or(0);
        // Fabric Manager's guide calls these fatal to the whole board, whatever the line says.
        const bool is_always_fatal = event.code == 12020 || event.code == 22003 || event.code == 22011 ||
                                     (event.code >= 23001 && event.code <= 23017);
        event.is_harmless = !is_always_fatal && !message.starts_with("Fatal");
        // The lines that follow an error repeat its code, with its data.
        if (event.code > 0 && !message.starts_with("Severity") && !message.starts_with("Data")) {
            events.push_back(std::move(event));
        }
    }
    return events;
}

// Those for which NVIDIA's catalogue asks for a reset or a reboot. It does for 109 too, but NVIDIA's device
// plugin puts that down to the program.
bool xid_drains_by_default(int code) {
    constexpr std::array k_codes = {46,  48,  62,  64,  74,  k_off_the_bus, 95,
                                    110, 119, 120, 136, 140, 143,           k_recovery_action,
                                    155, 156, 158};
    return std::ranges::count(k_codes, code) > 0 || (code >= k_first_link_code && code <= k_last_link_code);
}

Message meaning_of_xid(int code) {
    static const std::map<int, Message> meanings{
        {46, "stopped_processing"_msg},
        {48, "double_bit_ecc_error"_msg},
        {62, "micro_controller_halted"_msg},
        {63, "memory_row_remapped"_msg},
        {64, "memory_row_could_not_be"_msg},
        {74, "nvlink_error"_msg},
        {k_off_the_bus, "fell_off_bus"_msg},
        {92, "many_single_bit_ecc_errors"_msg},
        {94, "contained_memory_error"_msg},
        {95, "uncontained_memory_error"_msg},
        {109, "context_switch_timed_out"_msg},
        {110, "security_fault"_msg},
        {119, "gsp_timed_out"_msg},
        {120, "gsp_error"_msg},
        {136, "link_training_failed"_msg},
        {155, "nvlink_error"_msg},
        {156, "part_of_card_retired"_msg},
        {158, "fatal_timeout"_msg},
        {140, "unrecovered_ecc_error"_msg},
        {143, "failed_initialise"_msg},
        {k_recovery_action, "driver_asks_for"_msg("reset_or_reboot"_msg)}};
    const auto known = meanings.find(code >= k_first_link_code && code <= k_last_link_code ? 74 : code);
    return known == meanings.end() ? Message() : known->second;
}

}  // namespace gpu_report
