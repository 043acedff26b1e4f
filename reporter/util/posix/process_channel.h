#pragma once

#include <sys/types.h>
#include <array>

#include "reporter/util/channel.h"

namespace gpu_report {

class ProcessChannel final : public Channel {
public:
    // Command::input is sent first. Throws SourceError if it does not start.
    explicit ProcessChannel(const Command& command);
    ProcessChannel(const ProcessChannel&) = delete;
    ProcessChannel& operator=(const ProcessChannel&) = delete;
    ~ProcessChannel() override;

    bool pump(std::chrono::milliseconds wait) override;
    CommandResult finish(std::chrono::milliseconds limit) override;

private:
    pid_t m_pid = -1;
    Fd m_input;
    std::array<Fd, 2> m_pipes;
};

}  // namespace gpu_report
