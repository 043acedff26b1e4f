#include "reporter/util/stop_signals.h"

#include <csignal>

namespace gpu_report {

namespace {

sigset_t stop_signal_set() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

}  // namespace

StopSignals::StopSignals() {
    const sigset_t signals = stop_signal_set();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only an object has held them back
bool StopSignals::come_within(std::chrono::milliseconds wait) const {
    const sigset_t signals = stop_signal_set();
    const timespec limit{wait.count() / 1000, wait.count() % 1000 * 1'000'000};
    return sigtimedwait(&signals, nullptr, &limit) >= 0;
}

}  // namespace gpu_report
