#pragma once

#include <future>
#include <utility>

namespace gpu_report {

// Does one piece of work while the caller prepares the next. Declare it after what the work uses, since it
// waits for the work when it ends.
class BackgroundWork {
public:
    // After the last piece. If no thread can be had, it is done by wait().
    template <typename Work>
    void start(Work work) {
        wait();
        m_running = std::async(std::launch::async | std::launch::deferred, std::move(work));
    }

    // Throws what the work threw.
    void wait() {
        if (m_running.valid()) {
            m_running.get();
        }
    }

private:
    std::future<void> m_running;
};

}  // namespace gpu_report
