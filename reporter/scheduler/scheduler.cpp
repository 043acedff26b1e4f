#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

const NodeRoom& Scheduler::room() {
    return m_room ? *m_room : m_room.emplace(m_cluster);
}

Queue& Scheduler::queue() {
    return m_queue ? *m_queue : m_queue.emplace(m_limits, m_also);
}

}  // namespace gpu_report
