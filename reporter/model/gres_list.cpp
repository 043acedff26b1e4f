#include "reporter/model/gres_list.h"

#include <algorithm>

#include "spank/base/text.h"
#include "spank/record/gres.h"

namespace gpu_report {

std::string Gres::text() const {
    return name + (type.empty() ? "" : ":" + type) + ":" + std::to_string(count);
}

std::optional<std::vector<Gres>> parse_gres_list(std::string_view text) {
    std::string bare;
    int depth = 0;
    for (const char c : text) {
        depth += c == '(' ? 1 : 0;
        bare.append(depth == 0 ? 1 : 0, c);
        depth -= c == ')' ? 1 : 0;
    }
    std::vector<Gres> list;
    for (const std::string_view item : split_list(bare)) {
        auto parts = split(item.substr(item.starts_with("gres:") || item.starts_with("gres/") ? 5 : 0), ":");
        std::erase(parts, "no_consume");
        // A type can begin with a digit too, as 2080ti does.
        const auto count = parts.size() > 1 ? parse_gres_count(parts.back()) : std::nullopt;
        parts.resize(parts.size() - (count ? 1 : 0));
        if (parts.empty() || parts.size() > 2 || parts.front().empty()) {
            return std::nullopt;
        }
        list.push_back({std::string(parts.front()), std::string(parts.size() > 1 ? parts.back() : ""),
                        count.value_or(1)});
    }
    return list;
}

}  // namespace gpu_report
