#include "reporter/render/fields.h"

#include <fmt/compile.h>

#include <charconv>
#include <cmath>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_longest_number = 32;

std::string csv_text(std::string_view raw) {
    // CSV is often read on a terminal, so control characters are spelled out here too.
    std::string text = printable(raw);
    if (const std::string_view start = trim(text);
        !start.empty() && std::string_view("=+-@").find(start[0]) != std::string_view::npos) {
        text.insert(0, "'");
    }
    if (text.find_first_of(",;\"") == std::string::npos) {
        return text;
    }
    std::string quoted = "\"";
    for (const char c : text) {
        quoted.append(c == '"' ? 2 : 1, c);
    }
    return quoted + "\"";
}

// Nearly all text can stand as it is.
bool is_plain(std::string_view text) {
    static constexpr CharacterSet k_plain = CharacterSet::printable_ascii_but(",;\"\\");
    return (text.empty() || (text.front() > '-' && text.front() != '=' && text.front() != '@')) &&
           k_plain.has_all_of(text);
}

}  // namespace

[[gnu::flatten]] Fields& Fields::put(std::string_view name, Place place, int64_t number) {
    return print_cell(name, place, Kind::bare, k_longest_number, [number](char* room) {
        return std::to_chars(room, room + k_longest_number, number).ptr;
    });
}

[[gnu::flatten]] Fields& Fields::put(std::string_view name, Place place, double number) {
    if (std::abs(number) < 1e15 && number == static_cast<double>(static_cast<int64_t>(number))) {
        return put(name, place, static_cast<int64_t>(number));
    }
    if (!std::isfinite(number)) {
        return put(name, place, nullptr);
    }
    return print_cell(name, place, Kind::bare, k_longest_number,
                      [number](char* room) { return fmt::format_to(room, FMT_COMPILE("{}"), number); });
}

Fields& Fields::put(std::string_view name, Place place, std::string_view text) {
    if (is_plain(text)) {
        return put_cell(name, place, Kind::plain_text, text);
    }
    m_sections.at(static_cast<size_t>(place)).texts.emplace_back(text);
    return put_cell(name, place, Kind::text, csv_text(text));
}

Json Fields::json() const {
    Json object = Json::object();
    add_to(object);
    return object;
}

void Fields::add_to(Json& object) const {
    constexpr size_t k_usual_key = 28;
    size_t size = 0;
    for (const Section& section : m_sections) {
        size += section.cells.items().size() + section.entries.items().size() * k_usual_key;
    }
    object.reserve(size);
    for (const auto& [entries, cells, texts] : m_sections) {
        auto text = texts.begin();
        const char* next = cells.items().data();
        for (const Entry& entry : entries.items()) {
            const std::string_view name(entry.name, entry.name_size);
            const std::string_view cell(next, entry.size);
            if (entry.kind == Kind::text) {
                object.set(name, *text++);
            } else {
                object.set_printed(name, entry.kind == Kind::null ? "null" : cell,
                                   entry.kind == Kind::plain_text);
            }
            next += entry.size + 1;
        }
    }
}

std::string Fields::csv_header() const {
    std::vector<std::string> names;
    for (const Section& section : m_sections) {
        for (const Entry& entry : section.entries.items()) {
            names.emplace_back(entry.name, entry.name_size);
        }
    }
    return join(names, ",") + "\n";
}

void Fields::append_csv_row(std::string& text) const {
    for (const Section& section : m_sections) {
        text.append(section.cells.items().data(), section.cells.items().size());
    }
    text.back() = '\n';
}

Fields window_fields(Window window, const TimeZone& zone, Fields others) {
    others.add("from", IsoTime(window.from, zone))
        .add("to", IsoTime(window.to, zone))
        .add("timezone", zone.name());
    return others;
}

}  // namespace gpu_report
