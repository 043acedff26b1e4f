// Replays a real queue's arrivals and run times under a plain backfill scheduler, and scores the
// expected starts. The scheduler here shares no code with the forecast. It is a model, not Slurm.
//
// xzcat TRACE.csv.xz | replay-trace [GPUS [GPUS_A_NODE [fifo|fair-share]]]
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <queue>
#include <utility>

#include "reporter/scheduler/forecast/forecast.h"
#include "reporter/scheduler/forecast/forecast_sampling.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr Seconds k_sync_interval = 5 * k_minute;
constexpr Seconds k_warm_up = 2 * k_day;
constexpr size_t k_like_jobs = 20;

struct TraceJob {
    std::string user;
    int64_t gpus = 1;  // on each node
    size_t nodes = 1;
    Time arrival = 0;
    Seconds length = 0;
    Seconds limit = 0;
    Time start = 0;
    std::vector<size_t> places = {};
};

std::vector<TraceJob> read_trace(int64_t gpus_a_node, int64_t most_gpus) {
    std::vector<TraceJob> jobs;
    std::string line;
    for (std::getline(std::cin, line); std::getline(std::cin, line);) {
        const auto parts = split(line, "\"");
        const auto after = split(parts.at(2), ",");
        const auto count = [](std::string_view text) { return std::stoll(std::string(text)); };
        const int64_t gpus = std::min<int64_t>(count(split(parts.at(1), "gres/gpu=").at(1)), most_gpus);
        const int64_t nodes = divide_up(gpus, gpus_a_node);
        std::tm time{};
        strptime(std::string(after.at(4)).c_str(), "%F %T", &time);
        jobs.push_back({std::string(split(parts.at(0), ",").at(1)), divide_up(gpus, nodes),
                        static_cast<size_t>(nodes), timegm(&time),
                        std::clamp(count(after.at(8)), 1LL, count(after.at(9))), count(after.at(9))});
    }
    std::ranges::stable_sort(jobs, {}, &TraceJob::arrival);
    return jobs;
}

class Replay {
public:
    Replay(int64_t gpus, int64_t gpus_a_node, bool has_fair_share)
        : m_jobs(read_trace(gpus_a_node, gpus / 2)), m_has_fair_share(has_fair_share) {
        for (; gpus > 0; gpus -= gpus_a_node) {
            m_sizes.push_back(std::min(gpus, gpus_a_node));
        }
        m_idle = m_sizes;
    }

    void play() {
        size_t next = 0;
        Time next_sync = m_jobs.front().arrival;
        for (; next < m_jobs.size() || !m_pending.empty(); schedule(), look(next, next_sync)) {
            const Time before = std::exchange(
                m_now, std::min(next_sync, next < m_jobs.size() ? m_jobs[next].arrival : k_max_time));
            for (const size_t job : m_running) {
                m_now = std::min(m_now, m_jobs[job].start + m_jobs[job].length);
            }
            pass_time(before);
            for (; next < m_jobs.size() && m_jobs[next].arrival <= m_now; ++next) {
                m_pending.push_back(next);
            }
        }
    }

    void print() const {
        print("Each job at first sight", m_first_looks);
        print("All pending jobs, each hour", m_hourly_looks);
    }

private:
    struct Look {
        size_t job;
        Time time, plan, by_size, by_user, from, middle, to;
    };

