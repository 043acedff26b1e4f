// What is being measured now, in live/CLUSTER/NODE.jsonl. Each file is replaced whole, so that fresh figures
// cost the ledger nothing.
#pragma once

#include <functional>

#include "reporter/model/cluster.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

constexpr const char* k_live_directory = "live";
// In place of a node's name, for the records that the sidecar makes from exporters.
constexpr const char* k_sidecars_live_file = "@sidecar";

struct LiveReadings {
    struct Entry {
        int index = 0;
        std::vector<JobId> jobs;
        Reading reading;
    };

    Time time = 0;
    std::vector<Entry> gpus = {};  // those that jobs hold
    Message problem = {};
    // If a call to the driver has not returned, and the GPU that it was about, if that is known.
    std::optional<Time> hung_since = {};
    GpuName hung_gpu = {};
    Message why_no_utilisation = {};  // of a GPU that it reads
};

std::string live_file_text(const LiveReadings& readings, const std::vector<Record>& measures);
// Throws std::runtime_error.
void write_live_file(const StateDirectory& state, const std::string& cluster, const std::string& node,
                     std::string_view text);

// Of those of the nodes whose sampler has written lately. Old readings are left out.
std::map<std::string, LiveReadings> read_live_readings(const std::string& state_dir,
                                                       const std::string& cluster,
                                                       const std::vector<std::string>& nodes);
// The measure records of the jobs that pass the test, from the files of these nodes and that of the sidecar.
std::vector<Record> read_live_measures(const std::string& state_dir, const std::string& cluster,
                                       std::vector<std::string> nodes,
                                       const std::function<bool(JobId)>& wants);

}  // namespace gpu_report
