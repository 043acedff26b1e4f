#include "reporter/model/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// Recording that began this shortly after a window did is not worth a word.
constexpr Seconds k_slight_gap = 10 * k_minute;
// Sync is always a little behind. After this long, it has stopped.
constexpr Seconds k_usual_sync_lag = k_hour;

constexpr auto k_gap_names = std::to_array({"unrecorded", "pruned", "lost", "unread", "hidden", "silent"});

bool is_slight(const Gap& gap, Window window, Time now) {
    const Seconds length = clipped(gap.during, window).length();
    if (gap.kind == Gap::Kind::unread) {
        return gap.during.to < k_max_time ? gap.during.length() <= k_usual_sync_lag
                                          : window.to >= now && now - gap.during.from <= k_usual_sync_lag;
    }
    return gap.kind == Gap::Kind::unrecorded && length <= k_slight_gap && 2 * length < window.length();
}

bool is_before_recording(const Gap& gap) {
    return gap.kind == Gap::Kind::unrecorded && gap.during.from == 0;
}

// Beside one that was recorded, a cluster that came after the window, or left before it, is not missed.
void drop_absent_clusters(std::vector<Gap>& gaps, Window window) {
    const auto is_absence = [&](const Gap& gap) {
        return gap.kind == Gap::Kind::unrecorded && (gap.during.from == 0 || gap.during.to == k_max_time) &&
               clipped(gap.during, window) == window;
    };
    std::set<std::string> present;
    for (const Gap& gap : gaps) {
        if (is_before_recording(gap)) {
            present.insert(gap.cluster);
        }
    }
    for (const Gap& gap : gaps) {
        if (is_absence(gap)) {
            present.erase(gap.cluster);
        }
    }
    if (!present.empty()) {
        std::erase_if(gaps, is_absence);
    }
}

Message describe_gap(const Gap& gap, Window part, const TimeZone& zone) {
    const std::string from = format_local(part.from, zone);
    const std::string to = format_local(part.to, zone);
    switch (gap.kind) {
    case Gap::Kind::pruned:
        return "history_begins_at_because_older"_msg(format_local(gap.during.to, zone));
    case Gap::Kind::lost:
        return "jobs_from_missing_so_figures"_msg(from, to, gap.cause);
    case Gap::Kind::hidden:
        return "may_not_see_moved_account"_msg(from, to);
    case Gap::Kind::silent:
        return "queue_may_be_missing"_msg;
    case Gap::Kind::unread:
        return gap.during.to == k_max_time
                   ? "sync_not_read_since"_msg(gap.cluster, format_local(gap.during.from, zone))
                   : "sync_did_not_read_from"_msg(gap.cluster, from, to);
    case Gap::Kind::unrecorded:
        break;
    }
    if (gap.during == Window{0, k_max_time}) {
        return "ledger_holds_no_jobs_yet"_msg;
    }
    return is_before_recording(gap) ? "recording_began_at_so_nothing"_msg(format_local(gap.during.to, zone))
                                    : "nothing_recorded_of_from"_msg(gap.cluster, from, to);
}

}  // namespace

bool Gap::concerns(std::string_view name) const {
    return cluster.empty() || equals_ignoring_case(cluster, name);
}

std::string_view Gap::kind_name() const {
    return k_gap_names.at(static_cast<size_t>(kind));
}

Message Gap::cause_with_writers() const {
    return writers.empty() ? cause : joined({cause, "lacks_records_of"_msg(listed(writers))}, ". ");
}

Message JobCount::describe(const Message& text) const {
    return joined(
        {"n_job_2"_msg(std::max<int64_t>(jobs, 1), fmt::format("{}{}", first, jobs > 1 ? ", ..." : "")),
         text},
        ": ");
}

void JobDoubts::add(const JobDoubts& more) {
    for (size_t i = 0; i < size(); ++i) {
        at(i).add(more.at(i));
    }
}

std::vector<Message> JobDoubts::describe(Seconds max_open_run) const {
    std::vector<Message> causes;
    const auto tell = [&](Doubt doubt, const Message& text) {
        if (of(doubt).any()) {
            causes.push_back(of(doubt).describe(text));
        }
    };
    tell(Doubt::lost_end, "no_end_recorded_so_counting"_msg(format_duration(max_open_run)));
    tell(Doubt::estimated_end, "true_end_missed_so_counting"_msg);
    tell(Doubt::unknown_gpus, "gpu_time_not_fully_known"_msg);
    tell(Doubt::unknown_state, "nothing_tells_how_run_ended"_msg);
    tell(Doubt::unknown_type, "type_gpu_unknown_so_price"_msg);
    return causes;
}

