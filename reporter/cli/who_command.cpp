#include <utility>

#include "reporter/cli/history.h"
#include "reporter/views/who_view.h"

namespace gpu_report {

ExitCode run_who(Invocation& call) {
    const Arguments& arguments = call.arguments;
    const Time now = current_time();
    WhoRequest request = parse_who(arguments.who);
    const std::vector<std::string> nodes = std::exchange(request.filter, usage_filter(call)).nodes;
    request.filter.nodes = nodes;
    if (arguments.since || arguments.until || arguments.period) {
        request.window = call.window(now);
    } else {
        // `now` is rounded up, and open runs end there.
        const Time at = time_argument("--at", arguments.at.value_or("now"), now - 1);
        if (at >= now) {
            throw InputError("--at " + format_local(at) +
                             " is in the future, and the ledger holds only the past");
        }
        request.window = {at, at + 1};
    }

    std::vector<Tenure> tenures;
    ask_history(call, request.filter, now,
                [&](History& history, const UsageContext& context, Warnings& warnings) {
                    tenures = find_holders(history, request, context, warnings);
                });
    return call.answer({[&] { return who_text(tenures, arguments.who, request.window, call.style); },
                        [&] { return who_json(tenures, request.window); }, [&] { return who_csv(tenures); }});
}

}  // namespace gpu_report
