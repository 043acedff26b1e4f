#include "reporter/cli/loop.h"

#include <algorithm>
#include <future>
#include <random>
#include <thread>

#include "reporter/cli/screen.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/process.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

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
            if (event == Screen::Event::open || (event == Screen::Event::back && !m_opened.empty())) {
                m_opened = event == Screen::Event::open ? screen.chosen() : "";
                m_last = {};
                m_problem = {};
                screen.go_to_top();
            }
            if (advance() || event != Screen::Event::none) {
                std::vector<std::string> choices;
                std::ranges::transform(m_last.jobs, std::back_inserter(choices), &JobInAnswer::display_id);
                screen.show(page(),
                            joined({m_opened.empty() ? Message() : "screen_goes_back"_msg, status()}, "  "),
                            choices);
            }
        }
    }

private:
    // Whether there is something new to show.
    bool advance() {
        const Style style = Style::of_standard_output();
        if (!m_next.valid() &&
            (Clock::now() >= m_due || style.width != m_width || m_opened != m_being_made)) {
            m_due = Clock::now() + m_interval;
            m_width = style.width;
            m_next = std::async(std::launch::async, m_make_page, style, m_being_made = m_opened);
        }
        if (!m_next.valid() || m_next.wait_for(0s) != std::future_status::ready) {
            return false;
        }
        if (m_opened != m_being_made) {
            m_next = {};
            return false;
        }
        // However slow the controller is, it gets a rest.
        m_due = std::max(m_due, Clock::now() + m_interval / 2);
        try {
            m_last = m_next.get();
            m_has_answered = m_has_answered || m_last.as_of;
            m_problem = {};
        } catch (const SourceError& error) {
            m_problem = error.message();
        } catch (const InputError& error) {
            if (!m_has_answered) {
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
    bool m_has_answered = false;
    std::string m_opened;
    std::string m_being_made;
    Message m_problem;
};

}  // namespace

void keep_asking(const MakePage& make_page, double seconds, const Invocation& call) {
    if (seconds < 1) {
        throw InputError("loop_too_fast"_msg);
    }
    const std::chrono::duration<double> interval(seconds);
    if (call.style.width > 0 && format_in(call.options) == Format::text) {
        Loop loop(make_page, std::chrono::duration_cast<Clock::duration>(interval), call.settings.zone);
        loop.run();
        // Without waiting for a call to Slurm that may be hanging.
        exit_now(0);
    }
    for (;; std::this_thread::sleep_for(interval)) {
        begin_next_answer();
        try {
            call.print(make_page(call.style, ""));
        } catch (const SourceError& error) {
            write_error(error.message(), call.options.has("json"));
        }
    }
}

void ask_while_worth_waiting(const Answer& answer, Pauses pauses, const std::function<void()>& ask_again) {
    // The pauses vary, so that many waiting users do not all ask at once.
    std::minstd_rand chance(std::random_device{}());
    for (double pause = pauses.first; answer.is_worth_waiting;
         pause = std::min(pause * 1.3, pauses.longest)) {
        std::this_thread::sleep_for(
            std::chrono::duration<double>(pause * std::uniform_real_distribution(0.9, 1.1)(chance)));
        try {
            ask_again();
        } catch (const SourceError& error) {
            log_warning(joined({error.message(), "still_waiting"_msg}, ". "));
        }
    }
}

}  // namespace gpu_report
