// Text for people: safe on a terminal, and measured in its columns.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/message.h"
#include "spank/base/text.h"

namespace gpu_report {

// Spells out control and direction characters, such as \n and \x1b, and mends invalid UTF-8.
std::string printable(std::string_view text);

// These three take printable text.
size_t display_width(std::string_view text);
std::string shorten(std::string_view text, size_t width);

// Breaks at spaces, and between wide characters. Each line ends in a line break, and those after the first
// begin with `indent`.
std::string wrap(std::string_view text, size_t width, std::string_view indent);

// In single quotes, and cut if it is long.
std::string quote(std::string_view text);

// As one word for a POSIX shell.
std::string shell_word(std::string_view text);

// "a, b, c and 4 more"
Message listed(const std::vector<Message>& items, size_t most = 8);
Message listed(const std::vector<std::string>& items, size_t most = 8);
template <typename Item>
Message listed(const std::set<Item>& items, size_t most = 8) {
    return listed(std::vector(items.begin(), items.end()), most);
}

// "a or b or c"
Message either_of(const std::vector<Message>& choices);

// Adds "Did you mean 'x'?" if one of the choices is close to the word.
Message with_suggestion(const Message& message, std::string_view word,
                        const std::vector<std::string>& choices);

}  // namespace gpu_report
