#include "reporter/slurm/sacct_row.h"

#include <algorithm>
#include <utility>

#include "reporter/model/run.h"
#include "reporter/slurm/fields.h"
#include "reporter/slurm/sacct_steps.h"
#include "reporter/util/display_text.h"
#include "reporter/util/time_text.h"
#include "spank/base/text.h"
#include "spank/record/gres.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = SacctColumn;

constexpr Time k_before_slurm = 978'307'200;  // 2001-01-01
// A file that is read in the wrong zone can be ahead by this much.
constexpr Seconds k_widest_zone_gap = 26 * k_hour;

constexpr auto k_names = std::to_array<std::pair<std::string_view, Column>>({
    {"jobid", Column::job_id},
    {"jobidraw", Column::job_id_raw},
    {"cluster", Column::cluster},
    {"user", Column::user},
    {"uid", Column::uid},
    {"group", Column::group},
    {"account", Column::account},
    {"partition", Column::partition},
    {"qos", Column::qos},
    {"state", Column::state},
    {"submit", Column::submit},
    {"eligible", Column::eligible},
    {"start", Column::start},
    {"end", Column::end},
    {"elapsed", Column::elapsed},
    {"elapsedraw", Column::elapsed_raw},
    {"suspended", Column::suspended},
    {"timelimit", Column::time_limit},
    {"timelimitraw", Column::time_limit_raw},
    {"nodelist", Column::node_list},
    {"alloctres", Column::tres},
    {"allocgres", Column::gres},
    {"alloccpus ncpus", Column::cpus},
    {"restarts", Column::restarts},
    {"exitcode", Column::exit_code},
    {"totalcpu", Column::total_cpu},
    {"maxrss", Column::max_rss},
    {"ntasks", Column::tasks},
    {"tresusageintot", Column::usage},
    {"jobname", Column::name},
    {"comment admincomment systemcomment submitline workdir constraints container extra wckey stdin stdout "
     "stderr",
     Column::free_text},
    {"reqtres reqgres flags licenses", Column::other_list},
});

bool is_unset_time(std::string_view text) {
    return text.empty() || equals_ignoring_case(text, "Unknown") || equals_ignoring_case(text, "None") ||
           text == "N/A";
}

// Spreadsheets and data frames save the whole number 101 as 101.0.
std::string_view without_zero_decimals(std::string_view text) {
    const size_t point = text.find_last_not_of('0');
    return point != std::string_view::npos && text[point] == '.' && point + 1 < text.size()
               ? text.substr(0, point)
               : text;
}

std::optional<uint32_t> parse_count(std::string_view text) {
    return text.empty() ? std::nullopt : parse_number<uint32_t>(without_zero_decimals(text));
}

[[gnu::flatten]] std::optional<Instants> parse_sacct_time(std::string_view text, const TimeZone& zone) {
    if (text.empty()) {
        return std::nullopt;
    }
    if (const auto epoch = text.size() > 4 && text[4] == '-' ? std::nullopt : parse_count(text);
        epoch && *epoch <= k_max_time) {
        // A smaller number is some other column's, or a spreadsheet's count of days.
        return *epoch > 100'000'000 ? std::optional(Instants{*epoch, *epoch}) : std::nullopt;
    }
    return parse_year_first_time(text, zone);
}

// A step, or the tasks of an array that are still waiting.
bool is_part_of_a_job(std::string_view id) {
    const size_t mark = id.find_first_of(".[");
    return mark != std::string_view::npos && mark > 0 && is_digit(id[0]);
}

bool is_one_tres_list(std::string_view text) {
    std::vector<std::string_view> keys = split(text, ",");
    for (auto key = keys.begin(); key != keys.end(); ++key) {
        const size_t size = key->find('=');
        *key = key->substr(0, size);
        if (size == std::string_view::npos || std::find(keys.begin(), key, *key) != key) {
            return unless_null(text).empty();
        }
    }
    return true;
}

