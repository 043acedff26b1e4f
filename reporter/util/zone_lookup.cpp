#include "reporter/util/zone_lookup.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/zone_files.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string short_zone_name(const std::string& name) {
    return name.empty() || name == "Etc/UTC" ? "UTC" : name;
}

// Empty if neither the file nor what it links to is in a zone database.
std::string name_of_zone_file(const std::string& file) {
    std::error_code is_no_link;
    for (const std::string& path : {std::filesystem::read_symlink(file, is_no_link).string(), file}) {
        if (const size_t at = path.find("zoneinfo/"); at != std::string::npos) {
            return short_zone_name(path.substr(at + 9));
        }
    }
    return {};
}

std::optional<TimeZone> with_name(std::optional<TimeZone> zone, std::string name) {
    if (zone) {
        zone->set_name(std::move(name));
    }
    return zone;
}

std::optional<TimeZone> find_portable_zone(std::string name) {
    name.erase(0, name.starts_with(':') ? 1 : 0);
    if (name == k_machine_zone_file) {
        return machine_time_zone();
    }
    if (const size_t end = name.find(';'); end != std::string::npos) {
        return with_name(TimeZone::from_table(std::string_view(name).substr(end + 1)), name.substr(0, end));
    }
    name.erase(0, name.starts_with(k_zone_database) ? k_zone_database.size() : 0);
    auto zone = name.find('.') == std::string::npos ? read_zone_file(std::string(k_zone_database) + name)
                                                    : std::nullopt;
    if (!zone) {
        zone = TimeZone::from_rule(name == "UTC" || name == "GMT" ? "UTC0" : name);
    }
    return with_name(std::move(zone), short_zone_name(name));
}

}  // namespace

std::optional<TimeZone> find_time_zone(std::string name) {
    name.erase(0, name.starts_with(':') ? 1 : 0);
    const char* directory = std::getenv("TZDIR");
    const std::string base = directory != nullptr && *directory != '\0' ? directory + std::string("/")
                                                                        : std::string(k_zone_database);
    const bool is_path = name.starts_with('/');
    if (auto zone = read_zone_file(is_path ? name : base + name)) {
        const std::string known_as = is_path ? name_of_zone_file(name) : short_zone_name(name);
        return known_as.empty() ? zone : with_name(std::move(zone), known_as);
    }
    if (name.empty() || name == "UTC" || name == "GMT" || name == k_machine_zone_file) {
        return with_name(TimeZone(), name == "GMT" ? name : "UTC");
    }
    if (auto zone = TimeZone::from_rule(name)) {
        return with_name(std::move(zone), name);
    }
    for (const std::string& known : zone_names()) {
        if (equals_ignoring_case(known, name)) {
            return with_name(read_zone_file(std::string(k_zone_database) + known), short_zone_name(known));
        }
    }
    return std::nullopt;
}

TimeZone machine_time_zone() {
    return find_time_zone(k_machine_zone_file).value_or(TimeZone());
}

std::string to_portable_text(const TimeZone& zone) {
    const auto known = find_portable_zone(zone.name());
    return known && known->table() == zone.table() ? zone.name() : zone.name() + ";" + zone.table();
}

TimeZone read_portable_zone(const std::string& text) {
    auto zone = find_portable_zone(text);
    if (!zone || !std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
        throw InputError(no_such_zone(text));
    }
    return std::move(*zone);
}

Message no_such_zone(const std::string& name) {
    return "not_a_time_zone"_msg(quote(name));
}

}  // namespace gpu_report
