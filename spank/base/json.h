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

// A JSON value under construction, as its text. Strings are made valid UTF-8, and an empty optional is null.
class Json {
public:
    // NOLINTBEGIN(google-explicit-constructor): plain values convert, so that set() and add() take them
    Json(std::nullptr_t);
    Json(bool value);
    Json(double value);
    Json(std::string_view value);
    Json(const std::string& value) : Json(std::string_view(value)) {}
    Json(const char* value) : Json(std::string_view(value)) {}
    template <std::integral Integer>
    Json(Integer value) : m_text(std::to_string(static_cast<int64_t>(value))) {}
    template <typename Value>
    Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json(nullptr)) {}
    template <typename Value>
    Json(const std::vector<Value>& values) : Json(array()) {
        for (const Value& value : values) {
            add(value);
        }
    }
    // NOLINTEND(google-explicit-constructor)

    explicit Json(const JsonTree& tree);

    static Json object();
    static Json array();
    static Json text_or_null(std::string_view text);

    // The key is one of ours, which needs no escapes.
    Json& set(std::string_view key, const Json& value);
    // For a value that is JSON already, or would be in quotes.
    Json& set_printed(std::string_view key, std::string_view value, bool needs_quotes);
    Json& set_copied(std::string_view key, const Json& value);
    Json& add(const Json& value);

    // For so many more bytes.
    void reserve(size_t size);

    std::string print() const;
    // The members of an object or the items of a list, without the brackets.
    std::string_view inside() const { return text().substr(1); }

private:
    Json(const char* opener, char closer) : m_text(opener), m_closer(closer) {}
    std::string_view text() const { return {m_text.data(), m_text.size() - m_spare}; }
    char* begin_item(size_t size);
    char* begin_member(std::string_view key, size_t size);
    char* copy_to(char* place) const;
    size_t size() const { return text().size() + (m_closer == '\0' ? 0 : 1); }

    std::string m_text;
    size_t m_spare =
        0;  // bytes at its end, since appending to a string is several times slower than filling one
    char m_closer = '\0';  // the bracket that the text still lacks
};

}  // namespace gpu_report
