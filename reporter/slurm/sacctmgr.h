#pragma once

#include <map>

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// With no user, all users' default accounts and the coordinators too. Throws SourceError if slurmdbd cannot
// be read, or hides some of those.
Limits read_limits(SlurmClient& client, const SlurmConfig& config, const std::string& user);

// The clusters that share this one's slurmdbd.
std::vector<std::string> read_cluster_names(SlurmClient& client);

// Each account's parent. Throws SourceError if slurmdbd hides some.
std::map<std::string, std::string> read_account_tree(SlurmClient& client, const std::string& cluster);

// slurmdbd.conf's PrivateData, which is what sacct obeys. Throws SourceError if slurmdbd does not tell.
PrivateData read_database_privacy(SlurmClient& client);

// Whether the user may see everyone's jobs under PrivateData.
bool is_operator(SlurmClient& client, const std::string& user);

}  // namespace gpu_report
