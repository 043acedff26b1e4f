#include "reporter/query/query.h"

#include <algorithm>
#include <utility>

#include "reporter/reports/all_reports.h"

namespace gpu_report {
namespace {

bool takes(const Report& report, std::string_view flag) {
    return std::ranges::count(report.flags, flag, &Flag::name) > 0;
}

// Those that were given, and that the report does not take.
std::vector<const QueryFlag*> foreign_flags(const Report& report, const Options& options) {
    std::vector<const QueryFlag*> foreign;
    for (const QueryFlag& entry : query_flags()) {
        const std::string_view name = entry.flag.name();
        if (options.has(name) && !takes(report, name)) {
            foreign.push_back(&entry);
        }
    }
    return foreign;
}

const Report& report_for(const Options& options, std::string_view route) {
    const auto is_given = [&](std::string_view name) { return options.has(name); };
    const auto is_asked_for = [&](const Report& report) {
        return route.empty() ? std::ranges::any_of(report.chosen_by, is_given)
                             : std::ranges::count(report.routes, route, &Report::Route::name) > 0;
    };
    const bool is_named = std::ranges::any_of(all_reports(), is_asked_for);
    return *std::ranges::min_element(all_reports(), {}, [&](const Report& report) {
        const bool is_candidate = is_named ? is_asked_for(report) : report.chosen_by.empty();
        // The map takes a user too, but by itself one asks for their usage.
        return std::pair(is_candidate ? foreign_flags(report, options).size() : SIZE_MAX,
                         !is_named && report.is_live && picks_jobs(options));
    });
}

}  // namespace

const std::vector<QueryFlag>& query_flags() {
    static const std::vector<QueryFlag> flags = [] {
        std::vector<QueryFlag> all;
        for (const Report& report : all_reports()) {
            for (const Flag& flag : report.flags) {
                const auto takes_it = [&](const Report& other) { return takes(other, flag.name()); };
                if (std::ranges::none_of(
                        all, [&](const QueryFlag& known) { return known.flag.names == flag.names; })) {
                    all.push_back({flag, report.title, std::ranges::count_if(all_reports(), takes_it) > 1});
                }
            }
        }
        return all;
    }();
    return flags;
}

Query Query::read(Options options, std::string_view route) {
    const Report& report = report_for(options, route);
    if (const auto foreign = foreign_flags(report, options); !foreign.empty()) {
        const auto& [flag, first_use, has_other_uses] = *foreign.front();
        throw InputError(has_other_uses ? "flag_does_not_go_with"_msg(flag.name(), report.title)
                                        : "flag_is_for_another"_msg(flag.name(), first_use, report.title));
    }
    for (const auto& [one, other] : {std::pair("json", "csv"),
                                     {"json", "html"},
                                     {"csv", "html"},
                                     {"summary", "csv"},
                                     {"at", "since"},
                                     {"at", "until"},
                                     {"at", "period"},
                                     {"snapshot", "test-from-log"},
                                     {"wait", "loop"},
                                     {"wait", "test-from-log"}}) {
        options.refuse_both(one, other);
    }
    if (options.has("keep-job-names") && !options.has("snapshot")) {
        throw InputError("keep_job_names_needs_snapshot"_msg);
    }
    return {&report, std::move(options)};
}

Options Query::portable_options(const std::string& user) const {
    Options portable = options;
    for (const Flag& flag : report->flags) {
        if (flag.is_local) {
            portable.remove(flag.name());
        }
    }
    if (portable.has("me") && !user.empty()) {
        portable.remove("me");
        portable.add("user", user);
    }
    // The other side reads the flags anew, and the one that told the report may be gone.
    if (&report_for(portable, {}) != report) {
        portable.add(report->default_option.first, report->default_option.second);
    }
    return portable;
}

}  // namespace gpu_report
