#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reporter/render/style.h"

namespace gpu_report {

// Aligned columns. Whatever a cell holds is shown as text.
class Table {
public:
    struct Column {
        enum Kind { left, right, shrinks };  // one that shrinks is left-aligned, and cut to fit a terminal

        Message title;
        Kind kind = left;
        // A terminal that is too narrow loses columns, those of the highest number first. It keeps those of
        // 0.
        int spare = 0;
    };

    struct Cell {
        // NOLINTBEGIN(google-explicit-constructor): a row is written as a list of strings
        Cell(std::string_view text, std::string_view ink = {});
        Cell(const std::string& text) : Cell(std::string_view(text)) {}
        Cell(const char* text) : Cell(std::string_view(text)) {}
        Cell(const Message& message, std::string_view ink = {}) : Cell(message.text(), ink) {}
        Cell(MessageId id, std::string_view ink = {}) : Cell(Message(id), ink) {}
        // NOLINTEND(google-explicit-constructor)

        std::string shown;
        std::string_view colour;
    };
    using Row = std::vector<Cell>;

    explicit Table(std::vector<Column> columns);

    Column& column(size_t number) { return m_columns.at(number); }

    void add(const Row& row);
    // Several threads call `fill` at once, each time with an empty row.
    void add_many(size_t count, const std::function<void(size_t number, Row& row)>& fill);
    // Lines of cells as they are shown, each followed by a tab.
    void add_shown(std::string lines);
    // A sentence that is shown, indented, under the last row.
    void add_note(const Message& message);
    bool empty() const { return rows() == 0; }
    std::string draw(const Style& style) const;

private:
    struct Layout;
    // Some rows, of which there can be millions.
    struct Part {
        std::string cells;  // a line for each row, as add_shown() takes it
        size_t rows = 0;
        std::vector<size_t> widths = {};
        std::vector<std::pair<size_t, std::string_view>> colours = {};  // by where the cell begins
        std::multimap<size_t, std::string> notes = {};                  // by the number of rows above them

        void add(const Row& row);
    };

    size_t rows() const;
    Part& last_part();
    Layout layout_for(size_t available) const;
    std::string draw(const Part& part, const Layout& layout, const Style& style) const;

    std::vector<Column> m_columns;
    std::vector<Part> m_parts;
};

// A line of a list of facts, indented. Nothing for an empty value.
std::string labelled_line(const Message& label, const Message& value, const Style& style);

}  // namespace gpu_report