    void print(const char* title, const std::vector<Look>& looks) const {
        const auto median = [&](const auto& value_of) {
            std::vector<double> all;
            for (const Look& look : looks) {
                all.push_back(static_cast<double>(value_of(look, m_jobs[look.job].start)) / k_minute);
            }
            std::ranges::sort(all);
            return all.at(all.size() / 2);
        };
        const auto error = [&](Time Look::*field) {
            return median([&](const Look& look, Time start) { return std::abs(look.*field - start); });
        };
        const double baseline = std::min(error(&Look::by_size), error(&Look::by_user));
        const auto held = std::ranges::count_if(looks, [&](const Look& look) {
            return look.from <= m_jobs[look.job].start && m_jobs[look.job].start <= look.to;
        });
        fmt::print("{}: {}, with a median of {:.0f} minutes to wait. Median errors in minutes:\n", title,
                   looks.size(), error(&Look::time));
        fmt::print(
            "  squeue's plan {:.0f}; the last 20 jobs of that size {:.0f}, of that user and limit {:.0f}\n",
            error(&Look::plan), error(&Look::by_size), error(&Look::by_user));
        fmt::print(
            "  ours {:.0f}, {:.2f}x the better baseline; the range held {:.0f}%, and was a median {:.0f} "
            "wide\n",
            error(&Look::middle), error(&Look::middle) / baseline,
            100.0 * static_cast<double>(held) / static_cast<double>(looks.size()),
            median([](const Look& look, Time) { return look.to - look.from; }));
    }

    void pass_time(Time before) {
        for (auto& [user, used] : m_usage) {
            used *= std::exp2(static_cast<double>(before - m_now) / (7 * k_day));
        }
        std::erase_if(m_running, [&](size_t number) {
            const TraceJob& job = m_jobs[number];
            m_usage[job.user] +=
                static_cast<double>(job.gpus * static_cast<int64_t>(job.nodes) * (m_now - before));
            for (const size_t node : job.start + job.length <= m_now ? job.places : std::vector<size_t>{}) {
                m_idle[node] += job.gpus;
            }
            return job.start + job.length <= m_now;
        });
    }

    // By the time limits.
    Time room_from(size_t node, int64_t gpus) const {
        std::vector<std::pair<Time, int64_t>> ends{{m_now, m_idle[node]}};
        for (const size_t number : m_running) {
            if (const TraceJob& job = m_jobs[number]; std::ranges::count(job.places, node) > 0) {
                ends.emplace_back(job.start + job.limit, job.gpus);
            }
        }
        std::ranges::sort(ends);
        const auto end =
            std::ranges::find_if(ends, [&](const auto& one) { return (gpus -= one.second) <= 0; });
        return end == ends.end() ? k_max_time : end->first;
    }

    // The first job that does not fit has nodes kept for it. Later ones may start if they do not delay it.
    void schedule() {
        std::ranges::sort(m_pending, {}, [&](size_t job) {
            return std::pair(m_has_fair_share ? m_usage[m_jobs[job].user] : 0, job);
        });
        std::vector<Time> kept_from;
        std::erase_if(m_pending, [&](size_t number) {
            TraceJob& job = m_jobs[number];
            std::vector<std::pair<int64_t, size_t>> nodes;
            for (size_t node = 0; node < m_idle.size(); ++node) {
                if (m_idle[node] >= job.gpus && (kept_from.empty() || m_now + job.limit <= kept_from[node])) {
                    nodes.emplace_back(m_idle[node], node);
                }
            }
            const bool fits = nodes.size() >= job.nodes;
            if (!fits && !kept_from.empty()) {
                return false;
            }
            if (!fits) {
                nodes.clear();
                kept_from.assign(m_idle.size(), k_max_time);
                for (size_t node = 0; node < m_idle.size(); ++node) {
                    nodes.emplace_back(room_from(node, job.gpus), node);
                }
            }
            std::ranges::sort(nodes);
            nodes.resize(job.nodes);
            for (const auto& [rank, node] : nodes) {
                if (fits) {
                    job.places.push_back(node);
                    m_idle[node] -= job.gpus;
                } else {
                    kept_from[node] = nodes.back().first;
                }
            }
            if (fits) {
                job.start = m_now;
                m_running.push_back(number);
                m_started.push_back(number);
            }
            return fits;
        });
    }

