// The one process that calls the GPUs' drivers, so that a call that hangs holds up nothing else.
#pragma once

#include <memory>

#include "reporter/gpu/vendor.h"
#include "spank/child.h"

namespace gpu_report {

// One GPU at one moment.
struct DriverReading {
    int index = 0;
    double clock = 0;  // steady, in seconds
    Reading reading = {};
    std::optional<double> energy_joules = {};
    // Of a shared GPU, if the driver tells who used it. Job 0 stands for processes of no known job.
    std::optional<std::map<JobId, Reading>> by_job = {};
    bool shows_all_work = false;  // as in GpuSample
    Message problem = {};
    Message why_no_utilisation = {};
    std::string uuid = {};
};

class DriverProcess {
public:
    // It reads the GPUs at once, and again after each pause. `lock` stays taken for as long as the process
    // exists.
    DriverProcess(std::vector<WantedGpu> gpus, std::chrono::seconds pause, Fd lock);

    // Each round has a reading of each GPU.
    std::vector<std::vector<DriverReading>> take_rounds();
    bool has_ended() const { return m_has_ended; }
    bool hangs() const;
    // How long it is overdue, and the GPU that it is busy with, unless it has not yet read any.
    std::chrono::seconds silence() const;
    const WantedGpu* gpu_being_read() const { return m_has_answered ? &m_gpus.at(m_round.size()) : nullptr; }

private:
    using Clock = std::chrono::steady_clock;

    std::vector<WantedGpu> m_gpus;
    std::chrono::seconds m_pause;
    spank::Child m_child;
    std::vector<DriverReading> m_round;
    Clock::time_point m_due = Clock::now();
    bool m_has_answered = false;
    bool m_has_started = false;  // it has read each GPU once
    bool m_has_ended = false;
};

}  // namespace gpu_report
