#include "reporter/render/fields.h"

#include <fmt/core.h>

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

struct CsvCell {
    std::string operator()(std::nullptr_t) const { return {}; }
    std::string operator()(const std::string& text) const { return csv_text(text); }
    template <typename Number>
    std::string operator()(Number number) const {
        return fmt::format("{}", number);
    }
};

}  // namespace

Fields& Fields::add(const char* name, Value value) {
    m_values.reserve(40);
    m_values.emplace(m_values.end() - m_kept_last, name, std::move(value));
    return *this;
}

Fields& Fields::add_last(const char* name, Value value) {
    m_values.emplace(m_values.end() - m_newest, name, std::move(value));
    ++m_kept_last;
    return *this;
}

Fields& Fields::add_newest(const char* name, Value value) {
    m_values.emplace_back(name, std::move(value));
    ++m_kept_last;
    ++m_newest;
    return *this;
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
    for (const auto& [name, value] : m_values) {
        object.set(name, std::visit([](const auto& held) { return Json(held); }, value));
    }
}

std::string Fields::csv_header() const {
    std::vector<std::string> names;
    for (const auto& [name, value] : m_values) {
        names.emplace_back(name);
    }
    return join(names, ",") + "\n";
}

std::string Fields::csv_row() const {
    std::vector<std::string> cells;
    for (const auto& [name, value] : m_values) {
        cells.push_back(std::visit(CsvCell{}, value));
    }
    return join(cells, ",") + "\n";
}

Fields window_fields(Window window, const TimeZone& zone, Fields others) {
    return others.add("from", format_iso(window.from, zone))
        .add("to", format_iso(window.to, zone))
        .add("timezone", zone.name());
}

}  // namespace gpu_report
