#include "reporter/render/fields.h"

#include <fmt/compile.h>

#include <algorithm>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string csv_text(const std::string& raw) {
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
bool is_plain_cell(std::string_view text) {
    return !text.empty() && text.front() > '-' && text.front() != '=' && text.front() != '@' &&
           std::ranges::all_of(
               text, [](char c) { return c >= ' ' && c <= '~' && c != ',' && c != ';' && c != '"'; });
}

struct CsvCell {
    fmt::memory_buffer& row;

    void operator()(std::nullptr_t) const {}
    void operator()(const std::string& text) const {
        is_plain_cell(text) ? row.append(text) : row.append(csv_text(text));
    }
    void operator()(double number) const {
        const bool is_whole =
            std::abs(number) < 1e15 && number == static_cast<double>(static_cast<int64_t>(number));
        is_whole ? (*this)(static_cast<int64_t>(number))
                 : void(fmt::format_to(fmt::appender(row), FMT_COMPILE("{}"), number));
    }
    template <typename Number>
    void operator()(Number number) const {
        fmt::format_to(fmt::appender(row), FMT_COMPILE("{}"), number);
    }
};

}  // namespace

template <typename Use>
void Fields::for_each(const Use& use) const {
    for (const Place place : {Place::first, Place::last, Place::newest}) {
        for (const Entry& entry : m_entries) {
            if (entry.place == place) {
                use(entry.name, entry.value);
            }
        }
    }
}

Fields& Fields::add_text(const char* name, std::string_view text) {
    return add(name, text.empty() ? Value(nullptr) : Value(std::string(text)));
}

Json Fields::json() const {
    Json object = Json::object();
    add_to(object);
    return object;
}

void Fields::add_to(Json& object) const {
    for_each([&](const char* name, const Value& value) {
        object.set(name, std::visit([](const auto& held) { return Json(held); }, value));
    });
}

std::string Fields::csv_header() const {
    std::vector<std::string> names;
    for_each([&](const char* name, const Value&) { names.emplace_back(name); });
    return join(names, ",") + "\n";
}

std::string Fields::csv_row() const {
    fmt::memory_buffer row;
    for_each([&](const char*, const Value& value) {
        std::visit(CsvCell{row}, value);
        row.push_back(',');
    });
    row.resize(std::max<size_t>(row.size(), 1) - 1);
    row.push_back('\n');
    return fmt::to_string(row);
}

Fields window_fields(Window window, const TimeZone& zone, Fields others) {
    return others.add("from", format_iso(window.from, zone))
        .add("to", format_iso(window.to, zone))
        .add("timezone", zone.name());
}

}  // namespace gpu_report
