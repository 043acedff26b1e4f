#include "reporter/ledger/store/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "reporter/ledger/store/file_reader.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

bool is_month(std::string_view name) {
    return name.size() == 7 && name[4] == '-' && parse_number<unsigned>(name.substr(0, 4)) &&
           parse_number<unsigned>(name.substr(5));
}

// What a file would unpack to, if its name is that of an archive.
std::optional<std::string_view> unpacked_name(std::string_view name) {
    for (const std::string_view suffix : {".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2", ".tar", ".tgz",
                                          ".zip", ".7z", ".gz", ".xz", ".zst", ".bz2", ".lz4"}) {
        if (name.ends_with(suffix)) {
            return name.substr(0, name.size() - suffix.size());
        }
    }
    return std::nullopt;
}

}  // namespace

void require_state_directory(const std::string& state_dir) {
    if (!open_directory(state_dir)) {
        throw SourceError("cannot_read_state_directory"_msg(state_dir, std::strerror(errno)));
    }
}

MonthList list_months(const std::string& state_dir) {
    MonthList months;
    for (const std::string& cluster : names_in_directory(state_dir + "/ledger")) {
        const std::vector<std::string> names =
            names_in_directory(fmt::format("{}/ledger/{}", state_dir, cluster));
        for (const std::string& name : names) {
            const auto archived = unpacked_name(name);
            if (is_month(name)) {
                months.directories.push_back(fmt::format("{}/{}", cluster, name));
            } else if (archived && is_month(*archived) && std::ranges::count(names, *archived) == 0) {
                months.archives.push_back(fmt::format("{}/{}", cluster, *archived));
            }
        }
    }
    return months;
}

std::string cluster_in(const std::string& month_path) {
    return month_path.substr(0, month_path.find('/'));
}

Window utc_month_in(const std::string& month_path) {
    const TimeZone utc;
    const auto first_day = parse_timestamp(month_path.substr(month_path.find('/') + 1) + "-01T00:00Z", utc);
    return first_day ? unit_around(CalendarUnit::month, first_day->earlier, utc) : Window{};
}

// A day's margin covers a delivery that began before the turn of the month.
bool is_finished(const std::string& month_path, Time now) {
    return utc_month_in(month_path).to + k_day <= now;
}

bool has_archived_files(const std::vector<std::string>& names) {
    return std::ranges::any_of(names, [&](const std::string& name) {
        const auto archived = is_ledger_file(name) ? std::nullopt : unpacked_name(name);
        return archived && is_ledger_file(*archived) &&
               !std::ranges::binary_search(names, *archived, std::less{});
    });
}

}  // namespace gpu_report
