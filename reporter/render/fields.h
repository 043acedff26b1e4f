// Named values, from which both a JSON object and a CSV row are made, so that the two cannot disagree.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/util/time_text.h"
#include "spank/base/json.h"

namespace gpu_report {

class Fields {
public:
    using Value = std::variant<std::nullptr_t, bool, int64_t, double, std::string>;

    // The name is not copied, so it must be a constant.
    Fields& add(const char* name, Value value) { return add_in(Place::first, name, std::move(value)); }
    Fields& add(const char* name, const char* text) { return add(name, Value(std::string(text))); }
    Fields& add(const char* name, const Message& message) { return add(name, Value(message.text())); }
    template <typename Number>
    Fields& add(const char* name, const std::optional<Number>& number) {
        return add(name, number ? Value(*number) : Value(nullptr));
    }
    // Empty text is unknown.
    Fields& add_text(const char* name, std::string_view text);
    Fields& add_text(const char* name, const Message& message) { return add_text(name, message.text()); }
    // It stays behind all that add() adds later.
    Fields& add_last(const char* name, Value value) { return add_in(Place::last, name, std::move(value)); }
    Fields& add_last(const char* name, std::optional<double> number) {
        return add_last(name, number ? Value(*number) : Value(nullptr));
    }

    // Behind those too, since programs may count on their places.
    Fields& add_newest(const char* name, Value value) {
        return add_in(Place::newest, name, std::move(value));
    }
    Fields& add_newest(const char* name, std::optional<double> number) {
        return add_newest(name, number ? Value(*number) : Value(nullptr));
    }

    Json json() const;
    void add_to(Json& object) const;
    std::string csv_header() const;
    // Text that a spreadsheet would run as a formula gets a leading apostrophe.
    std::string csv_row() const;

private:
    enum class Place : uint8_t { first, last, newest };
    struct Entry {
        const char* name;
        Value value;
        Place place;
    };

    Fields& add_in(Place place, const char* name, Value&& value) {
        m_entries.reserve(56);
        m_entries.push_back({name, std::move(value), place});
        return *this;
    }
    template <typename Use>
    void for_each(const Use& use) const;

    std::vector<Entry> m_entries;
};

// `from`, `to` and `timezone`, after the others.
Fields window_fields(Window window, const TimeZone& zone, Fields others = {});

}  // namespace gpu_report
