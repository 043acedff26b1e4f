// Finds time zones by name. The program has no zone of its own: whatever needs one is given one.
#pragma once

#include <optional>
#include <string>

#include "reporter/messages/message.h"
#include "reporter/util/time_zone.h"

namespace gpu_report {

// Reads the name as the C library reads TZ, but gives nothing for one that it does not know.
std::optional<TimeZone> find_time_zone(std::string name);

// The machine's own zone, whatever TZ and TZDIR say.
TimeZone machine_time_zone();

// The zone as text for another host: its name if that says all, else NAME;TABLE.
std::string to_portable_text(const TimeZone& zone);

// Reads that text, a name in /usr/share/zoneinfo or a POSIX rule. It may come from a remote caller, so it
// leads to no other file than the machine's zone. Throws InputError.
TimeZone read_portable_zone(const std::string& text);

Message no_such_zone(const std::string& name);

}  // namespace gpu_report
