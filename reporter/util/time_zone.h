// A time zone as a value. The C library has one zone for a whole process, and the sidecar answers in many at
// once. cctz and Abseil read no POSIX rule, and GLib misplaces the Julian days of one. Howard Hinnant's
// date 3.0.1 ignores the rule that ends a zone's file, refuses Greenland's, and is wrong for 65% of a year of
// EST5EDT.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spank/base/time.h"

namespace gpu_report {

// A rule such as CET-1CEST,M3.5.0,M10.5.0/3, which tzset(3) describes.
struct PosixRule {
    struct Change {
        char form = 'M';  // M is month.week.weekday, J never counts 29 February, and n counts days from 0
        unsigned month = 0;
        unsigned week = 0;
        unsigned day = 0;
        Seconds clock = 7200;

        Time local_time_in(int year) const;
    };

    static std::optional<PosixRule> parse(std::string_view text);
    Seconds offset_at(Time time) const;

    std::string text;
    std::string standard_name;
    std::string summer_name;
    Seconds standard = 0;
    std::optional<Seconds> summer;
    // Those of the United States, unless the rule names others.
    Change start{'M', 3, 2};
    Change end{'M', 11, 1};
};

// UTC offsets from 1970 on. By default it is UTC.
class TimeZone {
public:
    static std::optional<TimeZone> from_rule(std::string_view text);
    // A TZif file, as RFC 8536 describes it. Leap seconds are ignored, as they are in Slurm's times.
    static std::optional<TimeZone> from_tzif(std::string_view file);
    // The whole zone as RULE;OFFSET[;TIME;OFFSET]..., for a host that lacks its file.
    static std::optional<TimeZone> from_table(std::string_view text);
    std::string table() const;

    // For people to read, such as Europe/Oslo.
    const std::string& name() const { return m_name; }
    // A copy of a zone's file does not say which zone it is. An empty name gives today's abbreviation.
    void set_name(std::string name);

    Seconds offset_at(Time time) const;

private:
    struct Offsets {
        // offsets[i] holds until changes[i]. From the last change on, the rule holds if there is one.
        std::vector<Time> changes;
        std::vector<Seconds> offsets{0};
        std::optional<PosixRule> rule;
    };

    // Nothing unless they are valid.
    static std::optional<TimeZone> with(Offsets offsets);
    const Offsets& offsets() const;

    std::string m_name = "UTC";
    // They take kilobytes, and each budget has a copy of its zone. Null for UTC.
    std::shared_ptr<const Offsets> m_offsets;
};

}  // namespace gpu_report
