#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/gpu/vendor.h"
#include "reporter/messages/message.h"
#include "spank/record/record.h"

namespace gpu_report {

constexpr const char* k_default_queue_dir = "~/.gpuq-runner";

struct QueueJob {
    enum class State { waiting, running, done, failed, cancelled, lost };

    JobId id = 0;
    State state = State::waiting;
    int gpu_count = 1;
    std::string command;
    std::string directory;
    std::string conda_env;
    std::string name;
    Time submitted = 0;
    std::optional<Time> start;
    std::optional<Time> end;
    std::optional<int> exit_code;
    std::vector<HeldGpu> gpus;
    bool is_in_former_queue = false;

    const char* state_name() const;
    std::vector<int> gpu_indices() const;
    // Its name, or else the start of its command.
    std::string title() const;
};

struct QueueStatus {
    bool is_installed = false;
    bool is_running = false;
    std::string version;
    std::string user;
    Message problem;  // why the daemon cannot start jobs
    std::optional<int> usable_gpus;
    Time now = 0;
    std::vector<QueueJob> jobs;
};

// What `gpuq status` and `gpuq running` print. Lines that cannot be read are passed over.
QueueStatus parse_queue_status(std::string_view text, const GpuVendors& vendors);

// A job's output without the sequences that colour it or move the cursor.
std::string without_escapes(std::string_view output);

}  // namespace gpu_report
