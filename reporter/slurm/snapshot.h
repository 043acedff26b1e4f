// What Slurm answered, as a directory of text files for each cluster, so that a bug report can be replayed.
#pragma once

#include <memory>

#include "reporter/slurm/client.h"

namespace gpu_report {

// Creates the directory, or empties one that holds a snapshot. Throws InputError for any other.
void begin_snapshot(const std::string& directory);

// The names under which clusters are saved there. Throws InputError if there is none.
std::vector<std::string> snapshot_clusters(const std::string& directory);

// For what does not come from Slurm. The cluster is named as for the two classes below.
void save_in_snapshot(const std::string& directory, const std::string& cluster, const std::string& name,
                      std::string_view text);
std::optional<std::string> read_from_snapshot(const std::string& directory, const std::string& cluster,
                                              const std::string& name);

class RecordingSlurm : public SlurmClient {
public:
    RecordingSlurm(std::unique_ptr<SlurmClient> real, const std::string& directory, const std::string& name,
                   bool keeps_free_text);
    std::vector<CommandResult> run(const std::vector<SlurmRequest>& requests) override;

private:
    std::unique_ptr<SlurmClient> m_real;
    std::string m_directory;
    bool m_keeps_free_text;
};

class ReplayedSlurm : public SlurmClient {
public:
    ReplayedSlurm(const std::string& directory, const std::string& name);
    std::vector<CommandResult> run(const std::vector<SlurmRequest>& requests) override;
    Time now() const override { return m_time; }
    int format() const override { return m_format; }

private:
    std::string m_directory;
    Time m_time = 0;
    int m_format = 0;
};

}  // namespace gpu_report
