// The standard streams, and the terminal that they may be.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "reporter/messages/message.h"

namespace gpu_report {

enum class Stream { output, errors };

// False, with errno set, if not all of it was written.
bool write_to(Stream stream, std::string_view text);

struct TerminalSize {
    size_t columns = 0;  // 0 where the terminal does not say
    size_t rows = 0;
};

// Nothing if the stream is no terminal.
std::optional<TerminalSize> terminal_size(Stream stream);

bool input_is_terminal();

bool output_takes_utf8();

// Whether escape sequences for colours and the cursor work there.
bool terminal_takes_escapes();

// From standard input. The prompt is shown only on a terminal.
std::string read_line(const Message& prompt, bool is_secret);

// While this lives, keys come one by one and are not echoed. Make it before any thread, because it blocks the
// signals that it reports.
class Keyboard {
public:
    struct Input {
        enum Kind { nothing, keys, resized, stop } kind = nothing;
        std::string text = {};
    };

    Keyboard();
    Keyboard(const Keyboard&) = delete;
    Keyboard& operator=(const Keyboard&) = delete;
    ~Keyboard();

    Input wait(std::chrono::milliseconds limit);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace gpu_report
