// What is found for each node and job. Little of it is ever told, so it becomes a message only then. It
// points into the cluster and the request.
#pragma once

#include <functional>

#include "reporter/scheduler/request/job_request.h"
#include "reporter/scheduler/room/cpus.h"

namespace gpu_report {

// Why a node has no room: "with too few GPUs free". It is equal for nodes that are alike.
struct Hindrance {
    enum Form { plain, node_state, no_gres, no_gres_left, few_cpus_left, reserved, gpus_reserved };

    Form form = plain;
    MessageId id = {};  // of a plain one
    Message state = {};
    const Gres* gres = nullptr;
    CpuSetting setting = CpuSetting::none;
    const Reservation* reservation = nullptr;
    std::optional<Time> from = {};  // if that is yet to begin

    bool operator==(const Hindrance&) const = default;
    Message text(const TimeZone& zone) const;
};

struct LazyCaveat {
    std::function<Message()> text;  // an id, or a lambda that holds at most two pointers, takes no allocation
    bool only_for_fit = false;
};

}  // namespace gpu_report
