#include "reporter/util/zone_files.h"

#include "spank/base/file.h"

namespace gpu_report {

std::optional<TimeZone> read_zone_file(const std::string& path) {
    auto zone = TimeZone::from_tzif(read_file(path, 1 << 20).value_or(""));
    if (zone) {
        zone->set_name({});
    }
    return zone;
}

}  // namespace gpu_report
