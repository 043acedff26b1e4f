// Records as ledger lines, and back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spank/record/record.h"

namespace gpu_report {

constexpr int k_ledger_version = 1;
constexpr size_t k_max_line_bytes = 1 << 20;

// One JSON object, without the line break.
std::string to_line(const Record& record);

struct ParsedLine {
    std::optional<Record> record;
    std::string problem;  // why there is no record
};

ParsedLine parse_line(std::string_view line);

}  // namespace gpu_report
