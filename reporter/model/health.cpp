#include "reporter/model/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "spank/base/text.h"

namespace gpu_report {

bool Fault::is_same_as(const Fault& other) const {
    const bool is_same_gpu =
        !gpu.bus_id.empty() && !other.gpu.bus_id.empty() ? gpu.bus_id == other.gpu.bus_id : gpu == other.gpu;
    // A card may have been replaced in its slot.
    const bool is_other_card = !gpu.uuid.empty() && !other.gpu.uuid.empty() && gpu.uuid != other.gpu.uuid;
    return kind == other.kind && xid == other.xid && is_same_gpu && !is_other_card;
}

Message Fault::describe() const {
    if (!gpu.is_known()) {
        return text;
    }
    const auto index = gpu.index ? gpu.index : slurm_index;
    const Message id = !gpu.uuid.empty()     ? verbatim(gpu.uuid)
                       : !gpu.bus_id.empty() ? verbatim("PCI " + gpu.bus_id)
                                             : "uuid_unknown"_msg;
    const Message names =
        joined({id, slurm_index && slurm_index != index ? "slurm"_msg(*slurm_index) : Message()}, ", ");
    return joined({"gpu_2"_msg(index ? std::to_string(*index) : "?", names), text}, ": ");
}

std::string plain_bus_id(std::string_view text) {
    const auto parts = split(text.substr(0, text.find('.')), ":");
    const auto is_hex = [](std::string_view part) {
        return !part.empty() && part.size() <= 8 && std::ranges::all_of(part, [](char c) {
            return std::isxdigit(static_cast<unsigned char>(c)) != 0;
        });
    };
    if (parts.size() != 3 || !std::ranges::all_of(parts, is_hex)) {
        return {};
    }
    const std::string_view domain =
        parts[0].substr(std::min(parts[0].find_first_not_of('0'), parts[0].size()));
    return to_lower(fmt::format("{:0>4}:{}:{}", domain, parts[1], parts[2]));
}

}  // namespace gpu_report
