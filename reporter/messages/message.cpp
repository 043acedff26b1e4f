#include "reporter/messages/message.h"

#include <algorithm>

#include "reporter/messages/catalogue.h"
#include "reporter/messages/message_parts.h"

namespace gpu_report {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the message
// The part that says what the message is about.
const Message& leading_part(const Message& message) {
    const std::string_view id = MessageParts::id_of(message);
    if ((id == k_verbatim && !message.empty()) || id == k_clauses || id == "sentence" ||
        id == "capitalised") {
        for (const Message& part : MessageParts::arguments_of(message)) {
            if (const Message& found = leading_part(part); MessageParts::id_of(found) != k_verbatim) {
                return found;
            }
        }
        static const Message none;
        return none;
    }
    return message;
}
// NOLINTEND(misc-no-recursion)

Message message_from(const Message::Argument& argument) {
    return argument.message != nullptr ? *argument.message
           : argument.is_number        ? MessageParts::make_verbatim(std::to_string(argument.number))
           : argument.id.name.empty()  ? verbatim(argument.text)
                                       : MessageParts::make(argument.id.name, {});
}

}  // namespace

Message MessageParts::make(std::string_view id, std::vector<Message> arguments) {
    static const Wording plain_english;
    std::string english = words_for(id, arguments, plain_english);
    Message message;
    message.m_node = std::make_shared<const Message::Node>(
        Message::Node{std::string(id), std::move(arguments), std::move(english)});
    return message;
}

Message MessageParts::make_verbatim(std::string text, const Message& meaning) {
    Message message;
    if (!text.empty()) {
        message.m_node = std::make_shared<const Message::Node>(Message::Node{
            std::string(k_verbatim), std::vector(meaning.empty() ? 0 : 1, meaning), std::move(text)});
    }
    return message;
}

Message::Message(MessageId id) : Message(id.name.empty() ? Message() : MessageParts::make(id.name, {})) {}

Message::Message(MessageId id, std::initializer_list<Argument> arguments) {
    std::vector<Message> given(arguments.size());
    std::ranges::transform(arguments, given.begin(), message_from);
    *this = MessageParts::make(id.name, std::move(given));
}

// NOLINTBEGIN(misc-no-recursion): as deep as the message
std::string Message::text(const Wording& wording) const {
    return wording.is_plain_english() || MessageParts::id_of(*this) == k_verbatim
               ? english()
               : words_for(m_node->id, m_node->arguments, wording);
}

bool Message::has(MessageId id) const {
    return !empty() &&
           (m_node->id == id.name ||
            std::ranges::any_of(m_node->arguments, [&](const Message& part) { return part.has(id); }));
}
// NOLINTEND(misc-no-recursion)

const std::string& Message::english() const {
    static const std::string none;
    return empty() ? none : m_node->english;
}

std::string_view Message::code() const {
    return MessageParts::id_of(leading_part(*this));
}

Json Message::coded() const {
    const Message& part = leading_part(*this);
    return MessageParts::id_of(part) == k_verbatim
               ? std::move(Json::object().set("code", k_verbatim).set("arguments", std::vector{english()}))
               : tree_of(part);
}

Message verbatim(std::string_view text) {
    return MessageParts::make_verbatim(std::string(text));
}

std::vector<Message> verbatim(const std::vector<std::string>& texts) {
    std::vector<Message> messages(texts.size());
    std::ranges::transform(texts, messages.begin(), [](const std::string& text) { return verbatim(text); });
    return messages;
}

Message joined(std::vector<Message> parts, std::string_view joint) {
    std::erase_if(parts, [](const Message& part) { return part.empty(); });
    if (parts.size() <= 1) {
        return parts.empty() ? Message() : parts.front();
    }
    std::vector<Message> with_joints(2 * parts.size() - 1, verbatim(joint));
    for (size_t i = 0; i < parts.size(); ++i) {
        with_joints[2 * i] = std::move(parts[i]);
    }
    return MessageParts::make(k_clauses, std::move(with_joints));
}

Message about(std::string_view subject, const Message& message) {
    return joined({verbatim(subject), message}, ": ");
}

Message sentence(const Message& message) {
    return message.empty() ? message : "sentence"_msg(message);
}

Message capitalised(const Message& message) {
    return message.empty() ? message : "capitalised"_msg(message);
}

bool is_in_catalogue(std::string_view id) {
    // With other characters it could name an entry of a context.
    return id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos &&
           catalogue_of("en")->find(id);
}

Message message_named(std::string_view id, const std::vector<std::string>& arguments) {
    return is_in_catalogue(id) ? MessageParts::make(id, verbatim(arguments)) : Message();
}

std::vector<std::string> texts_of(const std::vector<Message>& messages) {
    std::vector<std::string> texts(messages.size());
    std::ranges::transform(messages, texts.begin(), [](const Message& message) { return message.text(); });
    return texts;
}

Json codes_of(const std::vector<Message>& messages) {
    Json codes = Json::array();
    for (const Message& message : messages) {
        codes.add(message.code());
    }
    return codes;
}

}  // namespace gpu_report