// Null unless it is one list. Each is asked for twice, and a site's jobs have few different ones.
[[gnu::noinline]] const Allocation* allocation_in_list(std::string_view tres) {
    struct Known {
        std::string tres;
        std::optional<Allocation> allocation = Allocation{};
    };
    thread_local std::vector<Known> by_hash(1024);
    // Long ones share a place, so that they cannot fill the memory.
    Known& known = by_hash[tres.size() > 500 ? 0 : std::hash<std::string_view>{}(tres) % by_hash.size()];
    if (known.tres != tres) {
        known = {std::string(tres), is_one_tres_list(tres) ? parse_tres(tres) : std::nullopt};
    }
    return known.allocation ? &*known.allocation : nullptr;
}

[[gnu::noinline]] std::optional<Allocation> parse_alloc_gres(std::string_view text) {
    // Some releases before 20.11 print the number by which they know the name "gpu".
    std::string named(text);
    if (const size_t at = named.find("7696487:"); at != std::string::npos) {
        named.replace(at, 7, "gpu");
    }
    const auto entries = parse_gres(named);
    return entries ? std::optional(allocation_of(*entries)) : std::nullopt;
}

std::optional<Seconds> elapsed_of(const SacctRow& row) {
    const auto raw = parse_count(row.text(Column::elapsed_raw));
    return raw ? std::optional<Seconds>(*raw) : parse_slurm_duration(row.text(Column::elapsed));
}

// Local times repeat in autumn. Elapsed tells which was meant, and without it the shorter run is taken.
std::pair<Time, Time> choose_instants(const Instants& start, const Instants& end,
                                      std::optional<Seconds> length) {
    std::pair best(start.earlier, end.earlier);
    const auto error = [&](const std::pair<Time, Time>& times) {
        const Seconds between = times.second - times.first;
        return between < 0 ? k_max_time : std::abs(between - length.value_or(0));
    };
    for (const auto& times : {std::pair(start.later, end.earlier), std::pair(start.earlier, end.later),
                              std::pair(start.later, end.later)}) {
        best = error(times) < error(best) ? times : best;
    }
    return best;
}

void read_times(const SacctRow& row, const Instants& start, const TimeZone& zone, SacctJob& job) {
    SlurmView& view = *job.record.slurm;
    const auto suspended = parse_slurm_duration(row.text(Column::suspended));
    const auto elapsed = elapsed_of(row);
    const auto length = elapsed ? std::optional(*elapsed + suspended.value_or(0)) : std::nullopt;
    view.start = start.earlier;
    view.suspended = suspended.value_or(0);
    const auto end = parse_sacct_time(row.text(Column::end), zone);
    if (!end) {
        view.seen = length ? std::optional(std::min(view.start + *length, k_max_time)) : std::nullopt;
        return;
    }
    std::tie(view.start, view.end) = choose_instants(start, *end, length);
    const Seconds surplus = *view.end - view.start - length.value_or(0);
    if (length && (surplus == -k_hour || (surplus == k_hour && suspended))) {
        view.end = view.start + *length;
        job.zone_is_suspect = true;
    } else if (length && !suspended) {
        view.suspended = std::max<Seconds>(surplus, 0);
    }
    if (*view.end < view.start) {
        // With --truncate, this is a job that was still waiting at the end of the window.
        job.kind = elapsed == 0 ? SacctJob::Kind::never_started : SacctJob::Kind::unreadable;
        job.problem = elapsed ? "end_before_start"_msg : "end_before_start_if_truncated"_msg;
    } else if (length && surplus > 366 * k_day) {
        job.kind = SacctJob::Kind::unreadable;
        job.problem = "times_disagree_with_elapsed"_msg;
    }
    view.suspended = std::clamp<Seconds>(view.suspended, 0, std::max<Seconds>(*view.end - view.start, 0));
    // With --truncate, a job that still runs is given the end of the window.
    if (view.state == "RUNNING" || view.state == "SUSPENDED") {
        view.seen = std::exchange(view.end, std::nullopt);
    }
}