Coverage Coverage::of(Window window, std::vector<Gap> all_gaps, const std::vector<std::string>& clusters,
                      const OpenRunLimits& open_runs) {
    Coverage coverage{clipped(window, {0, open_runs.now}), open_runs};
    std::erase_if(all_gaps, [&](const Gap& gap) {
        return !clusters.empty() && std::ranges::none_of(clusters, std::bind_front(&Gap::concerns, &gap));
    });
    const auto keep_earlier = [](std::optional<Time>& kept, Time time) {
        kept = std::min(kept.value_or(time), time);
    };
    for (const Gap& gap : all_gaps) {
        if (is_before_recording(gap) && gap.during.to > 0 && gap.during.to < k_max_time) {
            keep_earlier(coverage.recording_began, gap.during.to);
        } else if (gap.kind == Gap::Kind::unread && gap.during.to == k_max_time) {
            keep_earlier(coverage.slurm_read_until, gap.during.from);
        }
    }
    drop_absent_clusters(all_gaps, coverage.window);
    std::ranges::copy_if(all_gaps, std::back_inserter(coverage.gaps), [&](const Gap& gap) {
        return clipped(gap.during, coverage.window).length() > 0 &&
               !is_slight(gap, coverage.window, open_runs.now);
    });
    std::ranges::stable_sort(coverage.gaps, {}, [](const Gap& gap) { return gap.during.from; });
    return coverage;
}

std::string Certainty::names() const {
    if (gaps == 0 && doubts == 0) {
        return {};
    }
    std::vector<std::string> found;
    const auto add = [&](const auto& names, unsigned bits) {
        for (size_t i = 0; i < names.size(); ++i) {
            if ((bits >> i & 1U) != 0) {
                found.emplace_back(names.at(i));
            }
        }
    };
    add(k_gap_names, gaps);
    add(k_doubt_names, doubts);
    return join(found, " ");
}

Certainty Coverage::certainty() const {
    Certainty all{gaps_in(window), 0, !gaps.empty() && recorded_since(window.from) == 0};
    for (size_t doubt = 0; doubt < jobs.size(); ++doubt) {
        all.doubts |= jobs.at(doubt).any() ? Certainty::bit(doubt) : uint8_t{0};
    }
    return all;
}

Seconds Coverage::recorded_since(Time from) const {
    std::vector<Window> blanks;
    for (const Gap& gap : gaps) {
        blanks.push_back(gap.is_blank() ? gap.during : Window{});
    }
    Seconds recorded = 0;
    for (const Window time : uncovered({from, window.to}, std::move(blanks))) {
        recorded += time.length();
    }
    return recorded;
}

uint8_t Coverage::gaps_in(Window part, std::string_view cluster) const {
    part = clipped(part, window);
    uint8_t kinds = 0;
    for (const Gap& gap : gaps) {
        if (clipped(gap.during, part).length() > 0 && (cluster.empty() || gap.concerns(cluster)) &&
            (gap.kind != Gap::Kind::unrecorded || !is_slight(gap, part, open_runs.now))) {
            kinds |= Certainty::bit(gap.kind);
        }
    }
    return kinds;
}

std::vector<Message> Coverage::describe_gaps(const TimeZone& zone) const {
    std::vector<Message> causes;
    for (auto gap = gaps.begin(); gap != gaps.end();) {
        // Lost months in a row are told as one.
        Window part = gap->during;
        auto next = gap + 1;
        for (; next != gaps.end() && gap->kind == Gap::Kind::lost && next->kind == Gap::Kind::lost &&
               next->during.from <= part.to + k_day;
             ++next) {
            part.to = std::max(part.to, next->during.to);
        }
        causes.push_back(
            joined({describe_gap(*gap, clipped(part, window), zone),
                    next - gap > 1 ? "same_holds_for"_msg("n_other_month"_msg(next - gap - 1)) : Message()},
                   ". "));
        gap = next;
    }
    return causes;
}

std::vector<Message> Coverage::describe(const TimeZone& zone) const {
    std::vector<Message> causes = describe_gaps(zone);
    std::ranges::move(jobs.describe(open_runs.max_open_run), std::back_inserter(causes));
    return causes;
}

std::vector<Window> uncovered(Window whole, std::vector<Window> others) {
    std::erase_if(others, [](Window other) { return other.length() <= 0; });
    std::ranges::sort(others, {}, &Window::from);
    others.push_back({whole.to, k_max_time});
    std::vector<Window> rest;
    for (const Window other : others) {
        if (const Time to = std::min(other.from, whole.to); whole.from < to) {
            rest.push_back({whole.from, to});
        }
        whole.from = std::max(whole.from, other.to);
    }
    return rest;
}

void add_warnings(const Coverage& coverage, const TimeZone& zone, Warnings& warnings) {
    std::ranges::move(coverage.describe(zone), std::back_inserter(warnings));
}

}  // namespace gpu_report
