// Exact arithmetic for bills.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

using Cents = int64_t;

// Nothing unless it is a plain number with at most two decimals.
std::optional<Cents> parse_money(std::string_view text);

// "1,234.50", or "?".
std::string format_money(std::optional<Cents> amount);

// For JSON and CSV, which print it as the same decimal.
inline std::optional<double> money_number(std::optional<Cents> amount) {
    return amount ? std::optional(static_cast<double>(*amount) / 100) : std::nullopt;
}

// quantity / unit * rate, rounded half up to a cent. This is the only rounding in a bill. The rate counts as
// the decimal that was written, and the quantity to a thousandth. Throws InputError if it is absurdly large.
Cents amount_for(double quantity, int64_t unit, double rate);

// Splits the amount in proportion to the quantities, which count to a thousandth, so that the parts add up to
// it.
std::vector<Cents> apportion(Cents amount, std::span<const double> quantities);

}  // namespace gpu_report
