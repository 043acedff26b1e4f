#include "reporter/web/poller.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "reporter/slurm/sacctmgr.h"
#include "reporter/util/log.h"
#include "reporter/util/problem_log.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;

constexpr auto k_longest_first_wait = 5s;
constexpr auto k_longest_host_pause = 5s;
constexpr auto k_targets_every = 10min;
// Limits and coordinators change seldom, and cost Slurm six calls.
constexpr int k_polls_a_limits = 4;

bool is_same_cluster(const PollTarget& a, const PollTarget& b) {
    return a.host || b.host ? false : a.is_local || b.is_local ? a.is_local == b.is_local : a.name == b.name;
}

PollResult changed(PollResult polled, const std::function<void(Cluster&)>& change) {
    const auto copy = std::make_shared<Cluster>(*polled.cluster);
    change(*copy);
    polled.cluster = copy;
    return polled;
}

}  // namespace

Poller::Poller(PollRequest request, std::chrono::seconds interval, Observer observer)
    : m_request(std::move(request)),
      m_interval(interval),
      m_observer(std::move(observer)),
      m_first_answer_due(Clock::now() + k_longest_first_wait) {
    set_hosts(m_request.hosts);
    std::thread(&Poller::keep_finding_targets, this).detach();
}

void Poller::keep_finding_targets() {
    for (;;) {
        std::this_thread::sleep_for(find_targets() ? std::chrono::seconds(k_targets_every) : m_interval);
    }
}

// Whether the list is whole.
bool Poller::find_targets() {
    PollRequest request = m_request;
    request.clusters = {"all"};
    request.may_lack_slurm = request.may_lack_slurm || !request.hosts.empty();
    request.hosts.clear();
    Warnings warnings;
    bool is_whole = true;
    for (PollTarget& target : chosen_targets(request, warnings)) {
        is_whole = std::exchange(target.problem, {}).empty() && is_whole;
        const std::lock_guard lock(m_mutex);
        if (std::ranges::none_of(m_watches,
                                 [&](const auto& watch) { return is_same_cluster(watch->target, target); })) {
            const auto& watch = m_watches.emplace_back(std::make_shared<Watch>(std::move(target)));
            std::thread(&Poller::keep_watching, this, watch).detach();
        }
    }
    const std::lock_guard lock(m_mutex);
    m_knows_targets = true;
    m_changed.notify_all();
    return is_whole && warnings.empty();
}

void Poller::set_hosts(const std::vector<SshHost>& hosts) {
    const std::lock_guard lock(m_mutex);
    std::erase_if(m_watches, [&](const auto& watch) {
        return watch->is_retired = watch->target.host && std::ranges::count(hosts, *watch->target.host) == 0;
    });
    for (const SshHost& host : hosts) {
        if (std::ranges::none_of(m_watches, [&](const auto& watch) { return watch->target.host == host; })) {
            const auto& watch =
                m_watches.emplace_back(std::make_shared<Watch>(PollTarget{host.alias, false, {}, {}, host}));
            std::thread(&Poller::keep_polling_host, this, watch).detach();
        }
    }
    ++m_generation;
}

// What a server showed before it went down says nothing of now, so that is not kept.
void Poller::keep_polling_host(const std::shared_ptr<Watch>& watch) {
    ProblemLog problems("the_server"_msg(watch->target.name));
    for (; !watch->is_retired;
         std::this_thread::sleep_for(std::min<std::chrono::seconds>(m_interval, k_longest_host_pause))) {
        // Nobody waits for this thread, so a slow server has all of its time.
        SharedDeadline shared_deadline(m_request.host_rules.timeout);
        PollResult polled = poll_cluster(watch->target, m_request, shared_deadline);
        problems.note(polled.problem);
        publish(*watch, std::move(polled));
    }
}

