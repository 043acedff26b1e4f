// Work on a shared file system, which may hang.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <string>
#include <thread>

#include "reporter/util/circuit_breaker.h"
#include "reporter/util/error.h"

namespace gpu_report {

class TaskTimeout : public SourceError {
public:
    TaskTimeout() : SourceError("no_answer_in_time"_msg) {}
};

// The work runs on a thread that is left behind if it is late, so it must own all that it uses.
template <typename Result>
class TimedTask {
public:
    TimedTask(std::function<Result()> work, std::chrono::milliseconds limit, CircuitBreaker breaker)
        : m_breaker(std::move(breaker)), m_deadline(std::chrono::system_clock::now() + limit) {
        if (m_breaker.allows_try()) {
            std::packaged_task<Result()> task(std::move(work));
            m_result = task.get_future();
            m_thread = std::thread([own = std::move(task), own_breaker = m_breaker]() mutable {
                own();
                own_breaker.note_answer();
            });
        }
    }
    TimedTask(const TimedTask&) = delete;
    TimedTask& operator=(const TimedTask&) = delete;
    // Work that is going well ends first, with its thread.
    ~TimedTask() {
        if (m_result.valid() && m_result.wait_until(m_deadline) != std::future_status::ready) {
            m_thread.detach();
        } else if (m_thread.joinable()) {
            m_thread.join();
        }
    }

    // Throws what the work threw. After TaskTimeout it may be called again.
    Result get() {
        if (!m_result.valid()) {
            throw SourceError("too_many_tries_unanswered"_msg);
        }
        if (m_result.wait_until(m_deadline) != std::future_status::ready) {
            m_breaker.note_miss();
            throw TaskTimeout();
        }
        return m_result.get();
    }

private:
    CircuitBreaker m_breaker;
    std::chrono::system_clock::time_point m_deadline;
    std::future<Result> m_result;
    std::thread m_thread;
};

// Throws SourceError if it hangs.
bool can_read_directory(const std::string& path, const CircuitBreakers& breakers);

}  // namespace gpu_report
