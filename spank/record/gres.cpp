#include "spank/record/gres.h"

#include <algorithm>
#include <cmath>

#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr double k_max_count = 1e12;

std::optional<GresKind> kind_named(std::string_view name) {
    if (equals_ignoring_case(name, "gpu")) {
        return GresKind::gpu;
    }
    if (equals_ignoring_case(name, "shard")) {
        return GresKind::shard;
    }
    if (equals_ignoring_case(name, "mps")) {
        return GresKind::mps;
    }
    return std::nullopt;
}

// Reads a number with an optional K, M, G, T or P. `bare_power` is the power of 1024 that no suffix means.
std::optional<double> parse_scaled(std::string_view text, int bare_power) {
    int power = bare_power;
    if (!text.empty() && !is_digit(text.back())) {
        const size_t suffix = std::string_view("KMGTPkmgtp").find(text.back());
        if (suffix == std::string_view::npos) {
            return std::nullopt;
        }
        power = static_cast<int>(suffix % 5) + 1;
        text.remove_suffix(1);
    }
    const auto number = text.empty() || !is_digit(text[0]) ? std::nullopt : parse_number<double>(text);
    if (!number) {
        return std::nullopt;
    }
    const double value = std::ldexp(*number, 10 * (power - bare_power));
    return value <= k_max_count ? std::optional(value) : std::nullopt;
}

std::string_view without_gres_prefix(std::string_view text) {
    const std::string_view head = text.substr(0, 5);
    return equals_ignoring_case(head, "gres/") || equals_ignoring_case(head, "gres:") ? text.substr(5) : text;
}

// Reads what stands in an entry's closing parentheses.
void read_detail(std::string_view detail, GresEntry& entry) {
    if (detail.starts_with("IDX:")) {
        detail.remove_prefix(4);
        entry.indices = detail.empty() || detail == "N/A" ? std::vector<int>{} : parse_indices(detail);
    } else if (detail.starts_with("CNT:")) {
        entry.count = parse_gres_count(detail.substr(4)).value_or(entry.count);
    } else if (detail.find('/') != std::string_view::npos) {
        for (const auto device : split(detail, ",")) {
            const auto halves = split(device, "/");
            // Newer releases print a dash for a GPU that is held whole.
            const auto used = halves.front() == "-" ? 0 : parse_gres_count(halves.front());
            const auto total = parse_gres_count(halves.back());
            if (halves.size() != 2 || !used || !total) {
                entry.device_units.clear();
                return;
            }
            entry.device_units.emplace_back(*used, *total);
        }
    }
}

// Reads what follows the resource's name, such as ":a100:no_consume:4(S:0-1)".
bool read_entry(std::string_view text, GresEntry& entry) {
    std::string_view detail;
    const size_t open = text.rfind('(');
    if (open != std::string_view::npos && !text.substr(open).starts_with("(null)")) {
        if (!text.ends_with(')')) {
            return false;
        }
        detail = text.substr(open + 1, text.size() - open - 2);
        text = text.substr(0, open);
    }
    std::string fields_text(text);
    std::ranges::replace(fields_text, '=', ':');
    auto fields = split(fields_text, ":");
    fields.erase(fields.begin());
    entry.no_consume = std::erase(fields, "no_consume") > 0;
    entry.count = 1;
    if (const auto count = fields.empty() ? std::nullopt : parse_gres_count(fields.back())) {
        entry.count = *count;
        fields.pop_back();
    }
    if (fields.size() > 1 || (!fields.empty() && fields[0].empty())) {
        return false;
    }
    if (!fields.empty() && fields[0] != "(null)") {
        entry.type = fields[0];
    }
    read_detail(detail, entry);
    return true;
}

bool add_held_gpus(const GresEntry& entry, const UnitsOfGpu& units_of, std::vector<HeldGpu>& gpus) {
    for (size_t device = 0; device < entry.device_units.size(); ++device) {
        if (const auto [used, total] = entry.device_units[device]; used > 0 && used <= total) {
            const double share = static_cast<double>(used) / static_cast<double>(total);
            gpus.push_back({static_cast<int>(device), entry.type, {}, {}, share});
        }
    }
    if (!entry.device_units.empty() || entry.count == 0) {
        return true;
    }
    const bool whole = entry.kind == GresKind::gpu;
    if (!entry.indices || entry.indices->empty() || (whole && std::ssize(*entry.indices) != entry.count)) {
        return false;
    }
    for (const int index : *entry.indices) {
        std::optional<double> share = 1.0;
        if (!whole) {
            const auto units = units_of(index);
            const double held = static_cast<double>(entry.count) / static_cast<double>(entry.indices->size());
            share = units && held <= *units ? std::optional(held / *units) : std::nullopt;
        }
        gpus.push_back({index, entry.type, {}, {}, share});
    }
    return true;
}

}  // namespace

