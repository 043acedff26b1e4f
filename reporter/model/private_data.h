// What a site keeps private. query/access_policy decides what follows from it for a viewer.
#pragma once

#include <optional>

#include "spank/record/private_data.h"

namespace gpu_report {

struct SitePrivacy {
    std::optional<bool> keep_private = {};  // from our own config, which outranks the rest
    SlurmPrivacy slurm = {};
    bool is_marked = false;  // the state directory, by an earlier writer

    bool is_known_to_hide_history() const {
        return keep_private.value_or(slurm.hides_history() || is_marked);
    }
};

}  // namespace gpu_report
