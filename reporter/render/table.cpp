#include "reporter/render/table.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_gap = 2;
constexpr size_t k_narrowest = 8;

}  // namespace

Table::Cell::Cell(std::string_view text, std::string_view ink) : shown(printable(text)), colour(ink) {}

void Table::add_note(const Message& message) {
    if (!message.empty()) {
        m_notes.emplace(m_rows.size(), printable(message.text()));
    }
}

struct Table::Layout {
    std::vector<size_t> shown;  // places among the columns
    std::vector<size_t> widths;
    size_t gap = k_gap;
    std::vector<Message> left_out = {};

    size_t total() const {
        return std::accumulate(shown.begin(), shown.end(), gap * (shown.size() - 1),
                               [&](size_t sum, size_t column) { return sum + widths[column]; });
    }
    // Takes from the widest first, until it fits or each is down to its `least`.
    bool fit_into(size_t available, const std::function<size_t(size_t column)>& least) {
        for (size_t excess = total() - std::min(total(), available); excess > 0; --excess) {
            const auto spare_width = [&](size_t column) {
                return widths[column] > least(column) ? widths[column] : 0;
            };
            const size_t widest = std::ranges::max(shown, {}, spare_width);
            if (spare_width(widest) == 0) {
                return false;
            }
            --widths[widest];
        }
        return true;
    }
};

// Free text is cut first, then the gaps are narrowed, then columns go, and only then are names cut. A figure
// never is.
Table::Layout Table::layout_for(size_t available) const {
    Layout whole;
    for (const Column& column : m_columns) {
        whole.shown.push_back(whole.shown.size());
        whole.widths.push_back(display_width(column.title.text()));
    }
    for (const Row& row : m_rows) {
        for (size_t i = 0; i < row.size(); ++i) {
            whole.widths[i] = std::max(whole.widths[i], display_width(row[i].shown));
        }
    }
    const auto least_of = [&](Column::Kind kind) {
        return [this, kind](size_t i) {
            return m_columns[i].kind == kind ? std::max(k_narrowest, display_width(m_columns[i].title.text()))
                                             : SIZE_MAX;
        };
    };
    for (;;) {
        Layout layout = whole;
        for (const size_t gap : {k_gap, size_t{1}}) {
            layout = whole;
            layout.gap = gap;
            if (available == 0 || layout.fit_into(available, least_of(Column::shrinks))) {
                return layout;
            }
        }
        const size_t next =
            std::ranges::max(whole.shown, {}, [&](size_t i) { return std::pair(m_columns[i].spare, i); });
        if (m_columns[next].spare == 0) {
            layout.fit_into(available, least_of(Column::left));
            return layout;
        }
        std::erase(whole.shown, next);
        whole.left_out.push_back(m_columns[next].title);
    }
}

std::string Table::draw(const Style& style) const {
    const Layout layout = layout_for(style.width);
    std::string text;
    const auto draw_row = [&](const Row& row) {
        for (const size_t i : layout.shown) {
            if (i >= row.size()) {
                break;
            }
            const std::string shown = shorten(row[i].shown, layout.widths[i]);
            const size_t padding = layout.widths[i] - std::min(layout.widths[i], display_width(shown));
            const bool is_right = m_columns[i].kind == Column::right;
            text.append(is_right ? padding : 0, ' ')
                .append(style.paint(shown, row[i].colour))
                .append((is_right ? 0 : padding) + layout.gap, ' ');
        }
        text.resize(text.find_last_not_of(' ') + 1);
        text += '\n';
    };
    Row titles;
    for (const Column& column : m_columns) {
        titles.emplace_back(column.title, ink::k_bold);
    }
    draw_row(titles);
    auto note = m_notes.begin();
    for (size_t row = 0; row < m_rows.size(); ++row) {
        draw_row(m_rows[row]);
        for (; note != m_notes.end() && note->first <= row + 1; ++note) {
            text += wrap("    " + note->second, style.page_width(), "    ");
        }
    }
    return text +
           (layout.left_out.empty() ? "" : style.note("left_out_to_fit"_msg(joined(layout.left_out, ", "))));
}

std::string labelled_line(const Message& label, const Message& value, const Style& style) {
    constexpr size_t k_margin = 13;
    const std::string text = printable(value.text());
    const std::string lines = style.width > k_margin ? wrap(std::string(k_margin, ' ') + text, style.width,
                                                            std::string(k_margin, ' '))
                                                           .substr(k_margin)
                                                     : text + "\n";
    const std::string name = label.text();
    const size_t padding = k_margin - 2 - std::min(display_width(name), k_margin - 3);
    return value.empty() ? "" : "  " + name + std::string(padding, ' ') + lines;
}

}  // namespace gpu_report
