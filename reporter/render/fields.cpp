#include "reporter/render/fields.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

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
    static constexpr auto k_is_plain = [] {
        std::array<bool, 256> plain{};
        for (size_t c = ' '; c <= '~'; ++c) {
            plain.at(c) = c != ',' && c != ';' && c != '"' && c != '\\';
        }
        return plain;
    }();
    bool all = text.empty() || (text.front() > '-' && text.front() != '=' && text.front() != '@');
    for (const char c : text) {
        all &= k_is_plain[static_cast<unsigned char>(c)];
    }
    return all;
}

}  // namespace

inline char* Fields::room_for(size_t size) {
    if (m_used + size > m_values.size()) {
        m_values.resize((m_used + size) * 2);
    }
    return m_values.data() + m_used;
}

inline void Fields::note_value(const char* end, Kind kind) {
    m_size = static_cast<uint32_t>(end - m_values.data()) - m_used;
    m_kind = kind;
}

void Fields::put(bool truth) {
    const std::string_view word = truth ? "true" : "false";
    note_value(std::copy(word.begin(), word.end(), room_for(word.size())), Kind::bare);
}

void Fields::put(int64_t number) {
    char* const place = room_for(k_longest_number);
    note_value(std::to_chars(place, place + k_longest_number, number).ptr, Kind::bare);
}

void Fields::put(double number) {
    if (std::abs(number) < 1e15 && number == static_cast<double>(static_cast<int64_t>(number))) {
        put(static_cast<int64_t>(number));
    } else if (std::isfinite(number)) {
        note_value(fmt::format_to(room_for(k_longest_number), FMT_COMPILE("{}"), number), Kind::bare);
    }
}

void Fields::put(std::string_view text) {
    note_value(std::copy(text.begin(), text.end(), room_for(text.size())),
               is_plain(text) ? Kind::plain_text : Kind::text);
}

Fields& Fields::close(std::string_view name, Place place) {
    // One by one, since a copy of the whole would wait for each of its parts to be stored.
    Entry& entry = m_entries.emplace_back();
    entry.name = name;
    entry.offset = m_used;
    entry.size = std::exchange(m_size, 0);
    entry.kind = std::exchange(m_kind, Kind::null);
    entry.place = place;
    m_used += entry.size;
    return *this;
}

template <typename Use>
void Fields::for_each(const Use& use) const {
    for (const Place place : {Place::first, Place::last, Place::newest}) {
        for (const Entry& entry : m_entries) {
            if (entry.place == place) {
                use(entry, std::string_view(m_values.data() + entry.offset, entry.size));
            }
        }
    }
}

Json Fields::json() const {
    Json object = Json::object();
    add_to(object);
    return object;
}

void Fields::add_to(Json& object) const {
    object.reserve(m_used + m_entries.size() * 28);
    for_each([&](const Entry& entry, std::string_view value) {
        if (entry.kind == Kind::text) {
            object.set(entry.name, value);
        } else {
            object.set_printed(entry.name, entry.kind == Kind::null ? "null" : value,
                               entry.kind == Kind::plain_text);
        }
    });
}

std::string Fields::csv_header() const {
    std::vector<std::string> names;
    for_each([&](const Entry& entry, std::string_view) { names.emplace_back(entry.name); });
    return join(names, ",") + "\n";
}

std::string Fields::csv_row() const {
    std::string row(std::max<size_t>(m_used + m_entries.size(), 1), ',');
    size_t at = 0;
    for_each([&](const Entry& entry, std::string_view value) {
        if (entry.kind == Kind::text) {
            const std::string cell = csv_text(value);
            row.replace(at, value.size(), cell);
            at += cell.size();
        } else if (entry.kind != Kind::null) {
            at += value.copy(&row[at], value.size());
        }
        ++at;
    });
    row.back() = '\n';
    return row;
}

Fields window_fields(Window window, const TimeZone& zone, Fields others) {
    others.add("from", format_iso(window.from, zone))
        .add("to", format_iso(window.to, zone))
        .add("timezone", zone.name());
    return others;
}

}  // namespace gpu_report
