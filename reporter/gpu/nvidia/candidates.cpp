#include "reporter/gpu/nvidia/candidates.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

struct MigSize {
    char slices = 0;
    std::optional<int> gigabytes;

    // Slurm and DCGM round the memory differently, as in 3g.39gb and 3g.40gb.
    bool fits(const MigSize& other) const {
        return slices == other.slices &&
               (!gigabytes || !other.gigabytes || std::abs(*gigabytes - *other.gigabytes) <= 1);
    }
};

// In a name such as 3g.20gb or a100_3g.
std::optional<MigSize> mig_size_in(std::string_view name) {
    for (size_t at = name.find('g', 1); at != std::string_view::npos; at = name.find('g', at + 1)) {
        const std::string_view rest = name.substr(at + 1);
        if (is_digit(name[at - 1]) && (at == 1 || !is_digit(name[at - 2])) && !rest.starts_with('b')) {
            const std::string_view memory =
                rest.substr(rest.starts_with('.') || rest.starts_with('_') ? 1 : 0);
            return MigSize{name[at - 1], parse_number<int>(memory.substr(0, memory.find("gb")))};
        }
    }
    return std::nullopt;
}

// Empty for a whole card.
std::string profile_of(const DcgmDevice& device) {
    return device.is_instance && device.profile.empty() ? "unknown" : device.profile;
}

// Which MIG profiles, or whole cards, each of Slurm's types can stand for.
class TypeProfiles {
public:
    TypeProfiles(const std::vector<Gpu>& gpus, const DeviceList& devices) {
        for (const Gpu& gpu : gpus) {
            ++m_types[gpu.type];
        }
        for (const DcgmDevice* device : devices) {
            ++m_profiles[profile_of(*device)];
        }
        pair_by_name();
        if (!is_one_left()) {
            pair_cards_by_model(devices);
        }
        const bool takes_the_rest = is_one_left();
        for (const auto& [type, count] : m_types) {
            for (const auto& [profile, its_count] : m_profiles) {
                if (takes_the_rest || (count == its_count && is_only_pair_with(count))) {
                    m_pairs.emplace(type, profile);
                }
            }
        }
    }

    bool allow(const Gpu& gpu, const DcgmDevice& device) const {
        return m_pairs.contains({gpu.type, profile_of(device)});
    }

private:
    using Counts = std::map<std::string, int>;

    bool is_one_left() const { return m_types.size() == 1 || m_profiles.size() == 1; }

    bool is_only_pair_with(int count) const {
        return m_types.size() == m_profiles.size() &&
               std::ranges::count(m_profiles, count, &Counts::value_type::second) == 1;
    }

    void pair_by_name() {
        const bool has_instances = m_profiles.size() > m_profiles.count("");
        for (const auto& [type, count] : Counts(m_types)) {
            const std::string name = to_lower(type);
            const auto size = mig_size_in(name);
            // A whole card can be called t1000_4g.
            if (!size || (!size->gigabytes && !has_instances)) {
                continue;
            }
            const auto is_exact = [&name](const std::string& profile) {
                return !profile.empty() && name.ends_with(profile);
            };
            const bool has_exact = std::ranges::any_of(m_profiles, is_exact, &Counts::value_type::first);
            for (const auto& [profile, its_count] : m_profiles) {
                if (has_exact ? is_exact(profile) : size->fits(mig_size_in(profile).value_or(MigSize{}))) {
                    m_pairs.emplace(type, profile);
                }
            }
            m_types.erase(type);
        }
        for (const auto& [type, profile] : m_pairs) {
            m_profiles.erase(profile);
        }
    }

    // Beside a type such as "slice", "a100" means the whole cards.
    void pair_cards_by_model(const DeviceList& devices) {
        const auto card = std::ranges::find(devices, false, &DcgmDevice::is_instance);
        if (card == devices.end()) {
            return;
        }
        const auto is_cards = [&](const Counts::value_type& type) {
            return type.second == m_profiles.at("") &&
                   to_lower((*card)->model).find(to_lower(type.first)) != std::string::npos;
        };
        if (std::ranges::count_if(m_types, is_cards) == 1) {
            const auto type = std::ranges::find_if(m_types, is_cards);
            m_pairs.emplace(type->first, "");
            m_types.erase(type);
            m_profiles.erase("");
        }
    }

    // Those that are not paired yet.
    Counts m_types;
    Counts m_profiles;
    std::set<std::pair<std::string, std::string>> m_pairs;
};

bool names_its_card(const Gpu& gpu, const DcgmDevice& device) {
    return gpu.uuid.starts_with("GPU-") || (!gpu.bus_id.empty() && !device.bus_id.empty());
}

// A device that is one GPU's only candidate is no other's.
void eliminate(std::vector<DeviceList>& candidates) {
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (const DeviceList& certain : candidates) {
            for (DeviceList& other : candidates) {
                if (certain.size() == 1 && &other != &certain && std::erase(other, certain.front()) > 0) {
                    has_changed = true;
                }
            }
        }
    }
}

}  // namespace

std::vector<DeviceList> candidates_for(const std::vector<Gpu>& gpus, const DeviceList& devices) {
    std::vector<DeviceList> candidates(gpus.size());
    if (devices.size() != gpus.size()) {
        return candidates;
    }
    const TypeProfiles types(gpus, devices);
    for (size_t i = 0; i < gpus.size(); ++i) {
        std::ranges::copy_if(devices, std::back_inserter(candidates[i]), [&](const DcgmDevice* device) {
            return types.allow(gpus[i], *device) &&
                   (!names_its_card(gpus[i], *device) || device->is_on_card_of(gpus[i]));
        });
    }
    eliminate(candidates);
    return std::ranges::any_of(candidates, &DeviceList::empty) ? std::vector<DeviceList>(gpus.size())
                                                               : candidates;
}

}  // namespace gpu_report
