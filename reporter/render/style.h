#pragma once

#include <string>
#include <string_view>

#include "reporter/messages/message.h"

namespace gpu_report {

// The parameters of a terminal's colour sequence.
namespace ink {
constexpr std::string_view k_bold = "1";
constexpr std::string_view k_dim = "2";
constexpr std::string_view k_red = "31";
constexpr std::string_view k_green = "32";
constexpr std::string_view k_yellow = "33";
constexpr std::string_view k_cyan = "36";
}  // namespace ink

// How standard output can be drawn on.
struct Style {
    bool colour = false;
    bool unicode = false;
    size_t width = 0;  // of the terminal; 0 for a pipe or file, where nothing is cut

    // Colour only on a terminal, and never with NO_COLOR.
    static Style of_standard_output();

    // For what is laid out to a width even in a pipe.
    size_t page_width() const { return width > 0 ? width : 80; }

    std::string paint(std::string_view text, std::string_view ink) const;

    // Printable text as whole lines, broken only on a terminal.
    std::string line(std::string_view text, std::string_view ink = {}) const;
    std::string line(const Message& message, std::string_view ink = {}) const;
    std::string note(const Message& message) const { return line(message, ink::k_dim); }
    // A bar of `width` columns at `fraction` 1. Anything above 0 shows.
    std::string bar(double fraction, size_t width) const;
};

}  // namespace gpu_report
