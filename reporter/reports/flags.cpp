#include "reporter/reports/flags.h"

#include <algorithm>

#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr Flag local_flag(std::string_view names, Flag::Kind kind = Flag::value) {
    return {names, kind, true};
}

std::vector<Flag> flags_of(SharedFlags group) {
    switch (group) {
    case SharedFlags::live:
        return {{"-m,--only-mine", Flag::on_off},
                local_flag("--snapshot"),
                local_flag("--keep-job-names", Flag::on_off),
                local_flag("-t,--test-from-log")};
    case SharedFlags::place:
        return {{"--type"}, {"-p,--partition"}, {"-w,--node"}};
    case SharedFlags::people:
        return {{"--me", Flag::on_off}, {"-u,--user"}};
    case SharedFlags::window:
        return {{"-S,--since"}, {"-E,--until"}, {"--period"}};
    case SharedFlags::billing:
        return {{"-A,--account"}, {"-q,--qos"}};
    case SharedFlags::job_name:
        return {{"--name"}};
    }
    return {};
}

}  // namespace

std::vector<Flag> report_flags(std::initializer_list<SharedFlags> groups, std::vector<Flag> own) {
    own.insert(own.end(), {{"--json", Flag::on_off},
                           {"--csv", Flag::on_off},
                           {"-M,--cluster,--clusters"},
                           {"--timezone"},
                           local_flag("--strict", Flag::on_off),
                           local_flag("--config"),
                           local_flag("--state-dir"),
                           local_flag("--sidecar"),
                           local_flag("--servers")});
    for (const SharedFlags group : groups) {
        std::ranges::copy(flags_of(group), std::back_inserter(own));
    }
    return own;
}

bool picks_jobs(const Options& options) {
    return std::ranges::any_of(k_job_filters, [&](std::string_view name) { return options.has(name); });
}

std::string name_for_job_in(const Options& options, std::string_view flag) {
    const std::vector<std::string> names = options.list(flag);
    if (names.size() > 1) {
        throw InputError("job_one_so_give_only"_msg(flag));
    }
    return names.empty() ? "" : names.front();
}

Format format_in(const Options& options) {
    return options.has("json")   ? Format::json
           : options.has("csv")  ? Format::csv
           : options.has("html") ? Format::html
                                 : Format::text;
}

std::optional<Time> time_in(const Options& options, std::string_view flag, Time now, const TimeZone& zone) {
    const auto given = options.text(flag);
    if (const auto time = given ? parse_time(*given, now, zone) : std::nullopt; time || !given) {
        return time;
    }
    const std::string& text = *given;
    const bool is_ambiguous = text.ends_with('m') && parse_number<unsigned>(text.substr(0, text.size() - 1));
    throw InputError(is_ambiguous ? "minutes_or_months"_msg(flag, text)
                                  : "cannot_read_write_age_such"_msg(flag, quote(text)));
}

Window window_in(const Options& options, Time now, const TimeZone& zone) {
    options.refuse_both("period", "since");
    options.refuse_both("period", "until");
    if (const auto name = options.text("period")) {
        if (const auto period = parse_period(*name, now, zone)) {
            return {std::max<Time>(period->from, 0), period->to};
        }
        throw InputError("cannot_read_period_write_one"_msg(quote(*name)));
    }
    const Time to = time_in(options, "until", now, zone).value_or(now);
    const Time from = time_in(options, "since", now, zone).value_or(std::max<Time>(to - 30 * k_day, 0));
    if (from >= to) {
        throw InputError("window_empty_since_must_be"_msg(
            format_local(from, zone), options.has("until") ? verbatim("--until") : "present_time"_msg,
            format_local(to, zone)));
    }
    return {from, to};
}

Message until_note(const Options& options, Time now, const TimeZone& zone) {
    const std::string text(trim(options.text("until").value_or("")));
    const auto until = text.find(':') == std::string::npos && !parse_duration(text)
                           ? parse_period(text, now, zone)
                           : std::nullopt;
    if (!until || time_in(options, "until", now, zone) != until->from) {
        return {};
    }
    return "until_is_left_out"_msg(printable(text), name_of(CalendarUnit::day, until->to, zone));
}

std::vector<std::string> nodes_in(const Options& options, const std::string& flag) {
    const std::string hostlist = join(options.list(flag), ",");
    auto names = expand_hostlist(hostlist);
    if (!names) {
        throw InputError("cannot_read_write_list_such"_msg(flag, quote(hostlist)));
    }
    return std::move(*names);
}

}  // namespace gpu_report
