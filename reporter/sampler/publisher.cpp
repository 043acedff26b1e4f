#include "reporter/sampler/publisher.h"

#include <algorithm>
#include <utility>

#include "reporter/ledger/store/live_files.h"

namespace gpu_report {

bool Publisher::publish(const std::string& text) {
    // A writer that is stuck in the kernel keeps the lock, and one such is enough.
    Fd lock = m_writer ? Fd() : m_spool.try_lock("live+" + file_name_for(m_node) + ".lock");
    if (!lock) {
        return false;
    }
    m_waiting = m_spool.ready().names();
    m_began = Clock::now();
    m_writer = std::make_unique<spank::Child>(
        [&](const Fd&) {
            spank::become(m_options.user);
            spank::end_with_parent();
            write_live_file(StateDirectory(m_options.state_dir), m_cluster, m_node, text);
        },
        std::move(lock));
    return true;
}

// The plugin's worker exists only after a hook. Delivering only while the directory answers leaves it its
// slots in an outage.
bool Publisher::has_delivery() {
    if (!m_delivery && std::exchange(m_may_deliver, false)) {
        if (const std::vector<std::string> waiting = m_spool.ready().names();
            std::ranges::find_first_of(waiting, m_waiting) != waiting.end()) {
            m_delivery.emplace(m_spool, m_options);
        }
    }
    return m_delivery.has_value();
}

void Publisher::carry_on(std::chrono::milliseconds limit) {
    constexpr std::chrono::seconds k_patience{30};
    if (m_writer && m_writer->wait(limit)) {
        m_problem = verbatim(m_writer->answer());
        m_writer.reset();
        m_may_deliver = m_problem.empty();
    } else if (m_writer && Clock::now() > m_began + k_patience) {
        m_problem = "state_directory_is_silent"_msg(m_options.state_dir);
        m_writer.reset();
    }
    while (has_delivery() && m_delivery.value().wait(limit)) {
        m_problem = verbatim(m_delivery.value().problem());
        m_delivery.reset();
        m_may_deliver = m_may_deliver && m_problem.empty();
    }
}

}  // namespace gpu_report
