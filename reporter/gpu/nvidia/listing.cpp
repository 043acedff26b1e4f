#include "reporter/gpu/nvidia/listing.h"

#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/traits.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {
namespace {

// In `nvidia-smi -L`, each card's instances follow it.
void add_instances(std::string_view text, ToolListing& listing) {
    const std::vector<ToolListing::Card> cards = listing.cards;
    auto card = cards.end();
    for (const std::string_view line : split(text, "\n")) {
        const size_t at = line.rfind("(UUID: ");
        const std::string uuid(
            at == std::string_view::npos ? "" : line.substr(at + 7, line.find(')', at) - at - 7));
        const auto has_uuid = [](const std::string& wanted) {
            return [&wanted](const ToolListing::Card& other) { return other.name.uuid == wanted; };
        };
        if (line.starts_with("GPU ")) {
            card = std::ranges::find_if(cards, has_uuid(uuid));
        } else if (uuid.starts_with("MIG-") && card != cards.end()) {
            std::erase_if(listing.cards, has_uuid(card->name.uuid));
            listing.cards.push_back({{card->name.index, uuid, card->name.bus_id}, card->model});
        }
    }
}

}  // namespace

ToolListing list_with_smi(std::chrono::milliseconds limit) {
    constexpr std::array<std::string_view, 3> k_fields{"index,uuid,pci.bus_id,memory.total,memory.used,name",
                                                       "uuid,power.draw", "uuid,driver_version"};
    std::vector<Command> commands;
    commands.reserve(k_fields.size() + 1);
    for (const std::string_view fields : k_fields) {
        commands.push_back(
            {{"nvidia-smi", "--query-gpu=" + std::string(fields), "--format=csv,noheader,nounits"},
             {},
             {},
             {}});
    }
    commands.push_back({{"nvidia-smi", "-L"}, {}, {}, {}});
    const std::vector<CommandResult> answers = run_commands(commands, limit);
    ToolListing listing;
    const std::vector<SmiRow> powers = parse_smi_rows(answers[1].output, k_fields[1]);
    for (const SmiRow& row : parse_smi_rows(answers[0].output, k_fields[0])) {
        const auto power =
            std::ranges::find(powers, row.gpu().uuid, [](const SmiRow& one) { return one.gpu().uuid; });
        listing.cards.push_back(
            {row.gpu(),
             row.text("name"),
             {{},
              keeps_freed_memory(row.text("name")) ? std::nullopt : row.number("memory.used"),
              row.number("memory.total"),
              power != powers.end() ? power->number("power.draw") : std::nullopt}});
    }
    for (const SmiRow& row : parse_smi_rows(answers[2].output, k_fields[2])) {
        listing.driver = row.text("driver_version");
    }
    add_instances(answers[3].output, listing);
    if (!answers[0].ok()) {
        listing.complaint = answers[0].output.empty() ? answers[0].failure()
                                                      : smi_complaint(answers[0].output, answers[0].status);
    }
    return listing;
}

}  // namespace gpu_report
