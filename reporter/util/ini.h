#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/util/error.h"

namespace gpu_report {

struct IniEntry {
    std::string section;  // as written, without brackets
    std::string key;      // in lower case
    std::string value;    // indented lines that continue it are joined with line breaks
    std::string place;    // "FILE:LINE"
    std::string written_key = {};
    std::string written_value = {};  // for free text, in which # and ; begin no comment

    // An error that says where the entry is.
    InputError error(const Message& complaint) const;
};

constexpr size_t k_max_ini_bytes = 1 << 20;

// Takes CRLF, a byte order mark, UTF-16, and comments that begin with # or ;. Throws InputError.
std::vector<IniEntry> parse_ini(std::string_view bytes, const std::string& path);

}  // namespace gpu_report
