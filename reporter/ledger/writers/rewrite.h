// Replaces ledger files by others, beside the writers that append to them. At every moment, each line that is
// to stay is in a file that readers read.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reporter/ledger/store/file_reader.h"
#include "spank/record/record.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// The names of files, by "CLUSTER/YYYY-MM".
using FileList = std::map<std::string, std::vector<std::string>>;

// Those whose names begin so.
FileList list_ledger_files(const std::string& state_dir, std::string_view prefix = {});
uint64_t size_of_files(const std::string& state_dir, const std::string& month,
                       const std::vector<std::string>& names);

enum class Edit { keep, change, drop };

struct Editor {
    std::function<Edit(const std::string& month, Record& record)> edit;
    // By default, a line that is no record stays.
    std::function<bool(std::string_view line)> drops_damaged_line = {};
};

// What an editor would do.
struct EditPlan {
    FileList files;
    int64_t records = 0;

    int64_t file_count() const;
    std::vector<std::string> months() const;
    // Throws SourceError if a file is behind a link, since replacing the link would leave its records.
    void refuse_links(const std::string& state_dir) const;
};

// The editor gets one record at a time, but on any thread, and in order only within each month.
EditPlan plan_edits(const std::string& state_dir, const FileList& files, const Editor& editor);

// The callers of these hold sync's lock, and update the index afterwards.
void rewrite_files(const StateDirectory& state, const FileList& files, const Editor& editor);
// Puts the month's lines into one compressed file, and those of imports into another.
void seal_month(const StateDirectory& state, const std::string& month, const std::vector<std::string>& names);

}  // namespace gpu_report
