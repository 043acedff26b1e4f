// Named values, from which both a JSON object and a CSV row are made, so that the two cannot disagree.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/util/time_text.h"
#include "spank/base/json.h"

namespace gpu_report {

// A value is a number, a truth, a text, a time or a message, or an optional one. A name is not copied, so it
// must be a constant.
class Fields {
public:
    Fields() : m_entries(k_usual_entries), m_values(k_usual_bytes) {}

    template <typename Value>
    Fields& add(std::string_view name, const Value& value) {
        return put(name, Place::first, value);
    }
    // Empty text is unknown.
    Fields& add_text(std::string_view name, std::string_view text) { return add(name, if_any(text)); }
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

    static std::optional<std::string_view> if_any(std::string_view text) {
        return text.empty() ? std::nullopt : std::optional(text);
    }

    Json json() const;
    void add_to(Json& object) const;
    std::string csv_header() const;
    // Text that a spreadsheet would run as a formula gets a leading apostrophe.
    std::string csv_row() const;
    void append_csv_row(std::string& text) const;

private:
    enum class Place : uint8_t { first, last, newest };
    // A bare value is the same in JSON and CSV, and plain text needs no escape in either.
    enum class Kind : uint8_t { null, bare, plain_text, text };
    struct Entry {
        const char* name;
        uint32_t end;  // of its value and a comma, which follow those of the entry before
        uint16_t name_size;
        Kind kind;
        Place place;
    };
    // Each fits the allocator's quickest lists.
    static constexpr size_t k_usual_entries = 64;
    static constexpr size_t k_usual_bytes = 512;

    Fields& put(std::string_view name, Place place, std::nullptr_t);
    Fields& put(std::string_view name, Place place, bool truth);
    Fields& put(std::string_view name, Place place, int64_t number);
    Fields& put(std::string_view name, Place place, double number);
    Fields& put(std::string_view name, Place place, std::string_view text);
    Fields& put(std::string_view name, Place place, const IsoTime& time);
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
    char* room_for(size_t size);
    Fields& put_printed(std::string_view name, Place place, Kind kind, std::string_view value);
    Fields& close(std::string_view name, Place place, Kind kind, size_t size);
    template <typename Use>
    void for_each(const Use& use) const;

    // These are filled up to m_count and m_used.
    std::vector<Entry> m_entries;
    std::vector<char> m_values;  // as they are printed
    size_t m_count = 0;
    size_t m_used = 0;
    std::array<size_t, 3> m_used_by_place{};
    bool m_has_text = false;
};

// `from`, `to` and `timezone`, after the others.
Fields window_fields(Window window, const TimeZone& zone, Fields others = {});

}  // namespace gpu_report
