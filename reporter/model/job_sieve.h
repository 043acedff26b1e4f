#pragma once

#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

// Rules out most of millions of ids at a glance, so that few need a real look-up.
class JobSieve {
public:
    void add(JobId id) { m_bits[id % k_size] = true; }
    bool may_have(JobId id) const { return m_bits[id % k_size]; }

private:
    static constexpr size_t k_size = 1 << 20;

    std::vector<bool> m_bits = std::vector<bool>(k_size);
};

}  // namespace gpu_report
