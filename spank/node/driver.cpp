#include "spank/node/driver.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "spank/record/file.h"
#include "spank/record/text.h"

namespace gpu_report::spank {
namespace {

constexpr unsigned k_nvidia_major = 195;

struct Card {
    std::string bus_id;
    std::string uuid;
    std::optional<unsigned> minor_number;
};

// In PCI order, which is that of the directories' names.
std::vector<Card> read_cards(const std::string& driver_dir) {
    std::vector<Card> cards;
    const Fd directory(open(driver_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory) {
        return cards;
    }
    for (const std::string& bus_id : list_directory(directory.get(), driver_dir)) {
        Card& card = cards.emplace_back();
        card.bus_id = bus_id;
        const std::string text = read_file(directory.get(), bus_id + "/information", 65536).value_or("");
        for (const auto line : split(text, "\n")) {
            const std::string_view value = trim(line.substr(line.find(':') + 1));
            if (line.starts_with("GPU UUID:") && value.find('?') == std::string_view::npos) {
                card.uuid = value;
            } else if (line.starts_with("Device Minor:")) {
                card.minor_number = parse_number<unsigned>(value);
            }
        }
    }
    return cards;
}

std::optional<unsigned> minor_of(const std::string& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) == 0 && S_ISCHR(status.st_mode) &&
        major(status.st_rdev) == k_nvidia_major) {
        return minor(status.st_rdev);
    }
    const std::string name = file.substr(file.rfind('/') + 1);
    return name.starts_with("nvidia") ? parse_number<unsigned>(name.substr(6)) : std::nullopt;
}

}  // namespace

void identify_gpus(std::vector<HeldGpu>& gpus, const Layout& layout, const std::string& driver_dir) {
    const std::vector<Card> cards = read_cards(driver_dir);
    for (HeldGpu& gpu : gpus) {
        auto card = cards.end();
        if (const auto number = minor_of(layout.file_of(gpu.index))) {
            card = std::ranges::find(cards, number, &Card::minor_number);
        } else if (layout.in_pci_order() && cards.size() == layout.gpu_count() &&
                   gpu.index < std::ssize(cards)) {
            card = cards.begin() + gpu.index;
        }
        if (card != cards.end() && gpu.uuid.empty()) {
            gpu.uuid = card->uuid;
            gpu.bus_id = card->bus_id;
        }
    }
}

}  // namespace gpu_report::spank
