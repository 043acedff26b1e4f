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

std::string without_colours(std::string_view line) {
    std::string plain;
    bool is_first = true;
    for (const auto part : split(line, "\x1b[")) {
        plain += std::exchange(is_first, false) ? part : part.substr(part.find('m') + 1);
    }
    return plain;
}

}  // namespace

Screen::Screen() {
    write_to(Stream::output, k_enter);
}

Screen::~Screen() {
    write_to(Stream::output, k_leave);
}

void Screen::show(const std::string& page, const Message& status, const std::vector<std::string>& choices) {
    const TerminalSize size = terminal_size(Stream::output).value_or(TerminalSize{});
    m_rows = size.rows > 1 ? static_cast<ptrdiff_t>(size.rows) - 1 : 23;
    auto lines = split(page, "\n");
    lines.pop_back();
    m_choices = choices;
    if (!choices.empty() && std::ranges::count(choices, m_chosen) == 0) {
        m_chosen = choices.front();
    }
    std::string marked;
    if (const auto chosen = std::ranges::find_if(
            lines, [&](std::string_view line) { return line.starts_with(m_chosen + " "); });
        !choices.empty() && chosen != lines.end()) {
        *chosen = marked = "\x1b[7m" + without_colours(*chosen) + "\x1b[0m";
        const ptrdiff_t place = chosen - lines.begin();
        m_top = std::clamp(m_chosen == choices.front() ? 0 : m_top, place - m_rows + 1, place);
    }
    const ptrdiff_t last_top = std::max<ptrdiff_t>(std::ssize(lines) - m_rows, 0);
    m_top = m_keeps_end ? last_top : std::clamp<ptrdiff_t>(m_top, 0, last_top);
    std::string frame;
    for (ptrdiff_t row = 0; row < m_rows; ++row) {
        const std::string_view line =
            m_top + row < std::ssize(lines) ? lines[static_cast<size_t>(m_top + row)] : "";
        frame += fmt::format("\x1b[{};1H{}", row + 1, line);
        // On a full line, the cursor stands on the last character, which erasing would take.
        frame += display_width(without_colours(line)) < size.columns ? "\x1b[K" : "";
    }
    const Message place =
        std::ssize(lines) <= m_rows ? Message() : "screen_place"_msg(m_top + 1, m_top + m_rows, lines.size());
    const Message bar = joined(
        {"screen_q_quits"_msg, choices.empty() ? Message() : "screen_enter_opens"_msg, place, status}, "  ");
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
        if (keys.starts_with('\r') || keys.starts_with('\n')) {
            return m_choices.empty() ? Event::redraw : Event::open;
        }
        if (keys == "\x1b" || keys.starts_with('\x7f') || keys.starts_with("\x1b[D")) {
            return Event::back;
        }
        if (move != moves.end() && !m_choices.empty()) {
            const ptrdiff_t place = std::ranges::find(m_choices, m_chosen) - m_choices.begin() + move->second;
            m_chosen =
                m_choices[static_cast<size_t>(std::clamp<ptrdiff_t>(place, 0, std::ssize(m_choices) - 1))];
        } else if (move != moves.end()) {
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
