#include "reporter/util/ini.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/util/display_text.h"
#include "reporter/util/encoding.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

bool looks_like_setting(std::string_view text) {
    const size_t equals = text.find('=');
    return equals != std::string_view::npos && split_words(text.substr(0, equals)).size() == 1;
}

std::string without_comment(std::string_view value, bool is_free_text = false) {
    const char mark = value.empty() ? ' ' : value[0];
    const size_t close = mark == '"' || mark == '\'' ? value.find(mark, 1) : std::string_view::npos;
    if (close != std::string_view::npos && without_comment(value.substr(close + 1)).empty()) {
        return std::string(value.substr(1, close - 1));
    }
    for (size_t i = 1; i < value.size() && !is_free_text; ++i) {
        if ((value[i] == '#' || value[i] == ';') && (value[i - 1] == ' ' || value[i - 1] == '\t')) {
            return std::string(trim(value.substr(0, i)));
        }
    }
    return std::string(trim(value));
}

// inih, the library that Debian and RHEL share, cuts lines at 200 bytes, and a list of admins or nodes can be
// longer.
std::vector<IniEntry> read_ini_lines(std::string_view text, const std::string& path) {
    constexpr size_t k_none = std::string_view::npos;
    std::vector<IniEntry> entries;
    std::string section;
    size_t key_indent = k_none;
    size_t number = 0;
    for (const std::string_view whole : split(text, "\n")) {
        ++number;
        const std::string_view line = trim(whole);
        if (line.empty() || line[0] == '#' || line[0] == ';') {
            continue;
        }
        const size_t indent = whole.find_first_not_of(" \t");
        const size_t sign = line.find_first_of("=:");
        if (const size_t close = line.find(']'); line[0] == '[' && close != k_none) {
            section = trim(line.substr(1, close - 1));
            key_indent = k_none;
        } else if (indent > key_indent && !looks_like_setting(line)) {
            std::string& value = entries.back().value;
            value += (value.empty() ? "" : "\n") + without_comment(line);
            entries.back().written_value += "\n" + without_comment(line, true);
        } else if (line[0] != '[' && sign != k_none) {
            key_indent = indent;
            entries.push_back({section, to_lower(trim(line.substr(0, sign))),
                               without_comment(trim(line.substr(sign + 1))),
                               fmt::format("{}:{}", path, number), std::string(trim(line.substr(0, sign))),
                               without_comment(trim(line.substr(sign + 1)), true)});
        } else {
            throw InputError("cannot_read_ini_line"_msg(path, number, quote(line)));
        }
    }
    return entries;
}

}  // namespace

InputError IniEntry::error(const Message& complaint) const {
    return InputError{about(place, complaint)};
}

std::vector<IniEntry> parse_ini(std::string_view bytes, const std::string& path) {
    const std::string text = decode_text(bytes);
    if (text.find('\0') != std::string::npos) {
        throw InputError("not_a_text_file"_msg(path));
    }
    // Text copied from a web page brings no-break spaces.
    const auto parts = split(text, "\u00A0");
    return read_ini_lines(join({parts.begin(), parts.end()}, " "), path);
}

}  // namespace gpu_report
