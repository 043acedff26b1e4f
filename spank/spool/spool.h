#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "spank/base/atomic_file.h"
#include "spank/base/file.h"
#include "spank/options.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Opens a directory, creating it if need be. Throws for one that anyone but this user could write to.
Fd open_own_directory(int parent, const std::string& name, const std::string& path, mode_t mode = S_IRWXU);

// One subdirectory of the spool, with a record a file.
class SpoolDir {
public:
    SpoolDir(int spool, const std::string& spool_path, const char* name);

    std::vector<std::string> names() const;

    // Nothing if the file is gone. One that holds no record is renamed out of sight, for the admin.
    std::optional<Record> get(const std::string& name) const;

    void put(const std::string& name, const Record& record, Durability durability) const;
    void remove(const std::string& name) const;

private:
    std::string m_path;
    Fd m_fd;
};

// What the worker needs to know. It outlives hooks, so the latest hook's settings are kept in the spool.
struct WorkerSettings {
    Options options;
    std::string slurm_conf;
};

// The directory on the node's own disk where records wait. Failures throw.
class Spool {
public:
    // Creates the directory if need be. Refuses one that anyone else could write to.
    explicit Spool(const std::string& path);

    // What hooks saw, named in order of time.
    const SpoolDir& observed() const { return m_observed; }
    // The start of each job that has not ended, named by open_name().
    const SpoolDir& open() const { return m_open; }
    // The last list of devices that was recorded for each node.
    const SpoolDir& devices() const { return m_devices; }
    // Finished records that have not reached the ledger.
    const SpoolDir& ready() const { return m_ready; }

    // The sampler's sums for running jobs, should it be cut off. The directory is made on first use.
    SpoolDir measuring() const { return {m_fd.get(), m_path, "measuring"}; }

    void save_settings(const WorkerSettings& settings) const;
    WorkerSettings load_settings() const;

    // The lock of that name, if it is free.
    Fd try_lock(const std::string& name) const;

    // The lock that makes a process the one worker, if it is free. Its file holds the worker's pid.
    Fd try_worker_lock() const;

    // Keeps the reason why records are stuck in the file "problem". An empty one removes the file.
    void note_problem(const std::string& problem) const;

    bool was_removed() const;
    bool has_work() const;
    const std::string& path() const { return m_path; }

private:
    std::string m_path;
    Fd m_fd;
    SpoolDir m_observed;
    SpoolDir m_open;
    SpoolDir m_devices;
    SpoolDir m_ready;
};

std::string open_name(std::string_view node, JobId job);

// Sorts after the name of every record observed before.
std::string observed_name(const Record& record);

// Whether a hook has noted the job, which has not ended. The worker need not have come to it yet.
bool has_noted(const std::string& spool_path, std::string_view node, JobId job);

}  // namespace gpu_report::spank
