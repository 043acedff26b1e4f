#include "reporter/model/money.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

__extension__ using Wide = __int128;

// Up to here, a double holds each amount with all its digits.
constexpr Cents k_most_cents = 999'999'999'999'999;

// The shortest decimal that reads as the number: digits times ten to the exponent.
std::pair<Wide, int> decimal_of(double number) {
    std::array<char, 32> buffer{};
    const std::string_view text(
        buffer.data(),
        std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::scientific).ptr);
    const size_t mark = text.find('e');
    Wide digits = 0;
    int decimals = -1;
    for (const char c : text.substr(0, mark)) {
        if (is_digit(c)) {
            digits = digits * 10 + (c - '0');
            ++decimals;
        }
    }
    return {digits,
            parse_number<int>(text.substr(mark + (text[mark + 1] == '+' ? 2 : 1))).value_or(0) - decimals};
}

}  // namespace

std::optional<Cents> parse_money(std::string_view text) {
    const auto parts = split(text, ".");
    std::string decimals(parts.size() > 1 ? parts[1] : "");
    if (parts.size() > 2 || decimals.size() > 2 || parts[0].empty() || !is_digit(parts[0][0])) {
        return std::nullopt;
    }
    decimals.resize(2, '0');
    const auto cents = parse_number<Cents>(std::string(parts[0]) + decimals);
    return cents <= k_most_cents ? cents : std::nullopt;
}

std::string format_money(std::optional<Cents> amount) {
    return amount ? format_hundredths(*amount) : "?";
}

Cents amount_for(double quantity, int64_t unit, double rate) {
    const double roughly = quantity / static_cast<double>(unit) * rate * 100;
    if (!(roughly < static_cast<double>(k_most_cents) && quantity < 1e18)) {
        throw InputError("price_too_large"_msg(fmt::format("{}", rate)));
    }
    if (roughly < 0.25) {
        return 0;
    }
    // Only near half a cent can a thousandth of the quantity, or the dust of a double, tip the rounding.
    if (const double whole = std::floor(roughly + 0.5);
        0.5 - std::abs(roughly - whole) > rate / static_cast<double>(unit) + roughly * 1e-12) {
        return static_cast<Cents>(whole);
    }
    auto [numerator, exponent] = decimal_of(rate);
    const double whole = std::floor(quantity);
    numerator *= static_cast<Wide>(whole) * 1000 + std::llround((quantity - whole) * 1000);
    Wide denominator = unit;
    // Thousandths make the numerator a thousand times too large, and cents a hundred times too small.
    for (exponent -= 1; exponent != 0; exponent += exponent > 0 ? -1 : 1) {
        (exponent > 0 ? numerator : denominator) *= 10;
    }
    const Wide rest = numerator % denominator;
    return static_cast<Cents>(numerator / denominator + (rest >= denominator - rest ? 1 : 0));
}

std::vector<Cents> apportion(Cents amount, std::span<const double> quantities) {
    if (quantities.size() == 1) {
        return {amount};
    }
    std::vector<double> weights;
    std::ranges::transform(quantities, std::back_inserter(weights),
                           [](double quantity) { return std::round(quantity * 1000); });
    const double all = std::accumulate(weights.begin(), weights.end(), 0.0);
    std::vector<Cents> parts;
    double so_far = 0;
    Cents given = 0;
    for (const double weight : weights) {
        so_far += weight;
        const Cents due = parts.size() + 1 == weights.size() || all <= 0
                              ? amount
                              : std::llround(static_cast<double>(amount) * (so_far / all));
        parts.push_back(due - given);
        given = due;
    }
    return parts;
}

}  // namespace gpu_report
