// Records as the index holds them, in a form that is several times smaller than their lines and as much
// faster to read. It leaves out their random ids, which no answer depends on. Runs are held in the same way.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "reporter/ledger/index/device_table.h"
#include "reporter/model/run.h"

namespace gpu_report {

// An entry is a job id and some of that job's records, or all its runs.
struct RecordEntry {
    JobId job = 0;
    std::string_view records;
    std::string_view whole;
};

class RecordEncoder {
public:
    // With no table, UUIDs are spelled out.
    explicit RecordEncoder(DeviceTable* devices) : m_devices(devices) {}

    // The records must have one job id. It is stored as its distance from `base`.
    void append_entry(std::span<const Record> records, std::string& entries, JobId base = 0);
    void append_entry(std::span<const Run> runs, std::string& entries, JobId base);

    // 0 for a GPU that is to be spelled out, and else one more than its number in the table.
    uint32_t reference_to(const std::string& node, const HeldGpu& gpu);

private:
    template <typename Item>
    void append_items(std::span<const Item> items, std::string& entries, JobId base);

    DeviceTable* m_devices;
    std::unordered_map<std::string, uint32_t> m_numbers;  // spares the table's lock
    std::string m_description;
    std::string m_records;
};

RecordEntry take_entry(std::string_view& entries, JobId base = 0);

// `devices` is called only if a record needs it.
void decode_records(JobId job, std::string_view bytes, const std::function<const DeviceTable&()>& devices,
                    std::vector<Record>& records);
// They replace what `runs` has, whose memory is used again. With no `devices`, GPUs lack what that would
// tell.
void decode_runs(JobId job, std::string_view bytes, const std::function<const DeviceTable&()>& devices,
                 std::vector<Run>& runs);

}  // namespace gpu_report