    // As squeue --start: each job in turn, with all running to their limits.
    std::map<size_t, Time> plans() const {
        std::priority_queue<Time, std::vector<Time>, std::greater<>> idle_from;
        const auto add = [&](int64_t gpus, Time time) {
            for (; gpus > 0; --gpus) {
                idle_from.push(time);
            }
        };
        const auto gpus_of = [](const TraceJob& job) { return job.gpus * static_cast<int64_t>(job.nodes); };
        std::ranges::for_each(m_idle, [&](int64_t gpus) { add(gpus, m_now); });
        std::ranges::for_each(
            m_running, [&](size_t job) { add(gpus_of(m_jobs[job]), m_jobs[job].start + m_jobs[job].limit); });
        std::map<size_t, Time> starts;
        for (const size_t job : m_pending) {
            for (int64_t i = 0; i < gpus_of(m_jobs[job]); ++i, idle_from.pop()) {
                starts[job] = idle_from.top();
            }
            add(gpus_of(m_jobs[job]), starts[job] + m_jobs[job].limit);
        }
        return starts;
    }

    template <typename Test>
    std::optional<Time> after_median_wait(const TraceJob& job, const Test& is_like) const {
        std::vector<double> waits;
        for (auto past = m_started.rbegin(); past != m_started.rend() && waits.size() < k_like_jobs; ++past) {
            if (is_like(m_jobs[*past])) {
                waits.push_back(static_cast<double>(m_jobs[*past].start - m_jobs[*past].arrival));
            }
        }
        return waits.empty() ? std::nullopt
                             : std::optional(std::max<Time>(
                                   job.arrival + std::llround(Distribution::of(waits).at(0.5)), m_now));
    }

    static std::string name_of_node(size_t node) { return fmt::format("n{:04}", node); }

    Job as_slurm_shows(size_t number, int64_t priority) const {
        const TraceJob& own = m_jobs[number];
        const auto nodes = static_cast<int64_t>(own.nodes);
        Job job;
        job.info.id = static_cast<JobId>(number + 1);
        job.info.user = own.user;
        job.info.partition = "gpu";
        job.submit = job.eligible = own.arrival;
        job.time_limit = own.limit;
        job.allocation.cpus = nodes;
        job.allocation.memory_mib = nodes;
        job.request.nodes = nodes;
        job.request.priority = priority;
        job.request.gpus = {{"p100", static_cast<double>(own.gpus * nodes)}};
        job.state = own.places.empty() ? "PENDING" : "RUNNING";
        job.reason = own.places.empty() ? "Priority" : "None";
        job.gpus_wanted = own.places.empty() ? job.request.gpu_count() : 0;
        for (const size_t node : own.places) {
            job.nodes += (job.nodes.empty() ? "" : ",") + name_of_node(node);
            job.start = own.start;
            job.end = own.start + own.limit;
        }
        return job;
    }

    // Only what has happened by now.
    Cluster cluster_now() {
        Cluster cluster;
        cluster.time = m_now;
        cluster.config.has_fair_share = m_has_fair_share;
        cluster.partitions.emplace_back().name = "gpu";
        cluster.partitions.back().state = "up";
        for (size_t place = 0; place < m_sizes.size(); ++place) {
            Node& node = cluster.nodes.emplace_back();
            node.name = name_of_node(place);
            node.partitions = {"gpu"};
            node.cpus = node.memory_mib = 64;
            for (int64_t i = 0; i < m_sizes[place]; ++i) {
                node.gpus.push_back({i, "p100", i < m_idle[place] ? GpuUse::idle : GpuUse::whole, {}});
            }
        }
        for (const auto* jobs : {&m_pending, &m_running}) {
            for (const size_t job : *jobs) {
                cluster.jobs.push_back(as_slurm_shows(job, std::ssize(m_jobs) - std::ssize(cluster.jobs)));
            }
        }
        std::ranges::sort(cluster.jobs, {}, [](const Job& job) { return job.info.id; });
        std::vector<PastRun> runs;
        for (const size_t number : m_started) {
            if (const TraceJob& job = m_jobs[number]; job.start >= m_now - k_queue_history_length) {
                runs.push_back({m_names.add(job.user), m_names.add("p100"),
                                static_cast<double>(job.gpus) * static_cast<double>(job.nodes), job.start,
                                std::min(job.length, m_now - job.start), job.start + job.length <= m_now,
                                job.start - job.arrival, job.limit});
            }
        }
        cluster.history = queue_history_of(std::move(runs), m_names, true);
        cluster.history.calibrations = calibrate(m_samples, m_now);
        return cluster;
    }

