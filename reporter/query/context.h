#pragma once

#include <functional>

#include "reporter/config/settings.h"
#include "reporter/live/poll.h"
#include "reporter/query/access_policy.h"
#include "reporter/render/style.h"

namespace gpu_report {

// Who asks, and of what.
struct QueryContext {
    const Settings& settings;
    AccessPolicy policy;
    Style style = {};
    std::function<PollResults(const PollRequest&, Warnings&)> poll = poll_clusters;
    TimeZone zone = settings.zone;
    size_t max_items = SIZE_MAX;
    Warnings history_warnings = {};  // about what could not be brought into the ledger first
    std::function<void(std::string_view)> write = {};  // as in ReportContext

    // For the program's own work, which no viewer is shown as it is.
    static QueryContext unrestricted(const Settings& settings) { return {settings, {settings, {"", true}}}; }
};

}  // namespace gpu_report
