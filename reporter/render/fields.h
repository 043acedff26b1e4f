// Named values, from which both a JSON object and a CSV row are made, so that the two cannot disagree.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/util/parallel.h"
#include "reporter/util/small_buffer.h"
#include "reporter/util/time_text.h"
#include "spank/base/json.h"
#include "spank/base/short_text.h"

namespace gpu_report {

// A value is a number, a truth, a text, a time or a message, or an optional one. A name is not copied, so it
// must be a constant.
class Fields {
public:
    Fields() {}  // NOLINT(modernize-use-equals-default): that would clear the buffers

    template <typename Value>
    Fields& add(std::string_view name, const Value& value) {
        return put(name, Place::first, value);
    }
    // Empty text is unknown.
    Fields& add_text(std::string_view name, std::string_view text) { return add(name, text_or_null(text)); }
    Fields& add_text(std::string_view name, const Message& message) { return add_text(name, message.text()); }
    // It stays behind all that add() adds later.
    template <typename Value>
    Fields& add_last(std::string_view name, const Value& value) {
        return put(name, Place::last, value);
    }
    // Behind those too, since programs may count on their places.
    template <typename Value>
    Fields& add_newest(std::string_view name, const Value& value) {
        return put(name, Place::newest, value);
    }

    Json json() const;
    void add_to(Json& object) const;
    std::string csv_header() const;
    // Text that a spreadsheet would run as a formula gets a leading apostrophe.
    void append_csv_row(std::string& text) const;

private:
    enum class Place : uint8_t { first, last, newest };
    // A bare value is the same in JSON and CSV, and plain text needs no escape in either.
    enum class Kind : uint8_t { null, bare, plain_text, text };
    struct Entry {
        const char* name;
        uint32_t size;  // of its cell
        uint16_t name_size;
        Kind kind;
    };
    // The fields of one place. Those of a job need no allocation.
    struct Section {
        SmallBuffer<Entry, 32> entries;
        SmallBuffer<char, 400> cells;    // of CSV, each with its comma
        std::vector<std::string> texts;  // as they were, of the kind that has escapes
    };

    Fields& put(std::string_view name, Place place, std::nullptr_t) {
        return put_cell(name, place, Kind::null, "");
    }
    Fields& put(std::string_view name, Place place, bool truth) {
        return truth ? put_cell(name, place, Kind::bare, "true") : put_cell(name, place, Kind::bare, "false");
    }
    Fields& put(std::string_view name, Place place, int64_t number);
    Fields& put(std::string_view name, Place place, double number);
    Fields& put(std::string_view name, Place place, std::string_view text);
    Fields& put(std::string_view name, Place place, const IsoTime& time) {
        return put_cell(name, place, Kind::plain_text, time.text());
    }
    Fields& put(std::string_view name, Place place, const char* text) {
        return put(name, place, std::string_view(text));
    }
    Fields& put(std::string_view name, Place place, const std::string& text) {
        return put(name, place, std::string_view(text));
    }
    Fields& put(std::string_view name, Place place, const Message& message) {
        return put(name, place, message.text());
    }
    template <std::integral Integer>
    Fields& put(std::string_view name, Place place, Integer number) {
        return put(name, place, static_cast<int64_t>(number));
    }
    template <typename Value>
    Fields& put(std::string_view name, Place place, const std::optional<Value>& value) {
        return value ? put(name, place, *value) : put(name, place, nullptr);
    }
    [[gnu::always_inline]] Fields& put_cell(std::string_view name, Place place, Kind kind,
                                            std::string_view cell) {
        return print_cell(name, place, kind, cell.size(),
                          [cell](char* room) { return copy_short(cell, room); });
    }
    // `print` returns the end of what it has written.
    template <typename Print>
    [[gnu::always_inline]] Fields& print_cell(std::string_view name, Place place, Kind kind, size_t most,
                                              const Print& print) {
        auto& [entries, cells, texts] = m_sections[static_cast<size_t>(place)];
        char* const cell = cells.room_for(most + 1);
        char* const comma = print(cell);
        *comma = ',';
        cells.end_at(comma + 1);
        Entry* const entry = entries.room_for(1);
        *entry = {name.data(), static_cast<uint32_t>(comma - cell), static_cast<uint16_t>(name.size()), kind};
        entries.end_at(entry + 1);
        return *this;
    }

    std::array<Section, 3> m_sections;
};

// The header, and a row for each item. `fields_of` must also take an item that is blank.
template <typename Item, typename FieldsOf>
std::string csv_of(const std::vector<Item>& items, const FieldsOf& fields_of, const Item& blank = {}) {
    std::string text = fields_of(blank).csv_header();
    write_in_order(
        items.size(), [&](size_t item, std::string& rows) { fields_of(items[item]).append_csv_row(rows); },
        [&](std::string_view rows) { text += rows; });
    return text;
}

// `from`, `to` and `timezone`, after the others.
Fields window_fields(Window window, const TimeZone& zone, Fields others = {});

}  // namespace gpu_report
