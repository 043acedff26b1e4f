#include "spank/base/json.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <new>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

// cJSON prints a number through sprintf and reads it back; this is exact and many times faster.
std::string number_text(double value) {
    // Most are whole, and those are many times quicker to print.
    if (std::abs(value) < 1e15 && value == static_cast<double>(static_cast<int64_t>(value))) {
        return std::to_string(static_cast<int64_t>(value));
    }
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string printed(const cJSON* node) {
    const std::unique_ptr<char, void (*)(void*)> text(cJSON_PrintBuffered(node, 1024, 0), cJSON_free);
    if (!text) {
        throw std::bad_alloc();
    }
    return text.get();
}

}  // namespace

void JsonDeleter::operator()(cJSON* node) const {
    cJSON_Delete(node);
}

JsonTree parse_json(std::string_view text) {
    text = trim(text);
    const char* end = nullptr;
    errno = 0;
    JsonTree tree(cJSON_ParseWithLengthOpts(text.data(), text.size(), &end, 0));
    if (!tree && errno == ENOMEM) {
        throw std::bad_alloc();
    }
    return end == text.data() + text.size() ? std::move(tree) : nullptr;
}

std::string_view text_in(const cJSON* object, const char* key) {
    const char* text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
    return text != nullptr ? text : "";
}

std::vector<std::string> texts_in(const cJSON* object, const char* key) {
    std::vector<std::string> texts;
    for (const cJSON* item : items_in(object, key)) {
        if (cJSON_IsString(item) != 0) {
            texts.emplace_back(item->valuestring);
        }
    }
    return texts;
}

std::optional<double> number_in(const cJSON* object, const char* key) {
    const cJSON* item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNumber(item) != 0 ? std::optional(item->valuedouble) : std::nullopt;
}

bool flag_in(const cJSON* object, const char* key) {
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, key)) != 0;
}

std::vector<const cJSON*> items_in(const cJSON* object, const char* key) {
    const cJSON* list = cJSON_GetObjectItemCaseSensitive(object, key);
    std::vector<const cJSON*> items;
    for (const cJSON* item = cJSON_IsArray(list) != 0 ? list->child : nullptr; item != nullptr;
         item = item->next) {
        items.push_back(item);
    }
    return items;
}

Json::Json(const JsonTree& tree) : m_text(printed(tree.get())) {}
Json::Json(std::nullptr_t) : m_text("null") {}
Json::Json(bool value) : m_text(value ? "true" : "false") {}
Json::Json(double value) : m_text(std::isfinite(value) ? number_text(value) : "null") {}

Json::Json(std::string_view value) {
    if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
        m_text.assign(value.size() + 2, '"');
        value.copy(m_text.data() + 1, value.size());
    } else {
        m_text = printed(JsonTree(cJSON_CreateString(to_valid_utf8(value).c_str())).get());
    }
}

Json Json::object() {
    return {"{", '}'};
}

Json Json::array() {
    return {"[", ']'};
}

Json Json::text_or_null(std::string_view text) {
    return text.empty() ? Json(nullptr) : Json(text);
}

void Json::reserve(size_t size) {
    if (size > m_spare) {
        const size_t more = std::max(size, std::max<size_t>(m_text.size(), 400));
        m_text.resize(m_text.size() + more);
        m_spare += more;
    }
}

inline char* Json::begin_item(size_t size) {
    const size_t comma = text().size() > 1 ? 1 : 0;
    if (size + comma > m_spare) {
        reserve(size + comma);
    }
    char* const place = m_text.data() + text().size();
    *place = ',';
    m_spare -= size + comma;
    return place + comma;
}

inline char* Json::begin_member(std::string_view key, size_t size) {
    char* place = begin_item(key.size() + 3 + size);
    *place++ = '"';
    place += key.copy(place, key.size());
    *place++ = '"';
    *place++ = ':';
    return place;
}

inline char* Json::copy_to(char* place) const {
    // GCC 12's ranges::copy would go byte by byte.
    place += text().copy(place, text().size());
    if (m_closer != '\0') {
        *place++ = m_closer;
    }
    return place;
}

Json& Json::set(std::string_view key, const Json& value) {
    value.copy_to(begin_member(key, value.size()));
    return *this;
}

Json& Json::set_printed(std::string_view key, std::string_view value, bool needs_quotes) {
    char* const place = begin_member(key, value.size() + (needs_quotes ? 2 : 0));
    if (needs_quotes) {
        place[0] = place[value.size() + 1] = '"';
    }
    value.copy(place + (needs_quotes ? 1 : 0), value.size());
    return *this;
}

Json& Json::set_copied(std::string_view key, const Json& value) {
    const Json name(key);
    return set(name.text().substr(1, name.size() - 2), value);
}

Json& Json::add(const Json& value) {
    value.copy_to(begin_item(value.size()));
    return *this;
}

std::string Json::print() const {
    std::string all(size(), '\0');
    copy_to(all.data());
    return all;
}

}  // namespace gpu_report
