#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "reporter/gpu/vendor.h"
#include "reporter/model/endpoints.h"
#include "reporter/util/error.h"
#include "reporter/util/ssh_connection.h"

namespace gpu_report {

// Shared by the sources of one answer, so that a silent host does not hold up the others.
class SharedDeadline {
public:
    using Clock = std::chrono::steady_clock;

    explicit SharedDeadline(Clock::duration patience) : m_patience(patience) {}
    void note_answer() { m_give_up_at = Clock::now() + m_patience; }
    bool has_moved_on() const { return Clock::now() > m_give_up_at.load(); }

private:
    Clock::duration m_patience;
    std::atomic<Clock::time_point> m_give_up_at = Clock::time_point::max();
};

// The kept ssh connection to a host. An attempt to open it goes on in the background, so the next call finds
// either the connection or why there is none. Failures throw SourceError.
class Connection {
public:
    // A script began, and did not end in time.
    class Unfinished : public SourceError {
    public:
        explicit Unfinished(std::string so_far)
            : SourceError("no_answer_in_time"_msg), output(std::move(so_far)) {}

        std::string output;
    };

    // With a shared deadline, it is only being polled: it is given up early.
    Connection(SshHost host, HostRules rules, SharedDeadline* shared_deadline = nullptr);

    // Returns the output of a bash script.
    std::string run(const std::string& script, std::chrono::seconds limit);
    // On a connection that is known to work. What is sent after the script is its input.
    std::unique_ptr<Channel> attended(const std::string& script);
    // Lets the connection end with its last session.
    void close() const;
    // Takes a hang_text(). The next attempt begins with that vendor's tool, so the host counts as down while
    // it hangs.
    void mark_hung(const Message& hang) const;

    // A refused password is otherwise not tried again until it is another.
    void forget_refusal() const;

    const SshLogin& login() const { return m_ssh.login; }
    const SshHost& host() const { return m_host; }
    const HostRules& rules() const { return m_rules; }

private:
    std::optional<std::string> try_run(const std::string& script, std::chrono::seconds limit);
    void open();
    void start_attempt(Fd lock, const std::optional<std::string>& trouble) const;
    bool must_give_up(SharedDeadline::Clock::duration waited, bool is_slow) const;
    Message cause_in(const std::string& trouble) const;

    SshHost m_host;
    HostRules m_rules;
    SharedDeadline* m_shared_deadline;
    SshConnection m_ssh;
    std::string m_path;
    std::string m_trouble_file;  // what ssh said, if the last attempt failed
};

Message changed_key_text(const SshHost& host);

// "TOOL hangs"
Message hang_text(const GpuVendor& vendor);

}  // namespace gpu_report
