// A report as its flags ask for it. The command line and the API both read theirs here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/reports/report.h"

namespace gpu_report {

struct QueryFlag {
    Flag flag;
    Message first_use;  // the title of a report that takes it
    bool has_other_uses = false;
};

// The flags of all reports, each once.
const std::vector<QueryFlag>& query_flags();

struct Query {
    const Report* report = nullptr;
    Options options;

    // The flags tell the report, among those of the route if one is named. Throws InputError for flags that
    // do not go together, so that none is ever silently ignored.
    static Query read(Options options, std::string_view route = {});

    bool is_live() const { return report->is_live; }

    // The options that a sidecar takes, with --me spelled out if the user is known. They ask for this same
    // report.
    Options portable_options(const std::string& user) const;
};

}  // namespace gpu_report
