// Whether the figures of a window are whole, and if not, why. Every report takes that from here.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/run.h"
#include "reporter/util/error.h"

namespace gpu_report {

// A time of which the history may lack jobs.
struct Gap {
    enum class Kind {
        unrecorded,  // before recording began, between imports, or after the last
        pruned,
        lost,    // the ledger once held more of it
        unread,  // the plugin recorded it, but sync has not taken Slurm's own jobs
        hidden,  // from this viewer
        silent,  // a server's queue could not be asked for its latest jobs
    };

    Kind kind = Kind::lost;
    std::string cluster;  // empty if it is of all
    Window during;
    Message cause = {};  // of a lost one, with the fix
    std::vector<std::string> writers =
        {};  // whose files it lacks. These name nodes, so only admins are told.

    bool concerns(std::string_view name) const;
    std::string_view kind_name() const;
    Message cause_with_writers() const;
    // Where sync alone was missing, the plugin has recorded nearly all GPU jobs.
    bool is_blank() const { return kind != Kind::unread && kind != Kind::silent; }
};

// What can be wrong with a job that is recorded.
enum class Doubt {
    lost_end,       // it counts up to its time limit
    estimated_end,  // it counts up to the latest time at which it can have ended
    unknown_gpus,
    unknown_state,  // and some states are not charged
    unknown_type,   // and the types have different prices
};
inline constexpr auto k_doubt_names = std::to_array<const char*>(
    {"lost_ends", "estimated_ends", "unknown_gpu_time", "unknown_states", "unknown_types"});

// How many jobs something is true of, and the lowest of their ids.
struct JobCount {
    int64_t jobs = 0;
    JobId first = UINT32_MAX;

    bool any() const { return first != UINT32_MAX; }
    void add(const JobCount& more) { *this = {jobs + more.jobs, std::min(first, more.first)}; }
    // "2 jobs (17, ...): " and the text.
    Message describe(const Message& text) const;
};

struct JobDoubts : std::array<JobCount, k_doubt_names.size()> {
    JobCount& of(Doubt doubt) { return at(static_cast<size_t>(doubt)); }
    const JobCount& of(Doubt doubt) const { return at(static_cast<size_t>(doubt)); }
    void add(const JobDoubts& more);
    std::vector<Message> describe(Seconds max_open_run) const;
};

// What is uncertain about one figure.
struct Certainty {
    uint8_t gaps = 0;       // a bit for each Gap::Kind
    uint8_t doubts = 0;     // a bit for each Doubt
    bool is_blank = false;  // nothing at all is recorded of its time

    template <typename Kind>
    static constexpr uint8_t bit(Kind kind) {
        return static_cast<uint8_t>(1U << static_cast<unsigned>(kind));
    }
    bool has(Doubt doubt) const { return (doubts & bit(doubt)) != 0; }
    // The true figure may be higher.
    bool is_lower_bound() const { return gaps != 0 || has(Doubt::unknown_gpus); }
    // It may be lower.
    bool is_estimate() const { return has(Doubt::lost_end) || has(Doubt::estimated_end); }
    bool is_estimate_of_charge() const {
        return is_estimate() || has(Doubt::unknown_state) || has(Doubt::unknown_type);
    }
    bool is_complete() const { return gaps == 0 && doubts == 0; }
    // Such as "unrecorded lost_ends".
    std::string names() const;
};

// What stands before a figure.
struct FigureMark {
    std::string_view sign = {};

    // "Less than" has no meaning after another sign.
    std::string operator+(const std::string& figure) const {
        if (sign.empty() || !figure.starts_with('<')) {
            return std::string(sign) + figure;
        }
        return sign == "<=" ? figure
                            : std::string(sign == "~" ? "~0" : ">0") + (figure.ends_with('%') ? "%" : "");
    }
};

inline FigureMark mark_for(bool is_lower_bound, bool is_estimate) {
    return {is_estimate ? "~" : is_lower_bound ? ">=" : ""};
}

// For what is left once such a figure is taken off a limit.
inline FigureMark mark_for_rest(bool is_lower_bound, bool is_estimate) {
    return {is_estimate ? "~" : is_lower_bound ? "<=" : ""};
}

struct Coverage {
    // `all_gaps` are those of the whole history. No clusters means all.
    static Coverage of(Window window, std::vector<Gap> all_gaps, const std::vector<std::string>& clusters,
                       const OpenRunLimits& open_runs);

    Certainty certainty() const;
    // As Certainty::gaps, for a part of the window, and perhaps for one cluster.
    uint8_t gaps_in(Window part, std::string_view cluster = {}) const;

    // From that time to the end of the window.
    Seconds recorded_since(Time from) const;

    // A sentence for each cause, with its fix.
    std::vector<Message> describe_gaps(const TimeZone& zone) const;
    std::vector<Message> describe(const TimeZone& zone) const;

    Window window;
    OpenRunLimits open_runs;
    std::vector<Gap> gaps = {};  // that reach into the window, in order of time
    JobDoubts jobs = {};         // for whoever adds the jobs up to fill in
    std::optional<Time> recording_began = {};
    std::optional<Time> slurm_read_until = {};  // nothing if sync has never read these clusters
};

inline Window clipped(Window time, Window to) {
    return {std::max(time.from, to.from), std::min(time.to, to.to)};
}

// The parts of `whole` that none of the others covers, in order of time.
std::vector<Window> uncovered(Window whole, std::vector<Window> others);

// One for each thing that it lacks.
void add_warnings(const Coverage& coverage, const TimeZone& zone, Warnings& warnings);

}  // namespace gpu_report
