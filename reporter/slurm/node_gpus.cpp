#include "reporter/slurm/node_gpus.h"

#include <algorithm>
#include <cmath>

#include "reporter/model/gres_list.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Entries = std::vector<GresEntry>;

// Slurm lists types in the order of their first index, and each type's indices normally follow one another.
std::vector<Gpu> lay_out(Entries configured, const Entries& used) {
    std::erase_if(configured, [](const GresEntry& entry) { return entry.kind != GresKind::gpu; });
    std::ranges::stable_sort(configured, {}, [&](const GresEntry& entry) {
        return std::ranges::find_if(
            used, [&](const GresEntry& u) { return u.kind == GresKind::gpu && u.type == entry.type; });
    });
    std::vector<Gpu> gpus;
    for (const GresEntry& entry : configured) {
        for (int64_t i = 0; i < entry.count && gpus.size() <= k_max_gpu_index; ++i) {
            gpus.push_back({static_cast<int>(gpus.size()), entry.type, GpuUse::idle, {}});
        }
    }
    return gpus;
}

class Marker {
public:
    explicit Marker(Node& node) : m_node(node), m_gpus(node.gpus) {}

    // False if the entry does not say which GPUs it means.
    bool mark_exactly(const GresEntry& entry) {
        const bool whole = entry.kind == GresKind::gpu;
        if (!entry.device_units.empty()) {
            return mark_devices(entry);
        }
        if (entry.count == 0) {
            return true;
        }
        if (!entry.indices || entry.indices->empty() || entry.indices->back() >= std::ssize(m_gpus) ||
            (whole && std::ssize(*entry.indices) != entry.count)) {
            return false;
        }
        for (const int index : *entry.indices) {
            Gpu& gpu = m_gpus[static_cast<size_t>(index)];
            give_type(gpu, entry.type);
            gpu.use = whole || gpu.use == GpuUse::whole ? GpuUse::whole : GpuUse::shared;
        }
        return true;
    }

    void mark_by_count(const GresEntry& entry) {
        const std::vector<Gpu*> idle = select(entry.type, true);
        auto certain = entry.count;
        if (entry.kind != GresKind::gpu) {
            // So many shards fill at least this many GPUs, and may lie on as many as there are shards.
            certain = std::llround(
                std::ceil(static_cast<double>(entry.count) / m_node.units_per_gpu.value_or(1e9)));
        }
        for (int64_t i = 0; i < std::ssize(idle); ++i) {
            Gpu& gpu = *idle[static_cast<size_t>(i)];
            if (certain < std::ssize(idle)) {
                gpu.index.reset();
                m_is_by_count = true;
            }
            m_guessed.push_back(&gpu);
            if (i < entry.count) {
                gpu.use = i >= certain                  ? GpuUse::unknown
                          : entry.kind == GresKind::gpu ? GpuUse::whole
                                                        : GpuUse::shared;
            }
        }
    }

    // How many GPUs of each type are left is always known, but not which index has which type.
    void drop_guessed_indices() {
        std::vector<Gpu*> guessed = select("", true);
        guessed.insert(guessed.end(), m_guessed.begin(), m_guessed.end());
        if (std::ranges::any_of(guessed,
                                [&](const Gpu* gpu) { return gpu->type != guessed.front()->type; })) {
            m_node.lacks_layout = !m_is_by_count;
            std::ranges::for_each(guessed, [](Gpu* gpu) { gpu->index.reset(); });
        }
    }

private:
    // A type that the node does not have stands for any.
    std::vector<Gpu*> select(const std::string& type, bool idle_only) {
        const bool any_type = type.empty() || std::ranges::find(m_gpus, type, &Gpu::type) == m_gpus.end();
        std::vector<Gpu*> found;
        for (Gpu& gpu : m_gpus) {
            if ((any_type || gpu.type == type) && (!idle_only || gpu.use == GpuUse::idle)) {
                found.push_back(&gpu);
            }
        }
        return found;
    }

