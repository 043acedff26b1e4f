#include "spank/spool/worker.h"

#include <sys/sysinfo.h>
#include <sys/wait.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "spank/spool/delivery.h"
#include "spank/spool/finisher.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto k_poll_interval = 100ms;
constexpr auto k_first_retry = 250ms;
constexpr auto k_longest_retry = 10'000ms;

bool has_work(const Spool& spool) {
    return !spool.was_removed() && (!spool.observed().names().empty() || !spool.ready().names().empty());
}

// A minute early, so that a clock set just after the boot cannot make a running job look older than it.
Time earliest_boot_time() {
    struct sysinfo machine {};
    return sysinfo(&machine) == 0 ? std::time(nullptr) - machine.uptime - 60 : 0;
}

class Worker {
public:
    explicit Worker(const Spool& spool) : m_spool(spool), m_finisher(spool) {}

    void run() {
        guarded([&] { m_finisher.close_those_before(earliest_boot_time()); });
        while (has_work(m_spool)) {
            const WorkerSettings settings = m_spool.load_settings();
            // A full spool disk must not stop the deliveries that would empty it.
            guarded([&] { m_finisher.finish_observed(settings); });
            guarded([&] { deliver(settings.options); });
        }
    }

private:
    void guarded(const std::function<void()>& step) const {
        try {
            step();
        } catch (const std::runtime_error& error) {
            m_spool.note_problem(error.what());
            std::this_thread::sleep_for(1s);
        }
    }

    void deliver(const Options& options) {
        if (!m_delivery) {
            if (Clock::now() < m_next_attempt || m_spool.ready().names().empty()) {
                std::this_thread::sleep_for(k_poll_interval);
                return;
            }
            reap_stragglers();
            m_delivery.emplace(m_spool, options);
        }
        if (m_delivery->options() != options) {
            m_delivery->abandon();
        }
        const bool over = m_delivery->wait(k_poll_interval);
        const std::string problem = m_delivery->problem();
        if (over || !problem.empty()) {
            m_spool.note_problem(problem);
        }
        if (over) {
            m_delivery.reset();
            m_retry = problem.empty() ? 0ms : std::clamp(m_retry * 2, k_first_retry, k_longest_retry);
            m_next_attempt = Clock::now() + m_retry;
        }
    }

    // Children that were stuck in the kernel when they were killed.
    static void reap_stragglers() {
        while (waitpid(-1, nullptr, WNOHANG) > 0) {
        }
    }

    const Spool& m_spool;
    Finisher m_finisher;
    std::optional<Delivery> m_delivery;
    std::chrono::milliseconds m_retry{0};
    Clock::time_point m_next_attempt;
};

}  // namespace

void work_off(const Spool& spool) {
    // A hook that found the lock taken just before it was released has left its record to us.
    do {
        const Fd lock = spool.try_lock();
        if (!lock) {
            return;
        }
        Worker(spool).run();
    } while (has_work(spool));
}

}  // namespace gpu_report::spank
