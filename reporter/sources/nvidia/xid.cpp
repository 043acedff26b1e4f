#include "reporter/sources/nvidia/xid.h"

#include <algorithm>
#include <map>

#include "spank/record/text.h"

namespace gpu_report {
namespace {

constexpr int k_off_the_bus = 79;
constexpr int k_first_link_code = 144;
constexpr int k_last_link_code = 150;
constexpr int k_recovery_action = 154;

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

// Only a message that begins with the driver's name is the driver's. A user can get text into others.
std::string_view driver_message(std::string_view line, std::optional<double>& uptime) {
    if (skip(line, "[")) {
        uptime = parse_number<double>(trim(take_until(line, "]")));
        line = trim(line);
    }
    if (std::string_view rest = line; !take_until(rest, " ").empty() && skip(rest, "kernel: ")) {
        line = rest;
    }
    return skip(line, "NVRM: ") ? line : "";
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
    for (const auto line : split(log, "\n")) {
        XidEvent event;
        std::string_view message = driver_message(trim(line), event.uptime);
        if (skip(message, "GPU at ")) {
            skip(message, "PCI:");
            const std::string bus_id = plain_bus_id(take_until(message, ": "));
            uuids[bus_id] = message.starts_with("GPU-") ? message : "";
        } else if (skip(message, "Xid (")) {
            skip(message, "PCI:");
            event.gpu.bus_id = plain_bus_id(take_until(message, "): "));
            event.code = parse_number<int>(take_until(message, ",")).value_or(0);
        } else if (skip(message, "GPU ") && message.ends_with("fallen off the bus.")) {
            event.gpu.bus_id = plain_bus_id(take_until(message, ": "));
            event.code = k_off_the_bus;
        }
        if (event.code > 0 && !event.gpu.bus_id.empty()) {
            event.gpu.uuid = uuids[event.gpu.bus_id];
            event.is_harmless = is_harmless(event.code, message);
            event.line = trim(line);
            events.push_back(std::move(event));
        }
    }
    return events;
}

std::string_view meaning_of_xid(int code) {
    static const std::map<int, std::string_view> meanings{
        {46, "it stopped processing"},
        {48, "a double-bit ECC error"},
        {62, "its micro-controller halted"},
        {63, "a memory row was remapped"},
        {64, "a memory row could not be remapped"},
        {74, "an NVLink error"},
        {k_off_the_bus, "it fell off the bus"},
        {92, "many single-bit ECC errors"},
        {94, "a contained memory error"},
        {95, "an uncontained memory error"},
        {109, "a context switch timed out"},
        {110, "a security fault"},
        {119, "its GSP timed out"},
        {120, "a GSP error"},
        {140, "an unrecovered ECC error"},
        {143, "it failed to initialise"},
        {k_recovery_action, "the driver asks for a reset or reboot"}};
    const auto known = meanings.find(code >= k_first_link_code && code <= k_last_link_code ? 74 : code);
    return known == meanings.end() ? "" : known->second;
}

}  // namespace gpu_report
