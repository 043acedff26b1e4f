#include "reporter/render/fields.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>

#include "reporter/util/display_text.h"
#include "spank/base/short_text.h"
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

[[gnu::always_inline]] inline char* Fields::room_for(size_t size) {
    if (m_used + size >= m_values.size()) {
        m_values.resize((m_used + size) * 2);
    }
    return m_values.data() + m_used;
}

[[gnu::always_inline]] inline Fields& Fields::close(std::string_view name, Place place, Kind kind,
                                                    size_t size) {
    if (m_count == m_entries.size()) {
        m_entries.resize(m_count * 2);
    }
    const size_t end = m_used + size + 1;
    char* const comma = &m_values[end - 1];
    m_entries[m_count++] = {name.data(), static_cast<uint32_t>(end), static_cast<uint16_t>(name.size()), kind,
                            place};
    m_used = end;
    m_used_by_place[static_cast<size_t>(place)] += size + 1;
    m_has_text |= kind == Kind::text;
    *comma = ',';
    return *this;
}

Fields& Fields::put(std::string_view name, Place place, std::nullptr_t) {
    room_for(0);
    return close(name, place, Kind::null, 0);
}

[[gnu::always_inline]] inline Fields& Fields::put_printed(std::string_view name, Place place, Kind kind,
                                                          std::string_view value) {
    copy_short(value, room_for(value.size()));
    return close(name, place, kind, value.size());
}

Fields& Fields::put(std::string_view name, Place place, bool truth) {
    return put_printed(name, place, Kind::bare, truth ? std::string_view("true") : "false");
}

Fields& Fields::put(std::string_view name, Place place, int64_t number) {
    char* const room = room_for(k_longest_number);
    return close(name, place, Kind::bare,
                 static_cast<size_t>(std::to_chars(room, room + k_longest_number, number).ptr - room));
}

Fields& Fields::put(std::string_view name, Place place, double number) {
    if (std::abs(number) < 1e15 && number == static_cast<double>(static_cast<int64_t>(number))) {
        return put(name, place, static_cast<int64_t>(number));
    }
    if (!std::isfinite(number)) {
        return put(name, place, nullptr);
    }
    char* const room = room_for(k_longest_number);
    return close(name, place, Kind::bare,
                 static_cast<size_t>(fmt::format_to(room, FMT_COMPILE("{}"), number) - room));
}

Fields& Fields::put(std::string_view name, Place place, std::string_view text) {
    return put_printed(name, place, is_plain(text) ? Kind::plain_text : Kind::text, text);
}

Fields& Fields::put(std::string_view name, Place place, const IsoTime& time) {
    return put_printed(name, place, Kind::plain_text, time.text());
}

template <typename Use>
[[gnu::always_inline]] inline void Fields::for_each(const Use& use) const {
    const std::span entries(m_entries.data(), m_count);
    const char* const values = m_values.data();
    for (const Place place : {Place::first, Place::last, Place::newest}) {
        uint32_t begin = 0;
        for (const Entry& entry : entries) {
            if (entry.place == place) {
                use(std::string_view(entry.name, entry.name_size), entry.kind,
                    std::string_view(values + begin, entry.end - begin - 1));
            }
            begin = entry.end;
        }
    }
}

Json Fields::json() const {
    Json object = Json::object();
    add_to(object);
    return object;
}

void Fields::add_to(Json& object) const {
    object.reserve(m_used + m_count * 28);
    for_each([&](std::string_view name, Kind kind, std::string_view value) {
        if (kind == Kind::text) {
            object.set(name, value);
        } else {
            object.set_printed(name, kind == Kind::null ? "null" : value, kind == Kind::plain_text);
        }
    });
}

std::string Fields::csv_header() const {
    std::vector<std::string> names;
    for_each([&](std::string_view name, Kind, std::string_view) { names.emplace_back(name); });
    return join(names, ",") + "\n";
}

std::string Fields::csv_row() const {
    std::string row;
    append_csv_row(row);
    return row;
}

void Fields::append_csv_row(std::string& text) const {
    if (m_has_text) {
        for_each([&](std::string_view, Kind kind, std::string_view value) {
            (kind == Kind::text ? text.append(csv_text(value)) : text.append(value)).push_back(',');
        });
    } else {
        // Neighbours that have the same place are copied together.
        const size_t first = text.size();
        char* const row = &text.append(std::max<size_t>(m_used, 1), ',')[first];
        std::array next{row, row + m_used_by_place[0], row + m_used_by_place[0] + m_used_by_place[1]};
        const char* const values = m_values.data();
        const std::span entries(m_entries.data(), m_count);
        for (size_t i = 0, begin = 0; i < entries.size(); ++i) {
            if (i + 1 == entries.size() || entries[i + 1].place != entries[i].place) {
                char*& to = next[static_cast<size_t>(entries[i].place)];
                to = copy_short({values + begin, entries[i].end - begin}, to);
                begin = entries[i].end;
            }
        }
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
