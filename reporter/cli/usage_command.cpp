#include <algorithm>

#include "reporter/cli/history.h"
#include "reporter/views/usage_view.h"

namespace gpu_report {

ExitCode run_usage(Invocation& call) {
    const Arguments& arguments = call.arguments;
    const Time now = current_time();
    UsageRequest request;
    request.window = call.window(now);
    request.filter = usage_filter(call);
    request.top = arguments.top;
    request.with_peaks = arguments.peak;
    request.with_jobs = arguments.jobs;
    request.with_breakdown = arguments.by.empty() && request.filter.users.size() == 1;
    if (!arguments.by.empty()) {
        request.keys.clear();
    }
    for (const std::string& name : arguments.by) {
        if (const UsageKey key = parse_usage_key(name); std::ranges::count(request.keys, key) == 0) {
            request.keys.push_back(key);
        }
    }

    UsageReport report;
    ask_history(call, request.filter, now,
                [&](History& history, const UsageContext& context, Warnings& warnings) {
                    report = find_usage(history, request, context, warnings);
                });
    return call.answer({[&] { return usage_text(report, call.style); }, [&] { return usage_json(report); },
                        [&] { return usage_csv(report); }});
}

}  // namespace gpu_report
