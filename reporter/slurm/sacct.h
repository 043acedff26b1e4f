// Questions to slurmdbd.
#pragma once

#include <map>

#include "reporter/slurm/client.h"
#include "reporter/slurm/sacct_reader.h"
#include "reporter/util/error.h"
#include "reporter/util/time_text.h"

namespace gpu_report {

// So slurmdbd names a job whose end has reached it before its start. It mends the row soon.
inline bool is_placeholder(const Record& row) {
    return row.job.user == "root" && row.job.name == "allocation";
}

class Sacct {
public:
    enum class Steps { read, left_out };

    // An empty cluster is the local one.
    Sacct(SlurmClient& client, std::string cluster, Warnings& warnings, Steps steps = Steps::read);

    // Every run in the window, in slices that slurmdbd accepts. `on_progress` gets the end of each slice.
    void read_window(Window window, const SacctReader::Sink& sink,
                     const std::function<void(Time)>& on_progress);

    void read_jobs(const std::vector<JobId>& ids, const SacctReader::Sink& sink);
    void read_of_user(const std::string& user, Time since, const SacctReader::Sink& sink);

    // False, with a warning, if an empty answer came with an error that may explain it.
    bool is_complete() const { return m_is_complete; }

private:
    void give_with_all_steps(std::multimap<JobId, Record> runs, const SacctReader::Sink& sink);
    void doubt_empty_answer(std::string_view errors);
    void read(const std::vector<std::string>& selection, const SacctReader::Sink& sink);

    SlurmClient& m_client;
    std::string m_cluster;
    Warnings& m_warnings;
    Steps m_steps;
    std::optional<std::string> m_usual_errors;
    bool m_is_complete = true;
};

}  // namespace gpu_report
