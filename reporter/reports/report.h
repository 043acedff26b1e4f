// What a report is, and all that it is given. Each folder's report.cpp defines one.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/config/settings.h"
#include "reporter/model/history.h"
#include "reporter/model/poll_result.h"
#include "reporter/render/style.h"
#include "reporter/reports/answer.h"
#include "reporter/reports/flags.h"

namespace gpu_report {

// What a report is about to ask of the history, so that it is refused if the viewer would get only a part.
struct HistoryNeeds {
    UsageFilter filter = {};
    bool tells_nodes_apart = false;
    bool with_tariff = false;
    std::function<bool(const Budget&)> needs_budget = {};  // all if empty; a site can have thousands
    bool is_total = true;  // else it is of named things, and nobody can take it for a sum
    bool is_of_whole_cluster = false;
    // The figures of running jobs are in a file for each node. Sync gathers those for totals.
    enum class Freshness { none, in_totals, needed } running_figures = Freshness::none;
    std::vector<JobId> jobs = {};  // if it is of these alone, with their members
};

// May be called again from the start, if the index proves damaged.
using HistoryReader = std::function<void(History& history, const UsageContext& context, Warnings& warnings)>;

// The first three functions are a report's only ways to data, and give only what the viewer may see.
struct ReportContext {
    const Options& options;
    const Settings& settings;
    std::string user;  // empty for someone who has not logged in
    bool shows_only_mine = false;
    Time now = 0;
    TimeZone zone;
    Style style;

    std::function<PollResults(const LiveNeeds&, Warnings&)> poll;
    // Returns the warnings and notes, with no text.
    std::function<Answer(const HistoryNeeds&, const HistoryReader&)> read_history;
    // The runs that sacct shows the viewer of these jobs or, with none, those of a user's last days. It is
    // set only where Slurm itself decides what the viewer sees. Throws SourceError.
    std::function<std::vector<Run>(const std::vector<JobInfo>&, const std::string& user)> ask_sacct = {};
    // If set, it takes the beginning of a long answer, whose text is then only the rest.
    std::function<void(std::string_view)> write = {};
};

struct Report {
    // Below /api/v1/. The route implies its flag or, if that takes a value, needs it.
    struct Route {
        std::string_view name;
        std::string_view flag = {};
    };

    Message title;                   // as messages call it: "the map", "--free"
    bool is_live = false;            // else it is of the history
    bool uses_both_sources = false;  // it adds to the one from the other
    bool answers_as_user = false;    // --user does not pick jobs, but names whose rights and limits count
    std::vector<Flag> flags;
    std::vector<std::string_view> chosen_by;  // the names of the flags that ask for it
    // A flag with its default value, which asks for this report where no other flag does.
    Options::Entry default_option = {};
    std::vector<Route> routes;
    Answer (*answer)(const ReportContext&) = nullptr;
    // Whether viewers who may see the same get the same answer, which the sidecar then makes once.
    bool (*is_impersonal)(const Options&) = [](const Options&) { return false; };
};

// That of a report which is known by its flag.
inline Message title_for_flag(std::string_view name) {
    return "report_of_flag"_msg(name);
}

}  // namespace gpu_report
