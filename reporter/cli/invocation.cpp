#include <fmt/core.h>
#include <unistd.h>

#include "reporter/cli/commands.h"
#include "reporter/support/log.h"
#include "reporter/support/words.h"
#include "spank/record/file.h"
#include "spank/record/hostlist.h"
#include "spank/record/text.h"

namespace gpu_report {

ExitCode Invocation::answer(const Forms& forms) const {
    const Format format = arguments.format;
    const std::string text = format == Format::json  ? forms.json().set("warnings", warnings).print() + "\n"
                             : format == Format::csv ? forms.csv()
                                                     : forms.text();
    if (write_all(STDOUT_FILENO, text) != text.size()) {
        throw_errno("write", "the answer");
    }
    for (const std::string& warning : warnings) {
        log_warning(warning);
    }
    return arguments.strict && !warnings.empty() ? ExitCode::source_failed : ExitCode::answered;
}

Time time_argument(const char* flag, const std::string& text, Time now) {
    if (const auto time = parse_time(text, now)) {
        return *time;
    }
    const bool is_ambiguous = text.ends_with('m') && parse_number<unsigned>(text.substr(0, text.size() - 1));
    throw InputError(
        is_ambiguous
            ? fmt::format("{0} {1} could mean minutes or months; write {1}in or {1}o", flag, text)
            : fmt::format("cannot read {} {}; write an age such as 30d, 12h, 2w, 3mo or 1y, a date such as "
                          "2026-03-01 or \"2026-03-01 14:00\", or now-30days",
                          flag, quote(text)));
}

Window Invocation::window(Time now) const {
    if (arguments.period) {
        if (const auto period = parse_period(*arguments.period, now)) {
            return {std::max<Time>(period->from, 0), period->to};
        }
        throw InputError("cannot read --period " + quote(*arguments.period) +
                         "; write one such as 2026, 2026-Q1, 2026-03, "
                         "2026-W10, this-month, last-month or last-quarter");
    }
    const Time to = arguments.until ? time_argument("--until", *arguments.until, now) : now;
    const Time from = arguments.since ? time_argument("--since", *arguments.since, now)
                                      : std::max<Time>(to - 30 * k_day, 0);
    if (from >= to) {
        throw InputError(fmt::format(
            "the window is empty: --since ({}) must be before {} ({}). A bare date is that day's midnight, "
            "and --period takes a whole day",
            format_local(from), arguments.until ? "--until" : "now", format_local(to)));
    }
    return {from, to};
}

std::vector<std::string> Invocation::nodes() const {
    const std::string hostlist = join(arguments.nodes, ",");
    auto names = expand_hostlist(hostlist);
    if (!names) {
        throw InputError("cannot read --node " + quote(hostlist) +
                         "; write a list such as gpu[01-04],gpu09, of at most 200,000 names");
    }
    return std::move(*names);
}

}  // namespace gpu_report
