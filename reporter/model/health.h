// What the health checker finds.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/message.h"
#include "spank/record/record.h"

namespace gpu_report {

// As nvidia-smi or the kernel names a GPU. What is empty is unknown.
struct GpuName {
    std::optional<int> index;  // nvidia-smi's, which need not be Slurm's
    std::string uuid = {};
    std::string bus_id = {};

    bool is_known() const { return index || !uuid.empty() || !bus_id.empty(); }
    bool operator==(const GpuName&) const = default;
};

struct Fault {
    std::string kind;  // docs/check.md lists them
    Message text;
    GpuName gpu = {};  // unknown for a fault of the whole node
    std::optional<int> slurm_index = {};
    std::optional<int> xid = {};
    std::string event = {};  // stands for the kernel's last line about it
    Time since = 0;
    bool is_mailed = false;

    bool is_same_as(const Fault& other) const;
    // "GPU 2 (GPU-5096...): 3 uncorrectable ECC errors"
    Message describe() const;
    bool operator==(const Fault&) const = default;
};

// A fault from the check that found it to the one that no longer did.
struct FaultEpisode {
    std::string cluster;
    std::string node;
    Fault fault;
    std::optional<Time> cleared = {};
    // When the checker first saw the node out of service during the fault, and then in service again.
    std::optional<Time> drained = {};
    std::optional<Time> resumed = {};
    Time last_checked = 0;
};

// What the checker remembers of a node from one round to the next.
struct NodeHealth {
    Time checked = 0;
    std::string boot_id;
    std::vector<Fault> faults;
    bool login_failure_is_mailed = false;
    bool was_drained = false;                  // by anyone
    std::string drain_reason;                  // if by the checker
    std::vector<std::string> forgiven_events;  // in spite of which an admin has resumed it

    bool is_worth_keeping() const {
        return !faults.empty() || login_failure_is_mailed || !drain_reason.empty() ||
               !forgiven_events.empty();
    }
};

// "0000:3b:00", from any of the ways in which the driver writes a bus id. Empty if it is none.
std::string plain_bus_id(std::string_view text);

}  // namespace gpu_report
