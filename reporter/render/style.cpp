#include "reporter/render/style.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reporter/util/display_text.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {

Style Style::of_standard_output() {
    Style style;
    style.unicode = output_takes_utf8();
    if (const auto size = terminal_size(Stream::output)) {
        style.colour = environment_variable("NO_COLOR").empty() && terminal_takes_escapes();
        style.width = size->columns > 0 ? size->columns : 80;
    }
    return style;
}

std::string Style::paint(std::string_view text, std::string_view ink) const {
    return colour && !ink.empty() && !text.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", ink, text)
                                                   : std::string(text);
}

std::string Style::line(std::string_view text, std::string_view ink) const {
    if (width == 0 || display_width(text) <= width) {
        return paint(text, ink) + "\n";
    }
    const std::string lines = wrap(text, width, "");
    std::string painted;
    for (const std::string_view part : split(trim(lines), "\n")) {
        painted += paint(part, ink) + "\n";
    }
    return painted;
}

std::string Style::line(const Message& message, std::string_view ink) const {
    return line(printable(message.text()), ink);
}

std::string Style::bar(double fraction, size_t columns) const {
    constexpr std::array<std::string_view, 8> k_eighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const size_t steps_a_column = unicode ? 8 : 1;
    const auto exact =
        std::lround(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(columns * steps_a_column));
    const size_t steps = fraction > 0 ? std::max<size_t>(static_cast<size_t>(exact), 1) : 0;
    std::string text;
    for (size_t i = 0; i < steps / steps_a_column; ++i) {
        text += unicode ? "█" : "#";
    }
    return text.append(k_eighths.at(steps % steps_a_column));
}

}  // namespace gpu_report
