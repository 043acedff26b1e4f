#include "reporter/util/encoding.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

// The line ends are told from this much.
constexpr size_t k_first_bytes = 1 << 16;

// Takes the whole characters off `bytes`. Half of one, as in a name that a program cut short, becomes U+FFFD.
template <typename Utf16>
std::string take_utf16(std::string& bytes, bool is_last) {
    struct Units {
        using Ch = char16_t;
        rapidjson::MemoryStream in;
        Ch Take() { return Utf16::Take(in); }  // NOLINT(readability-identifier-naming): RapidJSON's name
    };
    rapidjson::StringBuffer text;
    size_t at = 0;
    while (at + (is_last ? 2 : 4) <= bytes.size()) {
        Units units{{bytes.data() + at, bytes.size() - at}};
        unsigned code = 0;
        const bool is_valid = Utf16::Decode(units, &code);
        rapidjson::UTF8<>::Encode(text, is_valid ? code : 0xFFFD);
        at += is_valid ? units.in.Tell() : 2;
    }
    bytes.erase(0, at);
    return {text.GetString(), text.GetSize()};
}

}  // namespace

void TextDecoder::feed(std::string_view piece) {
    if (m_encoding == Encoding::utf8 && m_lines_end_in_cr == false) {
        m_sink(piece);
    } else if ((m_pending += piece).size() >= k_first_bytes) {
        decode_pending(false);
    }
}

void TextDecoder::finish() {
    decode_pending(true);
}

void TextDecoder::decode_pending(bool is_last) {
    if (!m_encoding) {
        m_encoding = m_pending.starts_with("\xFF\xFE")   ? Encoding::little_endian
                     : m_pending.starts_with("\xFE\xFF") ? Encoding::big_endian
                                                         : Encoding::utf8;
    }
    std::string text = m_encoding == Encoding::utf8 ? std::exchange(m_pending, {})
                       : m_encoding == Encoding::little_endian
                           ? take_utf16<rapidjson::UTF16LE<char16_t>>(m_pending, is_last)
                           : take_utf16<rapidjson::UTF16BE<char16_t>>(m_pending, is_last);
    if (!m_lines_end_in_cr) {
        text = std::string(without_byte_order_mark(text));
        m_lines_end_in_cr = text.find('\n') == std::string::npos && text.find('\r') != std::string::npos;
    }
    if (m_lines_end_in_cr == true) {
        std::ranges::replace(text, '\r', '\n');
    }
    m_sink(text);
}

std::string decode_text(std::string_view bytes) {
    std::string text;
    TextDecoder decoder([&](std::string_view piece) { text += piece; });
    decoder.feed(bytes);
    decoder.finish();
    return text;
}

}  // namespace gpu_report
