// Text files as people save them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gpu_report {

// Turns a file, given in pieces, into UTF-8 with no byte order mark. It is taken for UTF-8 unless a mark says
// UTF-16. If its lines end in CR alone, as a spreadsheet on a Mac saves them, they get LF.
class TextDecoder {
public:
    explicit TextDecoder(std::function<void(std::string_view)> sink) : m_sink(std::move(sink)) {}

    void feed(std::string_view piece);
    void finish();

private:
    enum class Encoding { utf8, little_endian, big_endian };

    void decode_pending(bool is_last);

    std::function<void(std::string_view)> m_sink;
    std::string m_pending;
    std::optional<Encoding> m_encoding;
    std::optional<bool> m_lines_end_in_cr;
};

std::string decode_text(std::string_view bytes);

}  // namespace gpu_report
