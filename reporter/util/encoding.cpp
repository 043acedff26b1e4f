#include "reporter/util/encoding.h"

namespace gpu_report {

bool is_utf16(std::string_view bytes) {
    return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string decode_text(std::string_view bytes) {
    return is_utf16(bytes) ? decode_utf16(bytes)
                           : std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

}  // namespace gpu_report
