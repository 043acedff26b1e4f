#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

std::string_view trim(std::string_view text);

// Keeps empty parts: splitting "" gives one.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

// Splits at commas outside () and [], trims each part and drops the empty ones.
std::vector<std::string_view> split_list(std::string_view text);

// Splits at white space.
std::vector<std::string_view> split_words(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

// "1,234,567"
std::string with_commas(int64_t number);

// Orders runs of digits by value, so that gpu2 comes before gpu10.
bool natural_less(std::string_view a, std::string_view b);

// Replaces each byte that is not part of a valid UTF-8 sequence with U+FFFD.
std::string to_valid_utf8(std::string_view text);

// The whole text must be the number, and it must fit the type.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number value{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc{} || stop != end) {
        return std::nullopt;
    }
    return value;
}

constexpr bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

constexpr std::string_view without_byte_order_mark(std::string_view utf8) {
    return utf8.substr(utf8.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace gpu_report