    void look(size_t arrived, Time& next_sync) {
        if (m_now < next_sync) {
            return;
        }
        next_sync += k_sync_interval;
        const size_t first = std::exchange(m_seen, arrived);
        const bool is_hour = (m_now - m_jobs.front().arrival) % k_hour == 0;
        if (!is_hour && std::ranges::none_of(m_pending, [&](size_t job) { return job >= first; })) {
            return;
        }
        const Cluster cluster = cluster_now();
        Scheduler scheduler(cluster);
        const Queue& queue = scheduler.queue();
        std::vector<size_t> places;
        for (size_t place = 0; place < queue.jobs().size(); ++place) {
            places.insert(places.end(),
                          (is_hour || queue.jobs()[place].job->info.id > first) &&
                                  m_now > m_jobs.front().arrival + k_warm_up
                              ? 1
                              : 0,
                          place);
        }
        const std::vector<Forecast> forecasts = forecast_starts(queue, scheduler.limits(), places);
        const std::map<size_t, Time> planned = plans();
        for (size_t i = 0; i < places.size(); ++i) {
            const size_t number = queue.jobs()[places[i]].job->info.id - 1;
            const TraceJob& job = m_jobs[number];
            const Time by_size = after_median_wait(job, [&](const TraceJob& past) {
                                     return past.gpus == job.gpus && past.nodes == job.nodes;
                                 }).value_or(m_now);
            const Time by_user = after_median_wait(job, [&](const TraceJob& past) {
                                     return past.user == job.user && past.limit == job.limit;
                                 }).value_or(by_size);
            const Forecast::Range range =
                forecasts[i].likely.value_or(Forecast::Range{0, forecasts[i].expected().value_or(m_now), 0});
            const Look look{number,  m_now,      planned.at(number), by_size,
                            by_user, range.from, range.middle,       range.to};
            m_first_looks.insert(m_first_looks.end(), number >= first ? 1 : 0, look);
            m_hourly_looks.insert(m_hourly_looks.end(), is_hour ? 1 : 0, look);
        }
        update_forecast_samples(m_samples, scheduler, [&](JobId id, Time) {
            return m_jobs[id - 1].places.empty() ? std::nullopt : std::optional(m_jobs[id - 1].start);
        });
    }

    std::vector<TraceJob> m_jobs;
    bool m_has_fair_share;
    std::vector<int64_t> m_sizes;
    std::vector<int64_t> m_idle;
    Time m_now = 0;
    std::vector<size_t> m_pending;
    std::vector<size_t> m_running;
    std::vector<size_t> m_started;
    std::map<std::string, double> m_usage;
    Dictionary m_names;
    size_t m_seen = 0;
    std::vector<ForecastSample> m_samples;
    std::vector<Look> m_first_looks;
    std::vector<Look> m_hourly_looks;
};

}  // namespace
}  // namespace gpu_report

int main(int count, char** words) try {
    const std::vector<std::string> given(words + 1, words + count);
    gpu_report::Replay replay(count > 1 ? std::stoll(given[0]) : 110, count > 2 ? std::stoll(given[1]) : 4,
                              count > 3 && given[2] == "fair-share");
    replay.play();
    replay.print();
} catch (const std::exception& error) {
    std::cerr << "replay-trace: " << error.what() << "\n";
    return 1;
}
