#include "reporter/cli/loop.h"

#include <algorithm>
#include <future>

#include "reporter/cli/screen.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/process.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using MakePage = std::function<Answer(const Style&)>;

// Pages are made in the background, so that keys work while Slurm is slow. When that fails, the last stays
// up.
class Loop {
public:
    Loop(const MakePage& make_page, Clock::duration interval, const TimeZone& zone)
        : m_make_page(make_page), m_interval(interval), m_zone(zone) {}

    void run() {
        Screen screen;
        for (auto event = Screen::Event::redraw; event != Screen::Event::quit;
             event = screen.wait(m_next.valid() ? 20ms : 100ms)) {
            if (advance() || event == Screen::Event::redraw) {
                screen.show(page(), status());
            }
        }
    }

private:
    // Whether there is something new to show.
    bool advance() {
        const Style style = Style::of_standard_output();
        if (!m_next.valid() && (Clock::now() >= m_due || style.width != m_width)) {
            m_due = Clock::now() + m_interval;
            m_width = style.width;
            m_next = std::async(std::launch::async, m_make_page, style);
        }
        if (!m_next.valid() || m_next.wait_for(0s) != std::future_status::ready) {
            return false;
        }
        // However slow the controller is, it gets a rest.
        m_due = std::max(m_due, Clock::now() + m_interval / 2);
        try {
            m_last = m_next.get();
            m_problem = {};
        } catch (const SourceError& error) {
            m_problem = error.message();
        } catch (const InputError& error) {
            if (!m_last.as_of) {
                throw;
            }
            m_problem = error.message();
        }
        return true;
    }

    Message status() const {
        if (!m_last.as_of) {
            return "loop_asking"_msg;
        }
        const std::string time = format_local(*m_last.as_of, m_zone).substr(11);
        return m_problem.empty() ? verbatim(time) : "loop_stale"_msg(time);
    }

    std::string page() const {
        const Style style = Style::of_standard_output();
        std::string text;
        for (const Message& warning : m_problem.empty() ? m_last.warnings : Warnings{m_problem}) {
            const std::string lines = wrap(printable(warning.text()), style.page_width(), "  ");
            for (const auto line : split(trim(lines), "\n")) {
                text += style.paint(line, m_problem.empty() ? ink::k_yellow : ink::k_red) + "\n";
            }
        }
        return text + m_last.text;
    }

    const MakePage& m_make_page;
    Clock::duration m_interval;
    const TimeZone& m_zone;
    Clock::time_point m_due;
    size_t m_width = 0;
    std::future<Answer> m_next;
    Answer m_last;
    Message m_problem;
};

}  // namespace

void run_loop(const MakePage& make_page, std::chrono::duration<double> interval, const TimeZone& zone) {
    Loop loop(make_page, std::chrono::duration_cast<Clock::duration>(interval), zone);
    loop.run();
    // Without waiting for a call to Slurm that may be hanging.
    exit_now(0);
}

}  // namespace gpu_report
