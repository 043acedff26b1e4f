#include "reporter/util/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "reporter/messages/wording.h"
#include "reporter/util/process.h"

namespace gpu_report {

void for_each_in_parallel(size_t count, size_t max_threads, const std::function<void(size_t)>& work) {
    std::atomic<size_t> next = 0;
    std::exception_ptr failure;
    std::atomic_flag has_failed;
    const auto take_turns = [&] {
        try {
            for (size_t item = next++; item < count; item = next++) {
                work(item);
            }
        } catch (...) {
            next = count;
            if (!has_failed.test_and_set()) {
                failure = std::current_exception();
            }
        }
    };
    static const size_t processors = std::thread::hardware_concurrency();
    std::vector<std::thread> others;
    try {
        while (others.size() + 1 < std::min({count, max_threads, processors})) {
            start_on_another_processor(others.emplace_back([&, wording = current_wording()] {
                const WordingScope of_the_caller(wording);
                take_turns();
            }));
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): those that there are do all the work
    }
    take_turns();
    std::ranges::for_each(others, &std::thread::join);
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void make_in_order(size_t count, size_t max_threads,
                   const std::function<Sequel(size_t item, size_t thread)>& make) {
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

void make_parts_in_order(size_t count, size_t most,
                         const std::function<Sequel(size_t first, size_t end)>& make) {
    make_in_order((count + most - 1) / most, k_lanes,
                  [&](size_t part, size_t) { return make(part * most, std::min(count, (part + 1) * most)); });
}

void write_in_order(size_t count, const std::function<void(size_t item, std::string& text)>& append,
                    const std::function<void(std::string_view)>& write) {
    make_parts_in_order(count, k_small_items_a_part, [&](size_t first, size_t end) {
        std::string text;
        for (size_t item = first; item < end; ++item) {
            append(item, text);
        }
        return [&write, text = std::move(text)] { write(text); };
    });
}

}  // namespace gpu_report