void Poller::keep_watching(const std::shared_ptr<Watch>& watch) {
    const PollTarget& target = watch->target;
    ProblemLog problems("the_cluster"_msg(target.name));
    ProblemLog limit_problems("the_limits_of"_msg(target.name));
    std::optional<Limits> limits;
    PollResult last;
    for (int poll = 0;; ++poll) {
        const auto due = Clock::now() + m_interval;
        SharedDeadline shared_deadline(m_request.host_rules.patience);
        PollResult polled = poll_cluster(target, m_request, shared_deadline);
        problems.note(polled.problem);
        if (polled.cluster) {
            m_observer(target, *polled.cluster);
            try {
                if (poll % k_polls_a_limits == 0 || !last.cluster) {
                    Warnings warnings;
                    limits = poll_limits(target, m_request, *polled.cluster, warnings);
                    if (limits) {
                        limits->time = polled.cluster->time;
                    }
                    limit_problems.note(joined(warnings, "; "));
                }
            } catch (const SourceError& error) {
                limits.reset();
                limit_problems.note(message_of(error));
            }
            last = limits ? changed(std::move(polled), [&](Cluster& cluster) { cluster.limits = limits; })
                          : std::move(polled);
        } else if (last.cluster) {
            last = changed(std::move(last), [](Cluster& cluster) { cluster.is_stale = true; });
            last.problem = polled.problem;
        } else {
            last = std::move(polled);
            if (target.is_local && !m_request.may_lack_slurm && poll % k_polls_a_limits == 0) {
                ask_database_alone();
            }
        }
        publish(*watch, last);
        // However slow the controller is, it gets a rest.
        std::this_thread::sleep_until(std::max(due, Clock::now() + m_interval / 2));
    }
}

void Poller::ask_database_alone() {
    std::optional<Limits> limits;
    try {
        LocalSlurm slurm(m_request.slurm_timeout);
        auto coordinators = read_coordinators(slurm);
        limits.emplace().coordinators = std::move(coordinators);
    } catch (const SourceError&) {  // NOLINT(bugprone-empty-catch): they are unknown then
    }
    const std::lock_guard lock(m_mutex);
    m_without_controller = std::move(limits);
}

std::optional<std::vector<std::string>> Poller::accounts_led_by(const std::string& user) const {
    const auto local = user.empty() ? nullptr : local_cluster();
    if (user.empty() || (local ? !local->config.has_database : !has_slurm())) {
        return std::vector<std::string>{};
    }
    const std::lock_guard lock(m_mutex);
    const std::optional<Limits>& limits = local ? local->limits : m_without_controller;
    return limits ? std::optional(limits->accounts_led_by(user)) : std::nullopt;
}

void Poller::publish(Watch& watch, PollResult polled) {
    const std::lock_guard lock(m_mutex);
    watch.polled = std::move(polled);
    ++m_generation;
    m_changed.notify_all();
}

std::unique_lock<std::mutex> Poller::lock_once_answered() const {
    std::unique_lock lock(m_mutex);
    m_changed.wait_until(lock, m_first_answer_due, [&] {
        return m_knows_targets &&
               std::ranges::all_of(m_watches, [](const auto& watch) { return watch->polled.has_value(); });
    });
    return lock;
}

std::shared_ptr<const Cluster> Poller::local_cluster() const {
    const auto lock = lock_once_answered();
    const auto local =
        std::ranges::find_if(m_watches, [](const auto& watch) { return watch->target.is_local; });
    return local != m_watches.end() && (*local)->polled ? (*local)->polled->cluster : nullptr;
}

bool Poller::has_slurm() const {
    const auto lock = lock_once_answered();
    return !m_knows_targets ||
           std::ranges::any_of(m_watches, [](const auto& watch) { return watch->target.is_local; });
}

PollResults Poller::poll(const std::vector<std::string>& names) const {
    const auto lock = lock_once_answered();
    if (m_watches.empty()) {
        throw SourceError(m_knows_targets ? "there_no_slurm_here_and"_msg
                                          : "sidecar_still_waiting_for_slurm"_msg);
    }
    const bool has_local =
        std::ranges::any_of(m_watches, [](const auto& watch) { return watch->target.is_local; });
    const bool wants_all = std::ranges::count(names, "all") > 0 || (names.empty() && !has_local);
    PollResults poll;
    std::vector<std::string> known;
    for (const auto& watch : m_watches) {
        const PollResult polled =
            watch->polled.value_or(PollResult{watch->target.name, nullptr, "no_answer_yet"_msg});
        const auto is_its_name = [&](const std::string& name) {
            return equals_ignoring_case(name, polled.name);
        };
        known.push_back(polled.name);
        if (wants_all || (names.empty() ? watch->target.is_local || watch->target.host
                                        : std::ranges::any_of(names, is_its_name))) {
            poll.push_back(polled);
        }
    }
    for (const std::string& name : wants_all ? std::vector<std::string>{} : names) {
        if (std::ranges::none_of(
                known, [&](const std::string& other) { return equals_ignoring_case(name, other); })) {
            throw unknown_cluster(name, known);
        }
    }
    return poll;
}

}  // namespace gpu_report
