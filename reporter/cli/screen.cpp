#include "reporter/cli/screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "reporter/util/display_text.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// The alternate screen, with no cursor and no wrapping of long lines.
constexpr std::string_view k_enter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view k_leave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

size_t visible_width(std::string_view line) {
    size_t width = 0;
    bool is_first = true;
    for (const auto part : split(line, "\x1b[")) {
        width += display_width(std::exchange(is_first, false) ? part : part.substr(part.find('m') + 1));
    }
    return width;
}

}  // namespace

Screen::Screen() {
    write_to(Stream::output, k_enter);
}

Screen::~Screen() {
    write_to(Stream::output, k_leave);
}

void Screen::show(const std::string& page, const Message& status) {
    const TerminalSize size = terminal_size(Stream::output).value_or(TerminalSize{});
    m_rows = size.rows > 1 ? static_cast<ptrdiff_t>(size.rows) - 1 : 23;
    auto lines = split(page, "\n");
    lines.pop_back();
    const ptrdiff_t last_top = std::max<ptrdiff_t>(std::ssize(lines) - m_rows, 0);
    m_top = m_keeps_end ? last_top : std::clamp<ptrdiff_t>(m_top, 0, last_top);
    std::string frame;
    for (ptrdiff_t row = 0; row < m_rows; ++row) {
        const std::string_view line =
            m_top + row < std::ssize(lines) ? lines[static_cast<size_t>(m_top + row)] : "";
        frame += fmt::format("\x1b[{};1H{}", row + 1, line);
        // On a full line, the cursor stands on the last character, which erasing would take.
        frame += visible_width(line) < size.columns ? "\x1b[K" : "";
    }
    const Message place =
        std::ssize(lines) <= m_rows ? Message() : "screen_place"_msg(m_top + 1, m_top + m_rows, lines.size());
    const Message bar = joined({"screen_q_quits"_msg, place, status}, "  ");
    write_to(Stream::output,
             frame + fmt::format("\x1b[{};1H\x1b[7m {} \x1b[0m\x1b[K", m_rows + 1, bar.text()));
}

Screen::Event Screen::take_keys(std::string_view keys) {
    if (keys.find_first_of("qQ") != std::string_view::npos) {
        return Event::quit;
    }
    constexpr ptrdiff_t k_far = 10'000'000;
    const std::array<std::pair<std::string_view, ptrdiff_t>, 12> moves = {{{"\x1b[A", -1},
                                                                           {"\x1bOA", -1},
                                                                           {"k", -1},
                                                                           {"\x1b[B", 1},
                                                                           {"\x1bOB", 1},
                                                                           {"j", 1},
                                                                           {"\x1b[5~", -m_rows},
                                                                           {"b", -m_rows},
                                                                           {"\x1b[6~", m_rows},
                                                                           {" ", m_rows},
                                                                           {"g", -k_far},
                                                                           {"G", k_far}}};
    while (!keys.empty()) {
        const auto* const move =
            std::ranges::find_if(moves, [&](const auto& known) { return keys.starts_with(known.first); });
        if (move != moves.end()) {
            m_top += move->second;
            m_keeps_end = move->second == k_far || (m_keeps_end && move->second > 0);
        }
        keys.remove_prefix(move == moves.end() ? 1 : move->first.size());
    }
    return Event::redraw;
}

Screen::Event Screen::wait(std::chrono::milliseconds limit) {
    const Keyboard::Input input = m_keyboard.wait(limit);
    return input.kind == Keyboard::Input::nothing ? Event::none
           : input.kind == Keyboard::Input::stop  ? Event::quit
                                                  : take_keys(input.text);
}

}  // namespace gpu_report
