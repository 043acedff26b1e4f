#include "reporter/util/zone_files.h"

#include <filesystem>

#include "spank/base/file.h"

namespace gpu_report {

std::optional<TimeZone> read_zone_file(const std::string& path) {
    auto zone = TimeZone::from_tzif(read_file(path, 1 << 20).value_or(""));
    if (zone) {
        zone->set_name({});
    }
    return zone;
}

std::vector<std::string> zone_names() {
    std::vector<std::string> names;
    std::error_code has_no_database;
    for (const auto& file : std::filesystem::recursive_directory_iterator(k_zone_database, has_no_database)) {
        names.push_back(file.path().string().substr(k_zone_database.size()));
    }
    return names;
}

}  // namespace gpu_report
