#pragma once

#include <memory>
#include <string>

#include "reporter/util/channel.h"
#include "reporter/util/windows/ssh_session.h"

namespace gpu_report {

// A command on a session that other threads use too.
class SshChannel final : public Channel {
public:
    // With no session, it ends at once as one that never reached the server.
    SshChannel(std::shared_ptr<SshSession> session, std::string remote, const std::string& input);
    SshChannel(const SshChannel&) = delete;
    SshChannel& operator=(const SshChannel&) = delete;
    ~SshChannel() override;

    bool pump(std::chrono::milliseconds wait) override;
    CommandResult finish(std::chrono::milliseconds limit) override;

private:
    enum class Stage { opening, starting, running, over };

    // Whether anything has moved.
    bool step();
    bool transfer();

    std::shared_ptr<SshSession> m_session;
    std::string m_remote;
    ssh_channel m_channel = nullptr;
    Stage m_stage = Stage::opening;
    bool m_must_end_input = false;
    std::chrono::steady_clock::time_point m_next_keepalive;
};

}  // namespace gpu_report
