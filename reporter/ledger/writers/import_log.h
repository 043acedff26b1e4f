#pragma once

#include <map>
#include <string>
#include <vector>

#include "spank/record/record.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// All records of one import have the same time, and no other import's have it.
// What an import's records do not tell of it. The first release kept none.
struct ImportLog {
    Time time = 0;
    std::string source = {};  // a file's name, or "sacct"
    // By cluster, ascending: the jobs that it did not add because an earlier import had.
    std::map<std::string, std::vector<JobId>> repeated = {};
    int64_t left_out = 0;  // other runs that it did not add because of what the ledger had

    // In order of time.
    static std::vector<ImportLog> read_all(const std::string& state_dir);
    // The first from now on that no import has.
    static Time unused_time(const std::string& state_dir);
    void save(const StateDirectory& state) const;
};

// These let sync go on with an undoing that was killed. The end removes the log.
void begin_undoing(const StateDirectory& state, Time time);
void end_undoing(const StateDirectory& state, Time time);
std::optional<Time> import_being_undone(const std::string& state_dir);

}  // namespace gpu_report
