#include <unistd.h>

#include <future>
#include <memory>
#include <thread>

#include "reporter/cli/live.h"
#include "reporter/cli/screen.h"
#include "reporter/support/log.h"
#include "reporter/support/words.h"
#include "reporter/views/map_view.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Frame {
    std::unique_ptr<Look> look;
    Warnings warnings;
    Time time = 0;
};

Frame take_frame(const Invocation& call, const MapOptions& options) {
    LiveOptions live;
    live.jobs = JobQuery::holders;
    Frame frame;
    frame.look = std::make_unique<Look>(call, live, options.needs_telemetry(), frame.warnings);
    frame.time = std::time(nullptr);
    return frame;
}

ExitCode print_once(Invocation& call, const MapOptions& options) {
    Frame frame = take_frame(call, options);
    call.warnings = std::move(frame.warnings);
    const LiveReports& reports = frame.look->reports;
    return call.answer({[&] { return map_text(reports, options, call.style); },
                        [&] { return map_json(reports, options); },
                        [&] { return map_csv(reports, options); }});
}

// Slurm is asked in the background, so that keys work while it is slow. When it fails, the last map stays up.
class Loop {
public:
    Loop(const Invocation& call, const MapOptions& options, Clock::duration interval)
        : m_call(call), m_options(options), m_interval(interval) {}

    void run() {
        Screen screen;
        for (auto event = Screen::Event::redraw; event != Screen::Event::quit;
             event = screen.wait(m_next.valid() ? 20ms : 100ms)) {
            if (advance() || event == Screen::Event::redraw) {
                screen.show(page(), m_frame.look ? (m_problem.empty() ? "" : "STALE, from ") +
                                                       format_local(m_frame.time).substr(11)
                                                 : "asking Slurm");
            }
        }
    }

private:
    // Whether there is something new to show.
    bool advance() {
        if (!m_next.valid() && Clock::now() >= m_due) {
            m_due = Clock::now() + m_interval;
            m_next = std::async(std::launch::async, take_frame, std::cref(m_call), std::cref(m_options));
        }
        if (!m_next.valid() || m_next.wait_for(0s) != std::future_status::ready) {
            return false;
        }
        // However slow the controller is, it gets a rest.
        m_due = std::max(m_due, Clock::now() + m_interval / 2);
        try {
            m_frame = m_next.get();
            m_problem.clear();
        } catch (const SourceError& error) {
            m_problem = error.what();
        } catch (const InputError& error) {
            if (!m_frame.look) {
                throw;
            }
            m_problem = error.what();
        }
        return true;
    }

    std::string page() const {
        const Style style = Style::of_standard_output();
        std::string text;
        for (const std::string& warning : m_problem.empty() ? m_frame.warnings : Warnings{m_problem}) {
            const std::string lines = wrap(printable(warning), style.page_width(), "  ");
            for (const auto line : split(trim(lines), "\n")) {
                text += style.paint(line, m_problem.empty() ? ink::k_yellow : ink::k_red) + "\n";
            }
        }
        return text + (m_frame.look ? map_text(m_frame.look->reports, m_options, style) : "");
    }

    const Invocation& m_call;
    const MapOptions& m_options;
    Clock::duration m_interval;
    Clock::time_point m_due;
    std::future<Frame> m_next;
    Frame m_frame;
    std::string m_problem;
};

}  // namespace

ExitCode run_map(Invocation& call) {
    const Arguments& arguments = call.arguments;
    const MapOptions options{arguments.index || arguments.full, arguments.gpu_memory || arguments.full,
                             arguments.gpu_util || arguments.full, shows_only_mine(call)};
    if (!arguments.loop) {
        return print_once(call, options);
    }
    if (*arguments.loop < 1) {
        throw InputError("--loop needs 1 second or more, to spare the controller");
    }
    const auto interval =
        std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*arguments.loop));
    if (call.style.width > 0 && arguments.format == Format::text) {
        Loop loop(call, options, interval);
        loop.run();
        // Without waiting for a call to Slurm that may be hanging.
        _exit(0);
    }
    // In a pipe, one answer follows another.
    for (;; std::this_thread::sleep_for(interval)) {
        try {
            print_once(call, options);
        } catch (const SourceError& error) {
            log_error(error.what());
        }
    }
}

}  // namespace gpu_report
