#pragma once

#include <chrono>
#include <string>

#include "reporter/util/terminal.h"

namespace gpu_report {

// The terminal, taken over for a page that is redrawn and can be scrolled. Its destructor gives it back.
// Make it before any thread, because it blocks the signals that it handles.
class Screen {
public:
    Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    // Overwrites the screen in place, which does not flicker. `status` goes on the last line.
    void show(const std::string& page, const Message& status);

    enum class Event { none, redraw, quit };
    Event wait(std::chrono::milliseconds limit);

private:
    Event take_keys(std::string_view keys);

    Keyboard m_keyboard;
    ptrdiff_t m_top = 0;
    bool m_keeps_end = false;  // in view, when the page grows
    ptrdiff_t m_rows = 1;
};

}  // namespace gpu_report
