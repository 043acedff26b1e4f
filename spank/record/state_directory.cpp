#include "spank/record/state_directory.h"

#include <array>
#include <chrono>
#include <cstdio>

#include "spank/base/text.h"

namespace gpu_report {

std::string ledger_month(Time time) {
    using namespace std::chrono;
    const year_month_day date(floor<days>(sys_seconds(seconds(time))));
    std::array<char, 24> text{};
    std::snprintf(text.data(), text.size(), "%04d-%02u", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()));
    return text.data();
}

std::string file_name_for(std::string_view name) {
    constexpr std::string_view k_hex = "0123456789ABCDEF";
    std::string escaped;
    for (const char c : name) {
        const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (letter || is_digit(c) || c == '_' || c == '-' || c == '@' || (c == '.' && !escaped.empty())) {
            escaped += c;
        } else {
            const auto byte = static_cast<unsigned char>(c);
            escaped += {'%', k_hex[byte / 16], k_hex[byte % 16]};
        }
    }
    return escaped;
}

}  // namespace gpu_report
