#pragma once

#include <string>
#include <vector>

#include "reporter/config/settings.h"
#include "reporter/hosts/connection.h"
#include "reporter/hosts/queue_text.h"
#include "reporter/util/time_zone.h"
#include "spank/base/json.h"

namespace gpu_report {

struct HostJob {
    std::string command;  // bash code
    std::string directory;
    int gpus = 1;
    std::string conda_env;
    std::string name;
};

constexpr size_t k_log_piece = 4 << 20;

struct LogPiece {
    std::string bytes;
    int64_t next_offset = 0;
    bool job_is_over = false;
};

// For reading: of a line that was drawn again and again, as a progress bar is, it has the last state.
struct LogEnd {
    std::string text;
    bool is_cut = false;
};

std::string queue_directory(const SshHost& host);

// The queue on one server. Failures throw InputError or SourceError.
class HostQueue {
public:
    HostQueue(const SshHost& host, const HostRules& rules, SharedDeadline* shared_deadline = nullptr)
        : m_connection(host, rules, shared_deadline) {}

    // Also updates it, without disturbing its jobs.
    void install();
    void start();
    // Running jobs go on.
    void stop();
    JobId add(const HostJob& request);
    void cancel(JobId job, bool only_if_waiting = false);
    QueueStatus status();
    // A negative offset is from the end.
    LogPiece log(JobId job, int64_t offset);

    LogEnd end_of_log(JobId job);

    std::string directory() const { return queue_directory(m_connection.host()); }

private:
    std::string call(const std::vector<std::string>& words, const std::string& variables = {});
    // First updates a runner from another release.
    std::string call_updated(std::vector<std::string> words);
    LogPiece log_piece(const std::vector<std::string>& request);
    std::vector<std::string> with_rule(std::vector<std::string> words) const;

    Connection m_connection;
};

// Its jobs could no longer be seen or cancelled. Throws InputError, or SourceError if that is not known.
void refuse_to_leave_queue_in_use(const SshHost& host, const HostRules& rules);

// Installs it, in `directory` if that is not empty, and notes the place in the list of servers. Returns it.
std::string install_queue(const Settings& settings, SshHost host, const std::string& directory);

// Why jobs are not starting, and what to do.
Warnings warnings_of(const QueueStatus& status);
Json queue_json(const QueueStatus& status, const TimeZone& zone);

}  // namespace gpu_report
