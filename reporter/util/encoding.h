#pragma once

#include <string>
#include <string_view>

namespace gpu_report {

// Whether the bytes begin with the byte order mark that Windows programs put before UTF-16.
bool is_utf16(std::string_view bytes);

// The bytes begin with that mark.
std::string decode_utf16(std::string_view bytes);

// The text as UTF-8 with no byte order mark. It is taken for UTF-8 unless a mark says UTF-16.
// Lines that end in CR alone, as an old Mac saves them, get LF.
std::string decode_text(std::string_view bytes);

}  // namespace gpu_report
