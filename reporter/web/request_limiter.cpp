#include "reporter/web/request_limiter.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "reporter/http/message.h"

namespace gpu_report {

RequestLimiter::Slot::Slot(RequestLimiter& limiter) : m_limiter(limiter) {
    static const unsigned most = std::clamp(std::thread::hardware_concurrency(), 4U, 16U);
    std::unique_lock lock(limiter.m_mutex);
    if (limiter.m_taken < most) {
        ++limiter.m_taken;
        return;
    }
    const auto place = limiter.m_waiting.insert(limiter.m_waiting.end(), this);
    if (!m_turn.wait_for(lock, std::chrono::seconds(20), [&] { return m_has_turn; })) {
        limiter.m_waiting.erase(place);
        throw HttpError(503, "sidecar_busy_with_other_questions"_msg);
    }
}

RequestLimiter::Slot::~Slot() {
    const std::lock_guard lock(m_limiter.m_mutex);
    if (m_limiter.m_waiting.empty()) {
        --m_limiter.m_taken;
        return;
    }
    Slot& next = *m_limiter.m_waiting.front();
    m_limiter.m_waiting.pop_front();
    next.m_has_turn = true;
    next.m_turn.notify_one();
}

}  // namespace gpu_report