std::optional<int64_t> parse_gres_count(std::string_view text) {
    const auto value = parse_scaled(text, 0);
    return value ? std::optional(std::llround(*value)) : std::nullopt;
}

std::optional<std::vector<GresEntry>> parse_gres(std::string_view text) {
    std::vector<GresEntry> entries;
    for (auto part : split_list(text)) {
        part = without_gres_prefix(part);
        const std::string_view name = part.substr(0, part.find_first_of(":=("));
        if (const auto kind = kind_named(name)) {
            GresEntry& entry = entries.emplace_back();
            entry.kind = *kind;
            if (!read_entry(part.substr(name.size()), entry)) {
                return std::nullopt;
            }
        }
    }
    return entries;
}

std::optional<Allocation> parse_tres(std::string_view text) {
    Allocation allocation;
    double all_gpus = 0;
    double typed_gpus = 0;
    int64_t typed_shards = 0;
    for (const auto part : split_list(text)) {
        const size_t equals = part.find('=');
        if (equals == std::string_view::npos) {
            return part == "(null)" || part == "N/A" ? std::optional(allocation) : std::nullopt;
        }
        const std::string_view key = without_gres_prefix(part.substr(0, equals));
        const std::string_view value = part.substr(equals + 1);
        const size_t colon = key.find(':');
        const auto kind = kind_named(key.substr(0, colon));
        if (equals_ignoring_case(key, "mem")) {
            allocation.memory_mib = parse_memory_mib(value);
        } else if (equals_ignoring_case(key, "billing")) {
            allocation.billing = parse_gres_count(value);
        }
        if (!kind && !equals_ignoring_case(key, "cpu")) {
            continue;
        }
        const auto count = parse_gres_count(value);
        if (!count) {
            return std::nullopt;
        }
        const bool typed = colon != std::string_view::npos;
        if (!kind) {
            allocation.cpus = count;
        } else if (*kind != GresKind::gpu) {
            (typed ? typed_shards : allocation.shards) += *count;
        } else if (typed) {
            add_amount(allocation.gpus, key.substr(colon + 1), static_cast<double>(*count));
            typed_gpus += static_cast<double>(*count);
        } else {
            all_gpus = static_cast<double>(*count);
        }
    }
    add_amount(allocation.gpus, "", all_gpus - typed_gpus);
    allocation.shards = std::max(allocation.shards, typed_shards);
    return allocation;
}

Allocation allocation_of(const std::vector<GresEntry>& entries) {
    Allocation allocation;
    for (const GresEntry& entry : entries) {
        if (entry.kind == GresKind::gpu) {
            add_amount(allocation.gpus, entry.type, static_cast<double>(entry.count));
        } else {
            allocation.shards += entry.count;
        }
    }
    return allocation;
}

std::optional<std::vector<HeldGpu>> held_gpus(std::string_view detail, const UnitsOfGpu& units_of) {
    const auto entries = parse_gres(detail);
    if (!entries) {
        return std::nullopt;
    }
    std::vector<HeldGpu> gpus;
    for (const GresEntry& entry : *entries) {
        if (!add_held_gpus(entry, units_of, gpus)) {
            return std::nullopt;
        }
    }
    std::ranges::sort(gpus, {}, &HeldGpu::index);
    return gpus;
}

std::optional<int64_t> parse_memory_mib(std::string_view text) {
    const auto value = parse_scaled(text, 2);
    return value ? std::optional(std::llround(*value)) : std::nullopt;
}

void add_amount(std::vector<GpuAmount>& amounts, std::string_view type, double count) {
    if (count <= 0) {
        return;
    }
    const auto known = std::ranges::find(amounts, type, &GpuAmount::type);
    if (known == amounts.end()) {
        amounts.push_back({std::string(type), count});
    } else {
        known->count += count;
    }
}

}  // namespace gpu_report
