// A sentence, or a part of one, as an id with arguments: "there_no_qos"_msg(name). Its words are in en.po and
// the other catalogues, and are chosen last, for whoever reads it.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/wording.h"
#include "spank/base/json.h"

namespace gpu_report {

class Message;

struct MessageId {
    // Each argument is a message, a whole number, or text that no language changes.
    template <typename... Arguments>
    Message operator()(const Arguments&... arguments) const;

    bool operator==(const MessageId&) const = default;

    std::string_view name = {};  // empty for the message that says nothing
};

constexpr MessageId operator""_msg(const char* name, size_t size) {
    return {{name, size}};
}

// Cheap to copy. Two are equal, and are ordered, as their English is.
class Message {
public:
    // NOLINTBEGIN(google-explicit-constructor): an id, an argument and a JSON value each stand where a
    // message does
    struct Argument {
        Argument(const Message& given) : message(&given) {}
        Argument(MessageId given) : id(given) {}
        Argument(std::string_view given) : text(given) {}
        Argument(const std::string& given) : text(given) {}
        Argument(const char* given) : text(given) {}
        template <std::integral Integer>
        requires(!std::same_as<Integer, bool> && !std::same_as<Integer, char>) Argument(Integer given)
            : number(static_cast<int64_t>(given)), is_number(true) {}

        const Message* message = nullptr;
        MessageId id = {};
        std::string_view text = {};
        int64_t number = 0;
        bool is_number = false;
    };

    Message() = default;
    Message(MessageId id);
    // As its text().
    operator Json() const { return text(); }
    // NOLINTEND(google-explicit-constructor)
    Message(MessageId id, std::initializer_list<Argument> arguments);

    bool empty() const { return m_node == nullptr; }
    // For the reader whom this thread serves.
    std::string text() const { return text(current_wording()); }
    std::string text(const Wording& wording) const;
    // For files and other programs, whatever the language.
    const std::string& english() const;

    // The id; of several clauses, that of the first which has one. It is "text" if none has.
    std::string_view code() const;
    // Whether it, or any part of it, has the id.
    bool has(MessageId id) const;
    // An object with the code() and its `arguments`, each of which is text or such an object.
    Json coded() const;

    bool operator==(const Message& other) const { return english() == other.english(); }
    std::strong_ordering operator<=>(const Message& other) const { return english() <=> other.english(); }

private:
    struct Node;
    friend struct MessageParts;

    std::shared_ptr<const Node> m_node;
};

template <typename... Arguments>
Message MessageId::operator()(const Arguments&... arguments) const {
    return {*this, {Message::Argument(arguments)...}};
}

// What no language changes: a name, a figure, or the words of Slurm, ssh or an admin. Never a sentence of
// ours.
Message verbatim(std::string_view text);
std::vector<Message> verbatim(const std::vector<std::string>& texts);

// Empty parts are left out. The joint is punctuation, which a catalogue may replace.
Message joined(std::vector<Message> parts, std::string_view joint);

// "gpu07: it is down"
Message about(std::string_view subject, const Message& message);

// With a full stop after it; with a capital at its start. Both leave an empty one empty.
Message sentence(const Message& message);
Message capitalised(const Message& message);

// For an id that a script has printed. Empty unless the English catalogue has it.
Message message_named(std::string_view id, const std::vector<std::string>& arguments = {});

std::vector<std::string> texts_of(const std::vector<Message>& messages);
// Their codes, as a JSON list.
Json codes_of(const std::vector<Message>& messages);

// For a file, or for another gpu-report. The member `key` gets the English, and `key`_message the ids.
void store_message(Json& object, const char* key, const Message& message);
void store_messages(Json& object, const char* key, const std::vector<Message>& messages);
// Where the ids are absent, or no longer give that English, it is the English, verbatim.
Message stored_message(const cJSON* object, const char* key);
std::vector<Message> stored_messages(const cJSON* object, const char* key);
// The text in `key`, as another gpu-report has worded it, with the members of coded() that stand beside it.
Message coded_message(const cJSON* object, const char* key);

}  // namespace gpu_report
