#include "reporter/gpu/amd/amd_reader.h"

#include "reporter/gpu/amd/metrics_table.h"
#include "reporter/gpu/sysfs.h"
#include "reporter/util/error.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_amd = "0x1002";

// An MI250 or MI250X is two GPUs, of which the first tells the power of both.
bool is_one_of_two_dies(const SysfsCard& card) {
    const std::string model = card.text("device");
    return model == "0x7408" || model == "0x740c";
}

// The fewest dies of which it is certain that they include the card's twin.
std::vector<SysfsCard> dies_with(const SysfsCard& card) {
    std::vector<SysfsCard> dies = SysfsCard::all_of(k_amd);
    std::erase_if(dies, std::not_fn(is_one_of_two_dies));
    std::vector<SysfsCard> twins = dies;
    const std::string serial = card.text("serial_number");
    std::erase_if(
        twins, [&](const SysfsCard& die) { return serial.empty() || die.text("serial_number") != serial; });
    return twins.size() == 2 ? twins : dies;
}

class AmdReader : public GpuReader {
public:
    explicit AmdReader(std::vector<WantedGpu> all) : m_all(std::move(all)) {}

    std::optional<GpuSample> read(const WantedGpu& wanted) override {
        constexpr double k_mib_in_a_byte = 1.0 / (1 << 20);
        if (!m_cards.contains(wanted.gpu.index)) {
            const auto found = SysfsCard::find(wanted, k_amd);
            if (!found) {
                return std::nullopt;
            }
            m_cards.emplace(wanted.gpu.index, Card{*found, metered_with(*found, wanted)});
        }
        const auto& [card, metered] = m_cards.at(wanted.gpu.index);
        if (is_partitioned(card.text("current_compute_partition"))) {
            throw SourceError("amdgpu_tells_of_whole_card"_msg);
        }
        const auto percent = [&own = card](const char* file) {
            const auto number = own.number(file);
            return number <= 100 ? number : std::nullopt;
        };
        GpuSample sample = card.read_sensors();
        if (metered.size() != 1) {
            share_power(metered, sample);
        }
        const auto kernels = percent("gpu_busy_percent");
        auto video = percent("vcn_busy_percent");
        video = video ? video : video_percent_in(card.bytes("gpu_metrics"));
        sample.reading.utilisation = kernels && video ? std::max(kernels, video) : std::nullopt;
        sample.why_no_utilisation = kernels && !video ? "amdgpu_tells_nothing_of_video"_msg : Message();
        sample.reading.memory_busy = percent("mem_busy_percent");
        sample.reading.memory_used_mib = card.number("mem_info_vram_used", k_mib_in_a_byte);
        sample.reading.memory_total_mib = card.number("mem_info_vram_total", k_mib_in_a_byte);
        sample.uuid = card.text("unique_id").empty() ? "" : "GPU-" + card.text("unique_id");
        return sample;
    }

private:
    struct Card {
        SysfsCard files;
        std::vector<SysfsCard>
            metered;  // the dies whose power is told as one; none if another job has a part
    };

    std::vector<SysfsCard> metered_with(const SysfsCard& card, const WantedGpu& wanted) const {
        if (!is_one_of_two_dies(card)) {
            return {card};
        }
        std::vector<SysfsCard> dies = dies_with(card);
        const auto is_own = [&](const SysfsCard& die) {
            return std::ranges::any_of(m_all, [&](const WantedGpu& other) {
                return other.job == wanted.job && !other.is_shared && SysfsCard::find(other, k_amd) == die;
            });
        };
        return dies.size() % 2 == 0 && std::ranges::all_of(dies, is_own) ? dies : std::vector<SysfsCard>{};
    }

    // Each die gets an even part.
    static void share_power(const std::vector<SysfsCard>& dies, GpuSample& sample) {
        double watts = 0;
        double limit = 0;
        size_t telling = 0;
        for (const SysfsCard& die : dies) {
            if (const Reading sensors = die.read_sensors().reading; sensors.power_watts > 0) {
                watts += sensors.power_watts.value_or(0) / static_cast<double>(dies.size());
                limit += sensors.power_limit_watts.value_or(0) / static_cast<double>(dies.size());
                ++telling;
            }
        }
        const bool is_whole = telling > 0 && 2 * telling == dies.size();
        sample.reading.power_watts = is_whole ? std::optional(watts) : std::nullopt;
        sample.reading.power_limit_watts = is_whole && limit > 0 ? std::optional(limit) : std::nullopt;
        sample.energy_joules.reset();
    }

    std::vector<WantedGpu> m_all;
    std::map<int, Card> m_cards;
};

}  // namespace

std::unique_ptr<GpuReader> new_amd_reader(const std::vector<WantedGpu>& all) {
    return std::make_unique<AmdReader>(all);
}

}  // namespace gpu_report
