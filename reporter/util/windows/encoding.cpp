#include "reporter/util/encoding.h"

#include "reporter/util/windows/system.h"

namespace gpu_report {

std::string decode_utf16(std::string_view bytes) {
    const size_t low = bytes.starts_with('\xFF') ? 0 : 1;
    std::wstring wide;
    for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
        wide += static_cast<wchar_t>(MAKEWORD(bytes[i + low], bytes[i + 1 - low]));
    }
    return narrow(wide);
}

}  // namespace gpu_report