    bool mark_devices(const GresEntry& entry) {
        const std::vector<Gpu*> devices = select(entry.type, false);
        if (devices.size() != entry.device_units.size()) {
            return entry.count == 0;
        }
        for (size_t i = 0; i < devices.size(); ++i) {
            if (entry.device_units[i].first > 0 && devices[i]->use == GpuUse::idle) {
                devices[i]->use = GpuUse::shared;
                m_guessed.push_back(devices[i]);
            }
        }
        return true;
    }

    void give_type(Gpu& gpu, const std::string& type) {
        const auto other = std::ranges::find_if(
            m_gpus, [&](const Gpu& g) { return g.type == type && g.use == GpuUse::idle; });
        if (gpu.type != type && other != m_gpus.end()) {
            std::swap(gpu.type, other->type);
        }
    }

    Node& m_node;
    std::vector<Gpu>& m_gpus;
    std::vector<Gpu*> m_guessed;  // in use, by an entry that names no index
    bool m_is_by_count = false;
};

}  // namespace

bool read_node_gpus(std::string_view gres, std::optional<std::string_view> gres_used, Node& node) {
    const auto configured = parse_gres(gres);
    if (!configured) {
        return false;
    }
    auto used = gres_used ? parse_gres(*gres_used) : std::nullopt;
    node.gpus = lay_out(*configured, used.value_or(Entries{}));
    if (const int64_t units = allocation_of(*configured).shards; units > 0 && !node.gpus.empty()) {
        node.units_per_gpu = static_cast<double>(units) / static_cast<double>(node.gpus.size());
    }
    if (!used) {
        for (Gpu& gpu : node.gpus) {
            gpu.use = GpuUse::unknown;
        }
        return true;
    }
    std::ranges::stable_sort(*used, {}, &GresEntry::kind);
    Marker marker(node);
    std::erase_if(*used, [&](const GresEntry& entry) { return marker.mark_exactly(entry); });
    for (const GresEntry& entry : *used) {
        marker.mark_by_count(entry);
    }
    marker.drop_guessed_indices();
    return true;
}

int64_t sockets_with_gpus(std::string_view gres) {
    int64_t fewest = 0;
    for (size_t at = gres.find("gpu:"); at != std::string_view::npos; at = gres.find("gpu:", at + 1)) {
        const size_t end = gres.find_first_of("(,", at);
        if (end != std::string_view::npos && gres.substr(end).starts_with("(S:")) {
            const auto sockets = parse_indices(gres.substr(end + 3, gres.find(')', end) - end - 3))
                                     .value_or(std::vector<int>{});
            fewest = fewest == 0 ? std::ssize(sockets) : std::min(fewest, std::ssize(sockets));
        }
    }
    return fewest;
}

std::vector<NodeGres> read_other_gres(std::string_view gres, std::string_view gres_used) {
    std::vector<NodeGres> all;
    if (gres.find(',') == std::string_view::npos) {
        return all;
    }
    const std::vector<Gres> used = parse_gres_list(gres_used).value_or(std::vector<Gres>{});
    for (const Gres& own : parse_gres_list(gres).value_or(std::vector<Gres>{})) {
        if (own.name == "gpu") {
            continue;
        }
        NodeGres& entry = all.emplace_back(NodeGres{own});
        for (const Gres& taken : used) {
            // Slurm counts none of a GRES that is not consumed.
            entry.in_use +=
                taken.name == own.name && (taken.type == own.type || own.type.empty()) ? taken.count : 0;
        }
        for (const GresEntry& shards :
             own.name == "shard" ? parse_gres(gres_used).value_or(Entries{}) : Entries{}) {
            for (const auto& [taken, units] : shards.device_units) {
                entry.most_left_on_a_gpu =
                    std::max(entry.most_left_on_a_gpu.value_or(0), taken > 0 ? units - taken : 0);
            }
        }
    }
    return all;
}

}  // namespace gpu_report
