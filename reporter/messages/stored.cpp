// Messages as JSON, with their ids.
#include <cjson/cJSON.h>

#include <algorithm>

#include "reporter/messages/message_parts.h"

namespace gpu_report {
namespace {

std::string key_of_ids(const char* key) {
    return std::string(key) + "_message";
}

bool is_verbatim(const Message& message) {
    return MessageParts::id_of(message) == k_verbatim;
}

// It is from a file or a peer. A part that is unknown, too deep, or longer than the whole should be, is left
// out. NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
Message message_of_tree(const cJSON* tree, size_t longest, int depth = 16) {
    const std::string_view id = text_in(tree, "code");
    if (depth == 0 || (id != k_clauses && !is_in_catalogue(id))) {
        return verbatim(cJSON_IsString(tree) != 0 ? tree->valuestring : "");
    }
    std::vector<Message> arguments;
    for (const cJSON* argument : items_in(tree, "arguments")) {
        arguments.push_back(message_of_tree(argument, longest, depth - 1));
    }
    const Message message = MessageParts::make(id, std::move(arguments));
    return message.english().size() <= longest ? message : Message();
}

Message message_with(std::string_view english, const cJSON* tree) {
    const Message message = message_of_tree(tree, english.size());
    return message.english() == english ? message : verbatim(english);
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the message
Json tree_of(const Message& message) {
    if (is_verbatim(message)) {
        return message.english();
    }
    Json arguments = Json::array();
    for (const Message& argument : MessageParts::arguments_of(message)) {
        arguments.add(tree_of(argument));
    }
    return std::move(Json::object().set("code", MessageParts::id_of(message)).set("arguments", arguments));
}

void store_message(Json& object, const char* key, const Message& message) {
    object.set(key, message.english());
    if (!is_verbatim(message)) {
        object.set_copied(key_of_ids(key), tree_of(message));
    }
}

void store_messages(Json& object, const char* key, const std::vector<Message>& messages) {
    Json texts = Json::array();
    Json trees = Json::array();
    for (const Message& message : messages) {
        texts.add(message.english());
        trees.add(tree_of(message));
    }
    object.set(key, texts);
    if (!std::ranges::all_of(messages, is_verbatim)) {
        object.set_copied(key_of_ids(key), trees);
    }
}

Message stored_message(const cJSON* object, const char* key) {
    return message_with(text_in(object, key),
                        cJSON_GetObjectItemCaseSensitive(object, key_of_ids(key).c_str()));
}

std::vector<Message> stored_messages(const cJSON* object, const char* key) {
    const std::vector<const cJSON*> trees = items_in(object, key_of_ids(key).c_str());
    std::vector<Message> messages;
    for (const std::string& english : texts_in(object, key)) {
        messages.push_back(
            message_with(english, messages.size() < trees.size() ? trees[messages.size()] : nullptr));
    }
    return messages;
}

Message coded_message(const cJSON* object, const char* key) {
    constexpr size_t k_longest = 1 << 16;
    return MessageParts::make_verbatim(std::string(text_in(object, key)), message_of_tree(object, k_longest));
}

}  // namespace gpu_report
