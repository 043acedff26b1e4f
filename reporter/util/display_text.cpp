#include "reporter/util/display_text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

struct Character {
    std::string_view bytes;
    int32_t code = 0;
};

Character take_character(std::string_view& text) {
    int32_t code = static_cast<unsigned char>(text[0]);
    ssize_t length = 1;
    if (code >= 0x80) {
        length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
    }
    const Character character{text.substr(0, static_cast<size_t>(std::max<ssize_t>(length, 1))), code};
    text.remove_prefix(character.bytes.size());
    return character;
}

size_t width_of(int32_t code) {
    return code < 0x80 ? 1 : static_cast<size_t>(utf8proc_charwidth(code));
}

// Chinese has no spaces. It may be broken after a wide character, but punctuation stays with its words.
std::string_view take_unbroken(std::string_view& word) {
    const std::string_view whole = word;
    for (bool may_break = false; !word.empty();) {
        std::string_view rest = word;
        const int32_t code = take_character(rest).code;
        const std::string_view category = utf8proc_category_string(code);
        const bool opens = category == "Ps" || category == "Pi";
        if (may_break && (opens || category[0] != 'P')) {
            break;
        }
        may_break = width_of(code) == 2 && !opens;
        word = rest;
    }
    return whole.substr(0, whole.size() - word.size());
}

bool moves_the_cursor(int32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x61C || code == 0x200E ||
           code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); ++j) {
            const size_t best =
                std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
            diagonal = std::exchange(row[j], best);
        }
    }
    return row.back();
}

bool is_plain_ascii(std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

std::string printable(std::string_view text) {
    if (is_plain_ascii(text)) {
        return std::string(text);
    }
    const std::string valid = to_valid_utf8(text);
    std::string result;
    for (std::string_view rest = valid; !rest.empty();) {
        const auto [bytes, code] = take_character(rest);
        if (!moves_the_cursor(code)) {
            result += bytes;
        } else if (code == '\n' || code == '\t' || code == '\r') {
            result += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
        } else {
            result += code < 0x100 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
        }
    }
    return result;
}

size_t display_width(std::string_view text) {
    if (is_plain_ascii(text)) {
        return text.size();
    }
    size_t width = 0;
    while (!text.empty()) {
        width += width_of(take_character(text).code);
    }
    return width;
}

std::string shorten(std::string_view text, size_t width) {
    if (display_width(text) <= width) {
        return std::string(text);
    }
    std::string result;
    for (size_t used = 1; !text.empty();) {
        const auto [bytes, code] = take_character(text);
        used += width_of(code);
        if (used > width) {
            break;
        }
        result += bytes;
    }
    return result + "…";
}

std::string wrap(std::string_view text, size_t width, std::string_view indent) {
    std::string result(text.substr(0, text.find_first_not_of(' ')));
    size_t column = result.size();
    bool is_first = true;
    for (std::string_view word : split_words(text)) {
        for (size_t gap = is_first ? 0 : 1; !word.empty(); gap = 0) {
            const std::string_view piece = take_unbroken(word);
            if (!std::exchange(is_first, false) && column + gap + display_width(piece) > width) {
                result.append("\n").append(indent);
                column = indent.size();
            } else {
                result.append(gap, ' ');
                column += gap;
            }
            result += piece;
            column += display_width(piece);
        }
    }
    return result + "\n";
}

std::string quote(std::string_view text) {
    return "'" + shorten(printable(text.substr(0, 400)), 80) + "'";
}

std::string shell_word(std::string_view text) {
    const auto plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("_-+=:,./@%").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) {
        return std::string(text);
    }
    std::string word = "'";
    for (const char c : text) {
        word += c == '\'' ? "'\\''" : std::string(1, c);
    }
    return word + "'";
}

Message listed(const std::vector<Message>& items, size_t most) {
    const Message shown =
        joined({items.begin(), items.begin() + static_cast<ptrdiff_t>(std::min(most, items.size()))}, ", ");
    return items.size() <= most ? shown : "and_more"_msg(shown, items.size() - most);
}

Message listed(const std::vector<std::string>& items, size_t most) {
    return listed(verbatim(items), most);
}

Message either_of(const std::vector<Message>& choices) {
    return joined(choices, " or ");
}

Message with_suggestion(const Message& message, std::string_view word,
                        const std::vector<std::string>& choices) {
    const std::string wanted = to_lower(word.substr(0, 100));
    size_t best = wanted.size() < 4 ? 2 : 3;
    Message suggestion;
    for (const std::string& choice : choices) {
        if (const size_t distance = edit_distance(wanted, to_lower(choice)); distance < best) {
            best = distance;
            suggestion = "did_you_mean"_msg(quote(choice));
        }
    }
    return joined({message, suggestion}, " ");
}

}  // namespace gpu_report
