// Gets a sampler's work into the state directory, from processes that may hang there.
#pragma once

#include <memory>

#include "reporter/messages/message.h"
#include "spank/spool/delivery.h"
#include "spank/spool/spool.h"

namespace gpu_report {

class Publisher {
public:
    Publisher(const spank::Spool& spool, spank::Options options, std::string cluster, std::string node)
        : m_spool(spool),
          m_options(std::move(options)),
          m_cluster(std::move(cluster)),
          m_node(std::move(node)) {}

    // Begins to replace the node's live file. False while an earlier try goes on.
    bool publish(const std::string& text);
    // Looks after what is under way, for at most that long.
    void carry_on(std::chrono::milliseconds limit = {});

    const Message& problem() const { return m_problem; }

private:
    using Clock = std::chrono::steady_clock;

    // Begins one if it is due.
    bool has_delivery();

    const spank::Spool& m_spool;
    spank::Options m_options;
    std::string m_cluster;
    std::string m_node;
    std::unique_ptr<spank::Child> m_writer;
    Clock::time_point m_began;
    std::vector<std::string> m_waiting;  // in the spool when the writer began
    bool m_may_deliver = false;          // the writer has succeeded since the last delivery began
    std::optional<spank::Delivery> m_delivery;
    Message m_problem;
};

}  // namespace gpu_report
