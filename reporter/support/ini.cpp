#include "reporter/support/ini.h"

#include <fmt/core.h>
#include <ini.h>

#include <algorithm>

#include "reporter/support/words.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

// inih cuts long lines and section names without a word, at limits that differ between distributions.
// So it is shown only the start of each line, to tell its kind, and the text is taken from the line itself.
class Reader {
public:
    Reader(std::string_view text, const std::string& path) : m_lines(split(text, "\n")), m_path(path) {}

    std::vector<IniEntry> read() {
        if (const int bad_line = ini_parse_stream(next_line, this, on_entry, this); bad_line != 0) {
            throw InputError(
                fmt::format("{}:{}: cannot read {}; write [section] or key = value", m_path, bad_line,
                            quote(trim(m_lines.at(static_cast<size_t>(std::max(bad_line, 1)) - 1)))));
        }
        return std::move(m_entries);
    }

private:
    static size_t indent_of(std::string_view line) {
        return std::min(line.find_first_not_of(" \t"), line.size());
    }

    static char* next_line(char* buffer, int size, void* self) {
        auto& reader = *static_cast<Reader*>(self);
        if (reader.m_next == reader.m_lines.size()) {
            return nullptr;
        }
        const std::string_view line = reader.m_lines[reader.m_next++];
        std::string_view shown = trim(line);
        const bool is_comment = shown.empty() || shown[0] == '#' || shown[0] == ';';
        const size_t close = shown.find(']');
        if (shown.starts_with('[') && close != std::string_view::npos) {
            reader.m_section = trim(shown.substr(1, close - 1));
            reader.m_key_indent = std::string_view::npos;
            shown = "";
        } else if (!is_comment && indent_of(line) > reader.m_key_indent && !looks_like_setting(shown)) {
            std::string& value = reader.m_entries.back().value;
            value += (value.empty() ? "" : "\n") + without_comment(shown);
            shown = "";
        }
        buffer[shown.copy(buffer, static_cast<size_t>(size) - 3)] = '\0';
        return buffer;
    }

    static bool looks_like_setting(std::string_view text) {
        const size_t equals = text.find('=');
        return equals != std::string_view::npos && split_words(text.substr(0, equals)).size() == 1;
    }

    static std::string without_comment(std::string_view value) {
        const char mark = value.empty() ? ' ' : value[0];
        const size_t close = mark == '"' || mark == '\'' ? value.find(mark, 1) : std::string_view::npos;
        if (close != std::string_view::npos && without_comment(value.substr(close + 1)).empty()) {
            return std::string(value.substr(1, close - 1));
        }
        for (size_t i = 1; i < value.size(); ++i) {
            if ((value[i] == '#' || value[i] == ';') && (value[i - 1] == ' ' || value[i - 1] == '\t')) {
                return std::string(trim(value.substr(0, i)));
            }
        }
        return std::string(trim(value));
    }

    static int on_entry(void* self, const char* /*section*/, const char* key, const char* /*value*/) {
        auto& reader = *static_cast<Reader*>(self);
        const std::string_view line = reader.m_lines[reader.m_next - 1];
        reader.m_key_indent = indent_of(line);
        reader.m_entries.push_back({reader.m_section, to_lower(key),
                                    without_comment(trim(line.substr(line.find_first_of("=:") + 1))),
                                    fmt::format("{}:{}", reader.m_path, reader.m_next)});
        return 1;
    }

    std::vector<std::string_view> m_lines;
    const std::string& m_path;
    size_t m_next = 0;
    size_t m_key_indent = std::string_view::npos;
    std::string m_section;
    std::vector<IniEntry> m_entries;
};

}  // namespace

InputError IniEntry::error(std::string_view complaint) const {
    return InputError{fmt::format("{}: {}", place, complaint)};
}

std::vector<IniEntry> parse_ini(std::string_view bytes, const std::string& path) {
    std::string text = decode_text(bytes);
    if (text.find('\0') != std::string::npos) {
        throw InputError(path + " is not a text file; save it as UTF-8");
    }
    if (text.find('\n') == std::string::npos) {
        std::ranges::replace(text, '\r', '\n');
    }
    // Text copied from a web page brings no-break spaces.
    const auto parts = split(text, "\u00A0");
    return Reader(join({parts.begin(), parts.end()}, " "), path).read();
}

}  // namespace gpu_report
