#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct cJSON;

namespace gpu_report {

struct JsonDeleter {
    void operator()(cJSON* node) const;
};
using JsonTree = std::unique_ptr<cJSON, JsonDeleter>;

// Null unless the text is exactly one JSON value.
JsonTree parse_json(std::string_view text);

// A member of an object. One that is missing or of another type is empty.
std::string_view text_in(const cJSON* object, const char* key);
std::vector<std::string> texts_in(const cJSON* object, const char* key);
std::optional<double> number_in(const cJSON* object, const char* key);
bool flag_in(const cJSON* object, const char* key);
std::vector<const cJSON*> items_in(const cJSON* object, const char* key);

// Also empty unless it is from 0 to `most`, whose type it takes.
template <typename Number>
std::optional<Number> number_in(const cJSON* object, const char* key, Number most) {
    const double number = number_in(object, key).value_or(-1);
    return number >= 0 && number <= static_cast<double>(most) ? std::optional(static_cast<Number>(number))
                                                              : std::nullopt;
}

inline std::optional<std::string_view> text_or_null(std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

// A JSON value under construction, as its text. Strings are made valid UTF-8, and an empty optional is null.
class Json {
public:
    // NOLINTBEGIN(google-explicit-constructor): plain values convert
    Json(std::nullptr_t) { put(nullptr); }
    Json(bool value) { put(value); }
    Json(double value) { put(value); }
    Json(std::string_view value) { put(value); }
    Json(const std::string& value) { put(value); }
    Json(const char* value) { put(value); }
    template <std::integral Integer>
    Json(Integer value) {
        put(value);
    }
    template <typename Value>
    Json(const std::optional<Value>& value) {
        put(value);
    }
    template <typename Value>
    Json(const std::vector<Value>& values) : Json(array()) {
        add_each(values);
    }
    // NOLINTEND(google-explicit-constructor)
    explicit Json(const JsonTree& tree);

    static Json object();
    static Json array();

    // The key is one of ours, which needs no escapes.
    template <typename Value = Json>
    Json& set(std::string_view key, const Value& value) {
        begin_member(key);
        put(value);
        return *this;
    }
    Json& set_copied(std::string_view key, const Json& value);
    template <typename Value = Json>
    Json& add(const Value& value) {
        begin_item();
        put(value);
        return *this;
    }
    Json& add_items_of(const Json& list);

    // What `fill` adds or sets meanwhile goes into a new list or object, which so need not be copied in.
    template <typename Fill>
    Json& set_array(std::string_view key, const Fill& fill) {
        begin_member(key);
        return nest("[]", fill);
    }
    template <typename Fill>
    Json& add_object(const Fill& fill) {
        begin_item();
        return nest("{}", fill);
    }
    // For a value that is JSON already, or would be in quotes.
    Json& set_printed(std::string_view key, std::string_view value, bool needs_quotes);

    // For so many more bytes.
    void reserve(size_t size);

    std::string print() const&;
    std::string print() &&;
    void print_to(std::string& text) const;
    // The members of an object or the items of a list, without the brackets.
    std::string_view inside() const { return text().substr(1); }

private:
    Json(char opener, char closer);

    void put(std::nullptr_t) { append("null"); }
    void put(bool value) { value ? append("true") : append("false"); }
    void put(int64_t value);
    void put(double value);
    void put(std::string_view value);
    void put(const std::string& value) { put(std::string_view(value)); }
    void put(const char* value) { put(std::string_view(value)); }
    void put(const Json& value);
    template <std::integral Integer>
    void put(Integer value) {
        put(static_cast<int64_t>(value));
    }
    template <typename Value>
    void put(const std::optional<Value>& value) {
        value ? put(*value) : put(nullptr);
    }
    template <typename Value>
    void put(const std::vector<Value>& values) {
        nest("[]", [&] { add_each(values); });
    }
    template <typename Value>
    void add_each(const std::vector<Value>& values) {
        for (const Value& value : values) {
            add(value);
        }
    }
    template <typename Fill>
    Json& nest(std::string_view brackets, const Fill& fill) {
        append(brackets.substr(0, 1));
        fill();
        append(brackets.substr(1));
        return *this;
    }

    std::string_view text() const { return {m_text.data(), m_size}; }
    char* extend(size_t size);
    void append(std::string_view piece);
    // These return room of that size for the value.
    char* begin_item(size_t size = 0);
    char* begin_member(std::string_view key, size_t size = 0);

    // Up to m_size, since appending to a string is several times slower than filling one.
    std::string m_text;
    size_t m_size = 0;
    char m_closer = '\0';  // the bracket that the text still lacks
};

}  // namespace gpu_report
