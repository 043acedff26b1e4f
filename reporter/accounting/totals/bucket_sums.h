#pragma once

#include <algorithm>
#include <vector>

#include "reporter/util/flat_map.h"

namespace gpu_report {

// A sum for each of many keys in each bucket of time. A scan meets the keys in the same order in every
// stretch of time, so that is the order in which they lie in memory.
class BucketSums {
public:
    using Key = FlatMap<uint32_t>::Key;

    explicit BucketSums(size_t buckets)
        : m_width(std::min(buckets, k_buckets_a_stretch)), m_stretches(buckets / k_buckets_a_stretch + 1) {}

    uint32_t number_of(Key key) {
        const uint32_t number = number_in(m_numbers, key);
        if (number == m_keys.size()) {
            m_keys.push_back(key);
        }
        return number;
    }
    const std::vector<Key>& keys() const { return m_keys; }

    double& at(uint32_t number, size_t bucket) {
        std::vector<double>& sums = m_stretches[bucket / k_buckets_a_stretch];
        if (number * m_width >= sums.size()) {
            sums.resize(m_keys.size() * m_width);
        }
        return sums[number * m_width + bucket % k_buckets_a_stretch];
    }

    // Calls `use` with the number, the bucket and the sum of those that are not 0.
    template <typename Use>
    void for_each(const Use& use) const {
        for (size_t first_bucket = 0; const std::vector<double>& sums : m_stretches) {
            for (uint32_t number = 0; number * m_width < sums.size(); ++number) {
                for (size_t i = 0; i < m_width; ++i) {
                    if (const double sum = sums[number * m_width + i]; sum != 0) {
                        use(number, first_bucket + i, sum);
                    }
                }
            }
            first_bucket += k_buckets_a_stretch;
        }
    }

    // `ours` gives our key for each of the other's.
    template <typename Ours>
    void take(const BucketSums& other, const Ours& ours) {
        std::vector<uint32_t> numbers;
        std::ranges::transform(other.m_keys, std::back_inserter(numbers),
                               [&](Key key) { return number_of(ours(key)); });
        other.for_each(
            [&](uint32_t number, size_t bucket, double sum) { at(numbers[number], bucket) += sum; });
    }

    // The numbers are given out anew.
    void clear() {
        m_numbers.clear();
        m_keys.clear();
        std::ranges::for_each(m_stretches, &std::vector<double>::clear);
    }

private:
    static constexpr size_t k_buckets_a_stretch = 8;

    size_t m_width;
    FlatMap<uint32_t> m_numbers;
    std::vector<Key> m_keys;
    std::vector<std::vector<double>> m_stretches;
};

}  // namespace gpu_report
