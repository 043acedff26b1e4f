#pragma once

#include <map>

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// A question to `sacctmgr show`.
SlurmRequest show(std::string name, const std::vector<std::string>& what);
// Older snapshots and releases of Slurm have fewer columns, but at least `first_columns`. The rest are empty.
std::vector<std::vector<std::string_view>> rows_in(std::string_view text, size_t columns,
                                                   size_t first_columns = SIZE_MAX);

SlurmRequest database_settings_request();
// One of slurmdbd.conf, in the answer to that.
std::optional<std::string_view> database_setting(std::string_view answer, std::string_view name);

// A record of each QOS's UsageFactor.
std::vector<Record> read_usage_factors(SlurmClient& client, const std::string& cluster, Time now);

// With no user, all users' default accounts and the coordinators too. Throws SourceError if slurmdbd cannot
// be read, or hides some of those.
Limits read_limits(SlurmClient& client, const SlurmConfig& config, const std::string& user);

// By account. It needs no slurmctld.
std::map<std::string, std::vector<std::string>> read_coordinators(SlurmClient& client);

// The clusters that share this one's slurmdbd.
std::vector<std::string> read_cluster_names(SlurmClient& client);

// Each account's parent. Throws SourceError if slurmdbd hides some.
std::map<std::string, std::string> read_account_tree(SlurmClient& client, const std::string& cluster);

// slurmdbd.conf's PrivateData, which is what sacct obeys. Throws SourceError if slurmdbd does not tell.
PrivateData read_database_privacy(SlurmClient& client);

// Whether the user may see everyone's jobs under PrivateData.
bool is_operator(SlurmClient& client, const std::string& user);

}  // namespace gpu_report
