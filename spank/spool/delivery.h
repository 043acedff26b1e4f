#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "spank/child.h"
#include "spank/spool/spool.h"

namespace gpu_report::spank {

// One attempt to move ready records to the ledger. A child does it, as `user=`, so that a hanging mount
// holds up nothing else.
class Delivery {
public:
    Delivery(const Spool& spool, Options options);

    // Tells whether the attempt is over. If so, the records that are safe in the ledger have left the spool.
    bool wait(std::chrono::milliseconds limit);

    // Empty if all is well.
    const std::string& problem() const { return m_problem; }

    const Options& options() const { return m_options; }
    void abandon() const { m_child->kill(); }

private:
    // The records bound for one file.
    struct Batch {
        std::string cluster;
        std::string node;
        std::string lines;
        std::vector<std::string> names;
    };

    void deliver(const Fd& answer) const;

    const Spool& m_spool;
    Options m_options;
    std::vector<Batch> m_batches;
    std::unique_ptr<Child> m_child;
    std::chrono::steady_clock::time_point m_began = std::chrono::steady_clock::now();
    std::string m_problem;
};

}  // namespace gpu_report::spank
