#include "reporter/web/reply_cache.h"

#include <algorithm>

namespace gpu_report {
namespace {

constexpr size_t k_max_bytes = 32 << 20;
constexpr size_t k_bytes_an_entry = 1024;

}  // namespace

Reply ReplyCache::get(uint64_t generation, const std::string& key, const std::function<Reply()>& make) {
    std::unique_lock lock(m_mutex);
    if (generation > m_generation || m_bytes > k_max_bytes) {
        m_generation = std::max(m_generation, generation);
        m_bytes = 0;
        m_replies.clear();
    }
    if (const auto known = m_replies.find(key); known != m_replies.end()) {
        const std::shared_future<Reply> reply = known->second;
        lock.unlock();
        return reply.get();
    }
    std::promise<Reply> promise;
    m_replies.emplace(key, promise.get_future());
    lock.unlock();
    try {
        Reply reply = make();
        reply.response.compress();
        promise.set_value(reply);
        lock.lock();
        m_bytes += k_bytes_an_entry + key.size() + reply.response.body->size();
        return reply;
    } catch (...) {
        promise.set_exception(std::current_exception());
        lock.lock();
        m_replies.erase(key);
        throw;
    }
}

}  // namespace gpu_report