void refuse_impossible_times(const SacctRow& row, SacctJob& job) {
    SlurmView& view = *job.record.slurm;
    const Time now = current_time();
    if (view.start < k_before_slurm) {
        job.kind = SacctJob::Kind::unreadable;
        job.problem = "start_before_slurm"_msg(quote(row.text(Column::start)));
    } else if (view.end.value_or(view.start) > now + k_widest_zone_gap) {
        job.kind = SacctJob::Kind::unreadable;
        job.problem = "time_in_future"_msg(view.end ? "End" : "Start",
                                           quote(row.text(view.end ? Column::end : Column::start)));
    } else if (view.seen > now) {
        view.seen = std::max(now, view.start);
    }
}

// sacct gives a step no user, so a number with a point and a user is a job's id that a spreadsheet has
// changed.
SacctJob::Kind kind_by_id(const SacctRow& row, std::string_view id) {
    const std::string_view decimals = id.substr(id.find('.') + 1);
    const bool has_user = !row.text(Column::user).empty() || !row.text(Column::uid).empty();
    if (!has_user || id.find_first_not_of("0123456789.eE+") != std::string_view::npos || decimals.empty() ||
        (id.find('+') < id.find('.'))) {
        return SacctJob::Kind::step;
    }
    // 1.000 can be a thousand.
    return decimals == "0" || decimals == "00" ? SacctJob::Kind::job : SacctJob::Kind::unreadable;
}

void read_allocation(const SacctRow& row, SlurmView& view) {
    const Allocation* const told = allocation_in_list(row.text(Column::tres));
    Allocation allocation = told != nullptr ? *told : Allocation{};
    view.cpus =
        allocation.cpus ? allocation.cpus : std::optional<int64_t>(parse_count(row.text(Column::cpus)));
    view.memory_mib = allocation.memory_mib;
    view.billing = allocation.billing;
    if (!allocation.mentions_gpus()) {
        allocation = parse_alloc_gres(row.text(Column::gres)).value_or(Allocation{});
    }
    view.gpus = std::move(allocation.gpus);
    view.shards = allocation.shards;
}

[[gnu::flatten]] void read_identity(const SacctRow& row, JobInfo& job) {
    const std::string_view raw_id = without_zero_decimals(row.text(Column::job_id_raw));
    if (!read_job_id(without_zero_decimals(row.text(Column::job_id)), job)) {
        read_job_id(raw_id, job);
    } else if (JobInfo raw; read_job_id(raw_id, raw)) {
        job.id = raw.id;
        job.id_is_of_array = raw.id_is_of_array;
    }
    job.cluster = row.text(Column::cluster);
    job.uid = parse_count(row.text(Column::uid));
    job.user = row.text(Column::user);
    if (job.user.empty()) {
        job.user = job.uid ? std::to_string(*job.uid) : k_unknown_user;
    }
    job.group = row.text(Column::group);
    job.account = unless_null(row.text(Column::account));
    job.partition = row.text(Column::partition);
    job.qos = row.text(Column::qos);
    job.name = row.text(Column::name).substr(0, 1024);
    job.restart = parse_count(row.text(Column::restarts));
}

}  // namespace

SacctColumn sacct_column_named(std::string_view name) {
    // As in sacct's own -o, a width may follow.
    const std::string wanted = to_lower(trim(name.substr(0, name.find('%'))));
    for (const auto& [names, column] : k_names) {
        if (std::ranges::count(split_words(names), wanted) > 0) {
            return column;
        }
    }
    return wanted.starts_with("tresusage") ? Column::other_list : Column::other;
}

