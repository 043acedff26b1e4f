#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace gpu_report {

// Long work is shared among so many threads.
constexpr size_t k_lanes = 2;
// Such as rows. The text of so many fits the processor's cache.
constexpr size_t k_small_items_a_part = 512;

// Calls `work` with each number below `count`, on up to so many threads, the caller's among them. The first
// exception stops the rest, and is thrown again here. All threads word messages as the caller does.
void for_each_in_parallel(size_t count, size_t max_threads, const std::function<void(size_t)>& work);

// The same, but `make` is also told which of the threads calls it, and returns what is to be done with its
// result. Those are called in order, one at a time, and on any of the threads.
using Sequel = std::function<void()>;
void make_in_order(size_t count, size_t max_threads,
                   const std::function<Sequel(size_t item, size_t thread)>& make);

// The same for many small items, of which `make` gets up to `most` at a time.
void make_parts_in_order(size_t count, size_t most,
                         const std::function<Sequel(size_t first, size_t end)>& make);

// For the text of many small items. `write` gets that of several at a time.
void write_in_order(size_t count, const std::function<void(size_t item, std::string& text)>& append,
                    const std::function<void(std::string_view)>& write);

}  // namespace gpu_report
