#include "spank/base/text.h"

#include <rapidjson/memorystream.h>

#include <algorithm>
#include <array>

namespace gpu_report {
namespace {

// The searches of string_view for one of several characters call memchr for each character of the text.
bool is_white_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

char lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

// Takes the leading digits off `text` and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
    std::string_view digits(text.begin(), std::ranges::find_if_not(text, [](char c) { return is_digit(c); }));
    text.remove_prefix(digits.size());
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return digits;
}

// The length of the valid UTF-8 sequence that starts `text`, or 0. RapidJSON is only headers, so unlike
// utf8proc it adds no library to the plugin.
size_t sequence_length(std::string_view text) {
    rapidjson::MemoryStream in(text.data(), text.size());
    unsigned code = 0;
    return rapidjson::UTF8<>::Decode(in, &code) ? in.Tell() : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_white_space(text.front())) {
        text.remove_prefix(1);
    }
    while (!text.empty() && is_white_space(text.back())) {
        text.remove_suffix(1);
    }
    return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
    std::vector<std::string_view> parts;
    parts.reserve(std::min<size_t>(text.size() / 4 + 1, 32));
    for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
        parts.push_back(text.substr(0, at));
        text.remove_prefix(at + separator.size());
    }
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> split_list(std::string_view text) {
    std::vector<std::string_view> parts;
    parts.reserve(std::min<size_t>(text.size() / 6, 16));
    int depth = 0;
    size_t begin = 0;
    for (size_t i = 0; i <= text.size(); ++i) {
        if (i == text.size() || (text[i] == ',' && depth == 0)) {
            if (const auto part = trim(text.substr(begin, i - begin)); !part.empty()) {
                parts.push_back(part);
            }
            begin = i + 1;
        } else if (text[i] == '(' || text[i] == '[') {
            ++depth;
        } else if ((text[i] == ')' || text[i] == ']') && depth > 0) {
            --depth;
        }
    }
    return parts;
}

std::vector<std::string_view> split_words(std::string_view text) {
    std::vector<std::string_view> words;
    for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
        words.emplace_back(text.begin(), std::ranges::find_if(text, is_white_space));
    }
    return words;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (i > 0) {
            text += separator;
        }
        text += parts[i];
    }
    return text;
}

std::string to_lower(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), lower);
    return result;
}

std::string to_upper(std::string_view text) {
    std::string result(text);
    for (char& c : result) {
        c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    }
    return result;
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, {}, lower, lower);
}

std::string with_commas(int64_t number) {
    std::array<char, 32> text{};
    size_t at = text.size();
    uint64_t rest = number < 0 ? -static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
    for (int digits = 0; digits == 0 || rest > 0; ++digits, rest /= 10) {
        if (digits > 0 && digits % 3 == 0) {
            text.at(--at) = ',';
        }
        text.at(--at) = static_cast<char>('0' + rest % 10);
    }
    if (number < 0) {
        text.at(--at) = '-';
    }
    return {text.data() + at, text.size() - at};
}

bool natural_less(std::string_view a, std::string_view b) {
    std::string_view left = a;
    std::string_view right = b;
    while (!left.empty() && !right.empty()) {
        if (is_digit(left[0]) && is_digit(right[0])) {
            const std::string_view x = take_number(left);
            const std::string_view y = take_number(right);
            if (x != y) {
                return x.size() != y.size() ? x.size() < y.size() : x < y;
            }
        } else if (left[0] != right[0]) {
            return left[0] < right[0];
        } else {
            left.remove_prefix(1);
            right.remove_prefix(1);
        }
    }
    return left.empty() && right.empty() ? a < b : left.empty();
}

std::string to_valid_utf8(std::string_view text) {
    std::string result;
    size_t clean = 0;
    while (clean < text.size()) {
        if (const size_t length = sequence_length(text.substr(clean))) {
            clean += length;
        } else {
            result.append(text.substr(0, clean)).append("\xEF\xBF\xBD");
            text.remove_prefix(clean + 1);
            clean = 0;
        }
    }
    return result.append(text);
}

}  // namespace gpu_report
