#include "reporter/util/terminal.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <span>

#include "reporter/util/process.h"
#include "reporter/util/windows/system.h"

namespace gpu_report {

namespace {

HANDLE screen_handle(Stream stream) {
    return GetStdHandle(stream == Stream::output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

HANDLE keyboard_handle() {
    return GetStdHandle(STD_INPUT_HANDLE);
}

// Nothing if it is no console.
std::optional<DWORD> console_mode(HANDLE handle) {
    DWORD mode = 0;
    return GetConsoleMode(handle, &mode) != FALSE ? std::optional(mode) : std::nullopt;
}

}  // namespace

// A console takes bytes in its own code page, which we must not change for the shell.
bool write_to(Stream stream, std::string_view text) {
    if (!console_mode(screen_handle(stream))) {
        return write_all(stream == Stream::output ? 1 : 2, text) == text.size();
    }
    const std::wstring wide = widen(text);
    DWORD written = 0;
    return succeeded(WriteConsoleW(screen_handle(stream), wide.data(), static_cast<DWORD>(wide.size()),
                                   &written, nullptr));
}

std::optional<TerminalSize> terminal_size(Stream stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen{};
    if (GetConsoleScreenBufferInfo(screen_handle(stream), &screen) == FALSE) {
        return std::nullopt;
    }
    const SMALL_RECT& window = screen.srWindow;
    return TerminalSize{static_cast<size_t>(window.Right - window.Left + 1),
                        static_cast<size_t>(window.Bottom - window.Top + 1)};
}

// While a Keyboard has it, no line can be read.
bool input_is_terminal() {
    return (console_mode(keyboard_handle()).value_or(0) & ENABLE_LINE_INPUT) != 0;
}

bool output_takes_utf8() {
    return true;
}

bool terminal_takes_escapes() {
    HANDLE screen = screen_handle(Stream::output);
    return SetConsoleMode(screen, console_mode(screen).value_or(0) | ENABLE_VIRTUAL_TERMINAL_PROCESSING) !=
           FALSE;
}

std::string read_line(const Message& prompt, bool is_secret) {
    std::string line;
    if (const auto mode = console_mode(keyboard_handle())) {
        SetConsoleMode(keyboard_handle(), is_secret ? *mode & ~DWORD{ENABLE_ECHO_INPUT} : *mode);
        write_to(Stream::errors, prompt.text());
        std::array<wchar_t, 4096> typed{};
        DWORD count = 0;
        ReadConsoleW(keyboard_handle(), typed.data(), typed.size(), &count, nullptr);
        SetConsoleMode(keyboard_handle(), *mode);
        write_to(Stream::errors, is_secret ? "\n" : "");
        line = narrow({typed.data(), count});
    } else {
        std::getline(std::cin, line);
    }
    return line.substr(0, line.find_first_of("\r\n"));
}

struct Keyboard::State {
    std::optional<DWORD> saved = console_mode(keyboard_handle());
    const std::atomic<bool>& is_interrupted = catch_first_interrupt();
};

Keyboard::Keyboard() : m_state(std::make_unique<State>()) {
    terminal_takes_escapes();
    SetConsoleMode(keyboard_handle(),
                   ENABLE_PROCESSED_INPUT | ENABLE_WINDOW_INPUT | ENABLE_VIRTUAL_TERMINAL_INPUT);
}

Keyboard::~Keyboard() {
    if (m_state->saved) {
        SetConsoleMode(keyboard_handle(), *m_state->saved);
    }
}

Keyboard::Input Keyboard::wait(std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    // In short steps, because Ctrl+C does not end a wait.
    const auto step = static_cast<DWORD>(std::clamp<int64_t>(limit.count(), 0, 50));
    do {
        std::array<INPUT_RECORD, 64> events{};
        DWORD count = 0;
        if (!m_state->saved) {
            Sleep(step);
        } else if (WaitForSingleObject(keyboard_handle(), step) == WAIT_OBJECT_0 &&
                   ReadConsoleInputW(keyboard_handle(), events.data(), events.size(), &count) == FALSE) {
            return {Input::stop};
        }
        std::wstring keys;
        bool is_resized = false;
        for (const INPUT_RECORD& event : std::span(events.data(), count)) {
            is_resized = is_resized || event.EventType == WINDOW_BUFFER_SIZE_EVENT;
            if (const auto& key = event.Event.KeyEvent;
                event.EventType == KEY_EVENT && key.bKeyDown != FALSE && key.uChar.UnicodeChar != 0) {
                keys += key.uChar.UnicodeChar;
            }
        }
        if (m_state->is_interrupted || is_resized || !keys.empty()) {
            return {m_state->is_interrupted ? Input::stop
                    : keys.empty()          ? Input::resized
                                            : Input::keys,
                    narrow(keys)};
        }
    } while (std::chrono::steady_clock::now() < deadline);
    return {};
}

}  // namespace gpu_report
