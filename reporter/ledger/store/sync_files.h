// The small files that sync keeps in STATE/sync for reports to read.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/known_names.h"
#include "reporter/model/private_data.h"
#include "spank/base/json.h"
#include "spank/record/record.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// Nothing, with errno set, if it cannot be read.
std::optional<std::string> read_sync_file(const std::string& state_dir, const std::string& name);
// Whole or not at all, and only if the text has changed. The caller holds sync's lock.
void write_sync_file(const StateDirectory& state, const std::string& name, std::string_view text,
                     mode_t allowed = k_any_mode);
// For a JSON file that cannot be made again. Null if there is none. Throws SourceError if it cannot be read,
// or lacks the key.
JsonTree read_vital_sync_file(const std::string& state_dir, const std::string& name, const char* key);
// 0 if it is missing.
int64_t whole_number_in(const cJSON* object, const char* key);

// Nodes and accounts are recorded only when they change, so a month that is moved away can take the only
// record of one with it. This copy stands in for those.
std::vector<Record> read_site_copy(const std::string& state_dir);
void save_site_copy(const StateDirectory& state, const std::vector<Record>& records);

// What Slurm had at the last sync, of all clusters.
void add_slurm_names(const std::string& state_dir, KnownNames& names);
void save_slurm_names(const StateDirectory& state, const std::string& cluster, const KnownNames& names);
void edit_slurm_names(const StateDirectory& state, const std::function<void(KnownNames&)>& edit);

// slurmdbd's PrivateData at the last sync that reached it.
std::optional<PrivateData> remembered_database_privacy(const std::string& state_dir);
void save_database_privacy(const StateDirectory& state, const PrivateData& privacy);

}  // namespace gpu_report
