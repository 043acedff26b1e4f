#pragma once

#include <string>
#include <string_view>

#include "reporter/messages/message.h"

namespace gpu_report {

// What a node's state means for a job that wants to start there.
struct NodeState {
    // In rising order of seriousness; a node shows its worst.
    enum class Condition { ready, completing, planned, reserved, maintenance, rebooting, drained, down };

    Condition condition = Condition::ready;
    Message obstacle;           // the condition in words; empty if ready
    bool powered_down = false;  // Slurm will boot it for a job
    bool booting = false;       // and has begun to
    bool planned = false;       // also when something worse applies
    bool completing = false;    // likewise

    bool is_running() const { return condition != Condition::down && !powered_down; }
};

// Reads "MIXED+DRAIN" and the short forms such as "draining@". A word it does not know means not ready.
NodeState parse_node_state(std::string_view text);

}  // namespace gpu_report
