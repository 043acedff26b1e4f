// What Slurm keeps from its users.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpu_report {

// The values of PrivateData, in slurm.conf or slurmdbd.conf, that concern us.
struct PrivateData {
    bool jobs_are_private = false;
    bool usage_is_private = false;
    bool nodes_are_private = false;
    bool reservations_are_private = false;
    bool accounts_are_private = false;
    bool users_are_private = false;
    bool partitions_are_private = false;

    static PrivateData read(std::string_view setting);
    // What read() takes. It is never empty.
    std::string text() const;

    bool hides_jobs_or_usage() const { return jobs_are_private || usage_is_private; }
    bool hides_associations() const { return accounts_are_private || users_are_private; }
};

struct SlurmPrivacy {
    PrivateData controller = {};
    std::optional<PrivateData> database = PrivateData{};  // absent while it is not known

    // As far as that file tells. An empty path is a machine with no Slurm.
    static SlurmPrivacy of_slurm_conf(const std::string& path);

    // These two are false for what is not known.
    bool hides_history() const;
    bool hides_nodes() const;
};

}  // namespace gpu_report
