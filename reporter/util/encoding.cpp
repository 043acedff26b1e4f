#include "reporter/util/encoding.h"

#include <algorithm>

#include "spank/base/text.h"

namespace gpu_report {

bool is_utf16(std::string_view bytes) {
    return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string decode_text(std::string_view bytes) {
    std::string text = is_utf16(bytes) ? decode_utf16(bytes) : std::string(without_byte_order_mark(bytes));
    if (text.find('\n') == std::string::npos) {
        std::ranges::replace(text, '\r', '\n');
    }
    return text;
}

}  // namespace gpu_report
