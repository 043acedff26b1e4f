#include "reporter/util/encoding.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("UTF-16 is read in both byte orders, and half a character costs nothing else") {
    const bool is_little_endian = GENERATE(true, false);
    const auto bytes_of = [&](const std::u16string& text) {
        std::string bytes;
        for (const char16_t unit : u"\uFEFF" + text) {
            const auto low = static_cast<char>(unit & 0xFF);
            const auto high = static_cast<char>(unit >> 8);
            bytes += is_little_endian ? std::string{low, high} : std::string{high, low};
        }
        return bytes;
    };
    CHECK(decode_text(bytes_of(u"")).empty());
    CHECK(decode_text(bytes_of(u"aø训练😀\r\n")) == "aø训练😀\r\n");
    CHECK(decode_text(bytes_of({u'a', 0xD83D, u'b', 0xDE00, u'c'})) == "a\uFFFDb\uFFFDc");
    CHECK(decode_text(bytes_of(u"ab") + "\n") == "ab");
    CHECK(decode_text(bytes_of(std::u16string(100'000, u'训'))).size() == 300'000);
}

TEST_CASE("a file reads the same in whatever pieces it comes") {
    const std::string line_end = GENERATE("\n", "\r\n", "\r");
    const bool is_utf16 = GENERATE(true, false);
    std::string bytes = is_utf16 ? "\xFF\xFE" : "\xEF\xBB\xBF";
    std::string text;
    while (text.size() < 150'000) {
        bytes += is_utf16 ? std::string("a\0\x3D\xD8\0\xDE", 6) : "a😀";
        for (const char c : line_end) {
            bytes += is_utf16 ? std::string{c, '\0'} : std::string{c};
        }
        text += "a😀" + (line_end == "\r" ? "\n" : line_end);
    }
    for (const size_t size : {1U, 7U, 70'001U}) {
        std::string decoded;
        TextDecoder decoder([&](std::string_view piece) { decoded += piece; });
        for (size_t at = 0; at < bytes.size(); at += size) {
            decoder.feed(std::string_view(bytes).substr(at, size));
        }
        decoder.finish();
        CHECK((decoded == text));
    }
}

}  // namespace gpu_report::test
