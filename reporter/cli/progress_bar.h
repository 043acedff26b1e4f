#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "reporter/render/style.h"
#include "reporter/util/display_text.h"
#include "reporter/util/terminal.h"
#include "spank/base/file.h"

namespace gpu_report {

// Drawn on standard error if that is a terminal, and wiped at the end.
class ProgressBar {
public:
    explicit ProgressBar(const Style& style) : m_style(style) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { wipe(); }

    void wipe() const { draw(""); }
    void show(const Message& label) const { draw(label.text()); }
    void show(const Message& label, double done) const {
        const std::string bar = m_style.bar(done, k_width);
        draw(fmt::format("{} [{}{}] {:3}%", label.text(), bar, std::string(k_width - display_width(bar), ' '),
                         std::lround(done * 100)));
    }

private:
    void draw(const std::string& line) const {
        if (m_is_shown && line != m_line) {
            write_to(Stream::errors, "\r" + (m_line = line) + "\x1b[K");
        }
    }

    static constexpr size_t k_width = 40;

    const Style& m_style;
    bool m_is_shown = terminal_size(Stream::errors).has_value();
    mutable std::string m_line;
};

}  // namespace gpu_report
