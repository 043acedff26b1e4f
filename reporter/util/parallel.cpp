#include "reporter/util/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace gpu_report {

void for_each_in_parallel(size_t count, size_t max_threads, const std::function<void(size_t)>& work) {
    std::atomic<size_t> next = 0;
    const auto take_turns = [&] {
        try {
            for (size_t item = next++; item < count; item = next++) {
                work(item);
            }
        } catch (...) {
            next = count;
            throw;
        }
    };
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < std::min(count, max_threads) && i < std::thread::hardware_concurrency(); ++i) {
        // Deferred if no thread can be had.
        others.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
    }
    take_turns();
    std::ranges::for_each(others, &std::future<void>::get);
}

void make_in_order(size_t count, size_t max_threads, const std::function<Sequel(size_t item, size_t thread)>& make) {
    // So many results can wait, so that a thread need not wait for a slower one.
    std::vector<Sequel> waiting(4 * max_threads);
    std::mutex mutex;
    std::condition_variable has_room;
    size_t next = 0;
    size_t done = 0;
    const auto take_turns = [&](size_t thread) {
        for (std::unique_lock lock(mutex);;) {
            has_room.wait(lock, [&] { return next == count || next < done + waiting.size(); });
            if (next == count) {
                return;
            }
            const size_t item = next++;
            lock.unlock();
            Sequel sequel = make(item, thread);
            lock.lock();
            waiting[item % waiting.size()] = std::move(sequel);
            // While one runs its place is empty, so no other thread begins the next.
            while ((sequel = std::exchange(waiting[done % waiting.size()], nullptr))) {
                lock.unlock();
                std::exchange(sequel, nullptr)();
                lock.lock();
                ++done;
                has_room.notify_all();
            }
        }
    };
    for_each_in_parallel(std::min(count, max_threads), max_threads, [&](size_t thread) {
        try {
            take_turns(thread);
        } catch (...) {
            const std::lock_guard lock(mutex);
            next = count;
            has_room.notify_all();
            throw;
        }
    });
}

}  // namespace gpu_report
