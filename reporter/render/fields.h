// Named values, from which both a JSON object and a CSV row are made, so that the two cannot disagree.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/util/time_text.h"
#include "spank/base/json.h"

namespace gpu_report {

// A value is a number, a truth, a text or a message, or an optional one. A name is not copied, so it must be
// a constant.
class Fields {
public:
    Fields() {
        m_entries.reserve(56);
        m_values.resize(448);
    }

    template <typename Value>
    Fields& add(std::string_view name, const Value& value) {
        put(value);
        return close(name, Place::first);
    }
    // Empty text is unknown.
    Fields& add_text(std::string_view name, std::string_view text) { return add(name, if_any(text)); }
    Fields& add_text(std::string_view name, const Message& message) { return add_text(name, message.text()); }
    // It stays behind all that add() adds later.
    template <typename Value>
    Fields& add_last(std::string_view name, const Value& value) {
        put(value);
        return close(name, Place::last);
    }
    // Behind those too, since programs may count on their places.
    template <typename Value>
    Fields& add_newest(std::string_view name, const Value& value) {
        put(value);
        return close(name, Place::newest);
    }

    static std::optional<std::string_view> if_any(std::string_view text) {
        return text.empty() ? std::nullopt : std::optional(text);
    }

    Json json() const;
    void add_to(Json& object) const;
    std::string csv_header() const;
    // Text that a spreadsheet would run as a formula gets a leading apostrophe.
    std::string csv_row() const;

private:
    enum class Place : uint8_t { first, last, newest };
    // A bare value is the same in JSON and CSV, and plain text needs no escape in either.
    enum class Kind : uint8_t { null, bare, plain_text, text };
    struct Entry {
        std::string_view name;
        uint32_t offset;
        uint32_t size;
        Kind kind;
        Place place;
    };

    void put(std::nullptr_t) {}
    void put(bool truth);
    void put(int64_t number);
    void put(double number);
    void put(std::string_view text);
    void put(const char* text) { put(std::string_view(text)); }
    void put(const std::string& text) { put(std::string_view(text)); }
    void put(const Message& message) { put(message.text()); }
    template <std::integral Integer>
    void put(Integer number) {
        put(static_cast<int64_t>(number));
    }
    template <typename Value>
    void put(const std::optional<Value>& value) {
        if (value) {
            put(*value);
        }
    }
    char* room_for(size_t size);
    void note_value(const char* end, Kind kind);
    Fields& close(std::string_view name, Place place);
    template <typename Use>
    void for_each(const Use& use) const;

    std::vector<Entry> m_entries;
    std::string m_values;  // as they are printed, up to m_used
    uint32_t m_used = 0;
    // Of the value that has no entry yet.
    uint32_t m_size = 0;
    Kind m_kind = Kind::null;
};

// `from`, `to` and `timezone`, after the others.
Fields window_fields(Window window, const TimeZone& zone, Fields others = {});

}  // namespace gpu_report
