// What only the holder of sync's lock does for the state directory's privacy. Closing it is every writer's
// job, and is in spank/record/directory_privacy.
#pragma once

#include <string>

#include "spank/record/directory_privacy.h"

namespace gpu_report {

// Tells the other writers of the config's `private`, closes secrets that a chmod has opened, and finishes a
// closing or an opening.
void maintain_privacy(StateDirectory& state);

// For what Slurm has just answered. Closes the directory, or opens one that we closed for no lasting reason.
Secrecy follow_privacy(StateDirectory& state, const SlurmPrivacy& slurm);

// Opens it, whoever closed it and whatever was private before. The caller has found that nothing is now.
void open_to_users(StateDirectory& state);

// So a sidecar knows even while Slurm is down.
bool is_marked_private(const std::string& state_dir);

}  // namespace gpu_report
