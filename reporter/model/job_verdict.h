// How a run ended and what it made of its GPUs, in plain words.
#pragma once

#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/model/cause.h"
#include "reporter/model/cluster.h"

namespace gpu_report {

struct JobVerdict {
    struct Remark {
        std::string kind;  // docs/waste.md lists them
        Message text;
    };
    struct End {
        Cause cause = Cause::unknown;
        bool is_inferred = false;
        Message sentence = {};  // without its capital and full stop
        std::vector<Message> evidence = {};
        std::vector<std::string> sick_nodes = {};  // on which a card of the run still has its fault
    };
    struct NextTime {
        std::string options = {};  // empty if none would have served better
        Message reason = {};
        bool is_checked = false;
    };
    struct GpuNow {
        std::string node;
        std::optional<int> index;
        Reading reading;
    };

    bool has(std::string_view kind) const { return std::ranges::count(findings, kind, &Remark::kind) > 0; }

    bool has_enough_data = false;
    std::vector<Remark> findings = {};
    int64_t unused_gpus = 0;
    End end = {};
    NextTime next_time = {};
    std::optional<std::vector<GpuNow>> now = {};  // if that was asked of a running job
};

}  // namespace gpu_report
