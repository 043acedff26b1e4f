#include "reporter/util/encoding.h"

#include <iconv.h>

#include <cerrno>
#include <cstdint>

#include "spank/base/file.h"

namespace gpu_report {

std::string decode_utf16(std::string_view bytes) {
    std::string text(bytes.size() / 2 * 3, '\0');
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(converter) == -1) {
        throw_errno("convert", "UTF-16; save the file as UTF-8");
    }
    char* in = const_cast<char*>(bytes.data());
    char* out = text.data();
    size_t in_left = bytes.size();
    size_t out_left = text.size();
    // Half a character, as in a name that a program cut short, must not cost the rest of the file.
    while (iconv(converter, &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
        out += std::string_view("\uFFFD").copy(out, 3);
        out_left -= 3;
        in += 2;
        in_left -= 2;
    }
    iconv_close(converter);
    text.resize(text.size() - out_left);
    return text;
}

}  // namespace gpu_report
