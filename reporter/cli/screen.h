#pragma once

#include <chrono>
#include <string>
#include <vector>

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
    // Each of the choices begins a line, and the arrows then move among those.
    void show(const std::string& page, const Message& status, const std::vector<std::string>& choices = {});
    const std::string& chosen() const { return m_chosen; }
    void go_to_top() {
        m_top = 0;
        m_keeps_end = false;
    }

    enum class Event { none, redraw, open, back, quit };
    Event wait(std::chrono::milliseconds limit);

private:
    Event take_keys(std::string_view keys);

    Keyboard m_keyboard;
    std::vector<std::string> m_choices;
    std::string m_chosen;
    ptrdiff_t m_top = 0;
    bool m_keeps_end = false;  // in view, when the page grows
    ptrdiff_t m_rows = 1;
};

}  // namespace gpu_report
