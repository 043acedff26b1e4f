#include "reporter/util/windows/ssh_channel.h"

#include <algorithm>
#include <utility>

#include "reporter/util/ssh_connection.h"

namespace gpu_report {

SshChannel::SshChannel(std::shared_ptr<SshSession> session, std::string remote, const std::string& input)
    : m_session(std::move(session)), m_remote(std::move(remote)) {
    m_result.status = k_ssh_failed;
    send(input);
    if (m_session) {
        const std::lock_guard lock(m_session->mutex);
        m_channel = ssh_channel_new(m_session->get());
    }
    m_stage = m_channel == nullptr ? Stage::over : Stage::opening;
}

SshChannel::~SshChannel() {
    if (m_channel != nullptr) {
        const std::lock_guard lock(m_session->mutex);
        ssh_channel_free(m_channel);
    }
}

bool SshChannel::transfer() {
    bool has_moved = false;
    if (const auto size =
            static_cast<uint32_t>(std::min<size_t>(m_unsent.size(), ssh_channel_window_size(m_channel)));
        size > 0) {
        const int sent = ssh_channel_write(m_channel, m_unsent.data(), size);
        m_unsent.erase(0, sent < 0 ? m_unsent.size() : static_cast<size_t>(sent));
        has_moved = sent > 0;
    }
    if (std::exchange(m_must_end_input, false)) {
        ssh_channel_send_eof(m_channel);
    }
    bool has_failed = false;
    for (const int is_errors : {0, 1}) {
        const int waiting = ssh_channel_poll(m_channel, is_errors);
        has_failed = has_failed || waiting == SSH_ERROR;
        if (waiting > 0) {
            std::string piece(static_cast<size_t>(waiting), '\0');
            piece.resize(static_cast<size_t>(
                std::max(ssh_channel_read_nonblocking(m_channel, piece.data(), static_cast<uint32_t>(waiting),
                                                      is_errors),
                         0)));
            is_errors == 0 ? output += piece
                           : m_result.errors += piece.substr(0, k_max_errors - m_result.errors.size());
            has_moved = has_moved || !piece.empty();
        }
    }
    if (has_moved) {
        return true;
    }
    const bool is_at_end = ssh_channel_is_eof(m_channel) != 0;
    const int status = is_at_end ? ssh_channel_get_exit_status(m_channel) : -1;
    if (status >= 0 || has_failed || ssh_is_connected(m_session->get()) == 0 ||
        (is_at_end && ssh_channel_is_closed(m_channel) != 0)) {
        m_result.status = status >= 0 ? status : k_ssh_failed;
        m_stage = Stage::over;
    }
    return m_stage == Stage::over;
}

bool SshChannel::step() {
    const std::lock_guard lock(m_session->mutex);
    // Only sending finds out that a connection is dead, and keeps a router from forgetting it.
    if (const auto now = std::chrono::steady_clock::now(); now > m_next_keepalive) {
        m_next_keepalive = now + std::chrono::seconds(5);
        ssh_send_ignore(m_session->get(), "");
    }
    if (m_stage == Stage::running) {
        return transfer();
    }
    const bool is_opening = m_stage == Stage::opening;
    const int result = is_opening ? ssh_channel_open_session(m_channel)
                                  : ssh_channel_request_exec(m_channel, m_remote.c_str());
    if (result == SSH_OK) {
        m_stage = is_opening ? Stage::starting : Stage::running;
    } else if (result != SSH_AGAIN || ssh_is_connected(m_session->get()) == 0) {
        m_result.errors = ssh_get_error(m_session->get());
        m_stage = Stage::over;
    }
    return result != SSH_AGAIN;
}

bool SshChannel::pump(std::chrono::milliseconds wait) {
    const auto deadline = std::chrono::steady_clock::now() + wait;
    while (m_stage != Stage::over && !step() && std::chrono::steady_clock::now() < deadline) {
        WSAPOLLFD watch{};
        {
            const std::lock_guard lock(m_session->mutex);
            const bool has_unsent = (ssh_get_poll_flags(m_session->get()) & SSH_WRITE_PENDING) != 0;
            watch = {ssh_get_fd(m_session->get()), static_cast<SHORT>(has_unsent ? POLLIN | POLLOUT : POLLIN),
                     0};
        }
        // Briefly, because another thread may take our data from the socket.
        WSAPoll(&watch, 1, 10);
    }
    return m_stage != Stage::over;
}

CommandResult SshChannel::finish(std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    m_unsent.clear();
    m_must_end_input = true;
    while (pump(std::chrono::milliseconds(20))) {
        if (std::chrono::steady_clock::now() > deadline || output.size() > k_max_command_output) {
            return {CommandResult::Outcome::timed_out, k_no_status, {}, m_result.errors};
        }
    }
    return m_result;
}

}  // namespace gpu_report
