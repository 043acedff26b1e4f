#include "spank/base/json.h"

#include <cjson/cJSON.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <new>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

// cJSON prints a number through sprintf and reads it back; this is exact and many times faster.
template <typename Number>
cJSON* number_node(Number value) {
    std::array<char, 32> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size() - 1, value);
    return cJSON_CreateRaw(digits.data());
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

Json::Json(cJSON* node) : m_node(node) {
    if (node == nullptr) {
        throw std::bad_alloc();
    }
}

Json::Json(std::nullptr_t) : Json(cJSON_CreateNull()) {}
Json::Json(bool value) : Json(cJSON_CreateBool(value ? 1 : 0)) {}
Json::Json(double value) : Json(std::isfinite(value) ? number_node(value) : cJSON_CreateNull()) {}
Json::Json(std::string_view value) : Json(cJSON_CreateString(to_valid_utf8(value).c_str())) {}

Json Json::integer(int64_t value) {
    return Json(number_node(value));
}

Json Json::object() {
    return Json(cJSON_CreateObject());
}

Json Json::array() {
    return Json(cJSON_CreateArray());
}

Json Json::text_or_null(std::string_view text) {
    return text.empty() ? Json(nullptr) : Json(text);
}

Json& Json::set(const char* key, Json value) {
    cJSON_AddItemToObjectCS(m_node.get(), key, value.m_node.release());
    return *this;
}

Json& Json::set_copied(std::string_view key, Json value) {
    cJSON_AddItemToObject(m_node.get(), to_valid_utf8(key).c_str(), value.m_node.release());
    return *this;
}

Json& Json::add(Json value) {
    cJSON_AddItemToArray(m_node.get(), value.m_node.release());
    return *this;
}

Json Json::packed() const {
    return Json(cJSON_CreateRaw(print().c_str()));
}

std::string Json::print() const {
    return printed(m_node.get());
}

void Json::print_children(const std::function<void(const char* key, std::string_view value)>& use) const {
    for (const cJSON* child = m_node->child; child != nullptr; child = child->next) {
        use(child->string, printed(child));
    }
}

}  // namespace gpu_report
