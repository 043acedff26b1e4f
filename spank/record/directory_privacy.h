// Whether the state directory is closed to users. This is the only place that decides it, for every writer.
#pragma once

#include <optional>
#include <string>

#include "spank/record/private_data.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// The config's `private`, which is absent for auto. A process has one config, and tells it before it writes.
// The plugin has none, and goes by the marks.
std::optional<bool>& private_setting();

// Empty files at the top of the state directory, by which writers tell each other what they know.
struct PrivacyMarks {
    static constexpr const char* k_private = "private";
    static constexpr const char* k_private_nodes = "private-nodes";
    static constexpr const char* k_public = "public";
    static constexpr const char* k_opening = "opening";

    bool is_private = false;            // the history has been, at some time
    bool has_private_nodes = false;     // likewise
    bool is_public = false;             // the config of sync says private = no
    bool is_opening = false;            // a writer may still take it for closed
    bool has_ledger = false;            // a site with none is new
    std::optional<mode_t> former_mode;  // only if it was we who closed it

    static PrivacyMarks read(int directory, const std::string& path);
    static std::string name_for(mode_t former_mode);
};

enum class Secrecy { open, unknown, closed };

Secrecy secrecy_of(const SlurmPrivacy& slurm, const PrivacyMarks& marks);

// Closes the directory if it is private, or if that is unknown and the site is new. It never opens it. Throws
// if it cannot be closed, so that nothing private is written where others can read it.
Secrecy close_if_private(StateDirectory& state, const SlurmPrivacy& slurm);

}  // namespace gpu_report
