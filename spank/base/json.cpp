#include "spank/base/json.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <new>
#include <utility>

#include "spank/base/short_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Digits = std::array<char, 48>;

constexpr size_t k_usual_size = 400;  // of an object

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

Json::Json(const JsonTree& tree) : m_text(printed(tree.get())), m_size(m_text.size()) {}

Json::Json(char opener, char closer) : m_text(1, opener), m_size(1), m_closer(closer) {}

Json Json::object() {
    return {'{', '}'};
}

Json Json::array() {
    return {'[', ']'};
}

[[gnu::noinline]] void Json::reserve(size_t size) {
    if (m_size + size > m_text.size()) {
        m_text.resize(m_size + std::max({size, m_size, m_closer == '\0' ? 0 : k_usual_size}));
    }
}

[[gnu::always_inline]] inline char* Json::extend(size_t size) {
    if (m_size + size > m_text.size()) {
        reserve(size);
    }
    return m_text.data() + std::exchange(m_size, m_size + size);
}

void Json::append(std::string_view piece) {
    copy_short(piece, extend(piece.size()));
}

char* Json::begin_item(size_t size) {
    // No value ends in an opening bracket.
    if (const char last = m_text[m_size - 1]; last == '{' || last == '[') [[unlikely]] {
        return extend(size);
    }
    char* const place = extend(1 + size);
    *place = ',';
    return place + 1;
}

[[gnu::flatten]] char* Json::begin_member(std::string_view key, size_t size) {
    char* place = begin_item(key.size() + 3 + size);
    *place = '"';
    place = copy_short(key, place + 1);
    place[0] = '"';
    place[1] = ':';
    return place + 2;
}

[[gnu::flatten]] Json& Json::set_printed(std::string_view key, std::string_view value, bool needs_quotes) {
    char* const place = begin_member(key, value.size() + (needs_quotes ? 2 : 0));
    if (needs_quotes) {
        place[0] = place[value.size() + 1] = '"';
    }
    copy_short(value, place + (needs_quotes ? 1 : 0));
    return *this;
}

void Json::put(int64_t value) {
    Digits digits{};
    append({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
}

// cJSON prints a number through sprintf and reads it back; this is exact and many times faster.
void Json::put(double value) {
    // Most are whole, and those are many times quicker to print.
    if (std::abs(value) < 1e15 && value == static_cast<double>(static_cast<int64_t>(value))) {
        put(static_cast<int64_t>(value));
    } else if (std::isfinite(value)) {
        Digits digits{};
        append({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
    } else {
        put(nullptr);
    }
}

void Json::put(std::string_view value) {
    static constexpr CharacterSet k_plain = CharacterSet::printable_ascii_but("\"\\");
    if (k_plain.has_all_of(value)) {
        char* const place = extend(value.size() + 2);
        *place = '"';
        *copy_short(value, place + 1) = '"';
    } else {
        append(printed(JsonTree(cJSON_CreateString(to_valid_utf8(value).c_str())).get()));
    }
}

void Json::put(const Json& value) {
    reserve(value.m_size + 1);
    append(value.text());
    append({&value.m_closer, value.m_closer == '\0' ? 0U : 1U});
}

Json& Json::add_items_of(const Json& list) {
    if (!list.inside().empty()) {
        copy_short(list.inside(), begin_item(list.inside().size()));
    }
    return *this;
}

Json& Json::set_copied(std::string_view key, const Json& value) {
    add(key).append(":");
    put(value);
    return *this;
}

std::string Json::print() const& {
    std::string all;
    all.reserve(m_size + 2);
    print_to(all);
    return all;
}

std::string Json::print() && {
    m_text.resize(m_size);
    return std::move(m_closer == '\0' ? m_text : m_text += m_closer);
}

void Json::print_to(std::string& text) const {
    text.append(m_text, 0, m_size).append(m_closer == '\0' ? 0 : 1, m_closer);
}

}  // namespace gpu_report
