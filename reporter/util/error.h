#pragma once

#include <stdexcept>
#include <utility>
#include <vector>

#include "reporter/messages/message.h"

namespace gpu_report {

enum class ExitCode { answered = 0, no = 1, bad_input = 2, source_failed = 3 };

// One that a person will read.
class Error : public std::runtime_error {
public:
    explicit Error(const Message& message) : std::runtime_error(message.english()), m_message(message) {}

    const Message& message() const { return m_message; }

private:
    Message m_message;
};

// A bad flag, config, name or input file. The message names the cause and the fix.
class InputError : public Error {
public:
    using Error::Error;
};

// Something needed could not be read or written.
class SourceError : public Error {
public:
    using Error::Error;
};

// The one who asks may not see that.
class AccessError : public SourceError {
public:
    using SourceError::SourceError;
};

// The words of the system, and of code that the plugin shares, stay as they are.
inline Message message_of(const std::exception& error) {
    const auto* const ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr ? ours->message() : verbatim(error.what());
}

// As programs get it, from the API or under --json.
inline Json error_json(const Message& message) {
    return std::move(message.coded().set("error", message));
}

// Reasons why an answer may be less than the whole truth.
using Warnings = std::vector<Message>;

}  // namespace gpu_report
