#include "reporter/live/card_memory.h"

#include <algorithm>

namespace gpu_report {

void CardMemory::complete(Cluster& cluster) {
    const std::lock_guard lock(m_mutex);
    for (Node& node : cluster.nodes) {
        const bool is_told = !std::ranges::all_of(node.gpus, &std::string::empty, &Gpu::bus_id);
        for (Gpu& gpu : node.gpus) {
            if (!gpu.index) {
                continue;
            }
            GpuName& card = m_cards[{cluster.name, node.name, *gpu.index}];
            if (is_told) {
                card = {{}, gpu.uuid, gpu.bus_id};
            } else {
                gpu.uuid = card.uuid;
                gpu.bus_id = card.bus_id;
            }
        }
    }
}

}  // namespace gpu_report