[[gnu::flatten]] bool fits_column(SacctColumn column, std::string_view value) {
    switch (column) {
    case Column::job_id:
    case Column::job_id_raw:
        return parse_number<JobId>(value) > 0U ||
               (is_part_of_a_job(value) && value.find('\n') == std::string_view::npos) || parse_job_id(value);
    case Column::start:
    case Column::end: {
        // Any zone tells whether it is a time.
        static const TimeZone utc;
        return is_unset_time(value) || parse_sacct_time(value, utc);
    }
    case Column::elapsed:
    case Column::suspended:
        return value.empty() || value == "INVALID" || parse_slurm_duration(value);
    case Column::elapsed_raw:
    case Column::restarts:
    case Column::uid:
        return value.empty() || parse_count(value);
    case Column::tres:
        return allocation_in_list(value) != nullptr;
    case Column::gres:
        return value.find_first_of("\n ") == std::string_view::npos && parse_alloc_gres(value);
    case Column::node_list:
        return unless_null(value).empty() ||
               (value.find('=') == std::string_view::npos && is_hostlist(value));
    case Column::name:
    case Column::free_text:
        return true;
    default:
        return value.find('\n') == std::string_view::npos;
    }
}

void read_sacct_row(const SacctRow& row, const TimeZone& zone, SacctJob& job) {
    const auto start = parse_sacct_time(row.text(Column::start), zone);
    job.record.kind = RecordKind::run;
    job.use = read_step_use(row);
    const std::string_view id = row.get(Column::job_id).value_or(row.text(Column::job_id_raw));
    job.written_id = id.substr(0, id.find('.'));
    job.step_number = parse_number<uint32_t>(id.substr(std::min(job.written_id.size() + 1, id.size())));
    for (const std::string_view text : {id, row.text(Column::job_id_raw)}) {
        if (text.find('.') == std::string_view::npos) {
            continue;
        }
        job.id_has_point =
            id.size() > job.written_id.size() && id.find_first_of("eE") == std::string_view::npos;
        job.kind = kind_by_id(row, text);
        if (job.kind == SacctJob::Kind::unreadable) {
            job.problem = "spreadsheet_changed_id"_msg(quote(text));
        }
        if (job.kind != SacctJob::Kind::job) {
            return;
        }
    }
    read_identity(row, job.record.job);
    // Before 22.05, a job that was cancelled while waiting has a Start, equal to its End, and no allocation.
    const bool got_nothing = row.text(Column::node_list) == "None assigned" ||
                             (row.text(Column::start) == row.text(Column::end) &&
                              unless_null(row.text(Column::tres)).empty() && row.text(Column::gres).empty());
    if (!start || got_nothing || job.record.job.id == 0 || row.text(Column::state) == "PENDING") {
        job.kind = SacctJob::Kind::never_started;
        return;
    }
    SlurmView& view = job.record.slurm.emplace();
    const std::string_view state = row.text(Column::state);
    view.state = to_upper(state.substr(0, std::min(state.find(' '), state.find('+'))));
    view.nodes = row.text(Column::node_list);
    const auto minutes = parse_count(row.text(Column::time_limit_raw));
    view.time_limit = minutes ? *minutes * k_minute : parse_slurm_duration(row.text(Column::time_limit));
    if (view.time_limit > k_max_time) {
        view.time_limit.reset();
    }
    read_allocation(row, view);
    read_times(row, *start, zone, job);
    // A spreadsheet may have made a time of day, or a number, of it.
    if (const std::string_view exit = row.text(Column::exit_code);
        view.end && exit.find(':') != std::string_view::npos) {
        view.exit = parse_exit_status(exit);
    }
    // Of a local time that repeats, the one that gives the shorter wait.
    const auto before_start = [&](Column column) -> std::optional<Time> {
        const auto time = parse_sacct_time(row.text(column), zone);
        if (!time || time->earlier < k_before_slurm) {
            return std::nullopt;
        }
        return time->later <= view.start ? time->later : time->earlier;
    };
    view.set_queue_times(before_start(Column::submit), before_start(Column::eligible));
    if (job.kind != SacctJob::Kind::never_started) {
        refuse_impossible_times(row, job);
    }
}

}  // namespace gpu_report
