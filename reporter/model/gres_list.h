// Generic resources of any name, as nodes have them and jobs ask for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

struct Gres {
    std::string name;
    std::string type;  // empty for any
    int64_t count = 0;

    // "gpu:a100:2"
    std::string text() const;
};

// Reads "gpu:a100:2(S:0,1),gpumem:no_consume:40G,scratch". Nothing if it is malformed.
std::optional<std::vector<Gres>> parse_gres_list(std::string_view text);

}  // namespace gpu_report
