#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "reporter/util/subprocess.h"

namespace gpu_report {

// A running command that is talked to. Its destructor cuts it off.
class Channel {
public:
    Channel() = default;
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    virtual ~Channel() = default;

    // Only queues the data.
    void send(std::string_view data) { m_unsent += data; }
    size_t unsent() const { return m_unsent.size(); }

    // Waits at most so long for something to move in either direction. False once its output has ended.
    virtual bool pump(std::chrono::milliseconds wait) = 0;

    // Ends its input, and gives it so long to exit.
    virtual CommandResult finish(std::chrono::milliseconds limit) = 0;

    std::string output;  // what has come, and the caller has not taken away

protected:
    std::string m_unsent;
    CommandResult m_result{CommandResult::Outcome::exited, k_no_status, {}, {}};
};

}  // namespace gpu_report
