#pragma once

#include <mutex>
#include <vector>

#include "reporter/ledger/index/job_names.h"
#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/index/segment.h"

namespace gpu_report {

class SegmentBuilder {
public:
    // With no table, UUIDs are spelled out.
    SegmentBuilder(uint32_t number, DeviceTable* devices, int zstd_level = 1)
        : m_number(number), m_encoder(devices), m_zstd_level(zstd_level) {}

    // All records with one job id, and the runs that they give. Its rows may have live measures too. The ids
    // must ascend.
    void add(const std::vector<Record>& records, const std::vector<Run>& runs,
             const std::vector<Run>& runs_of_rows);
    bool empty() const { return m_records.blocks.empty(); }

    // The names of its rows go into `dictionary`, under the lock.
    SegmentBytes finish(Dictionary& dictionary, std::mutex& mutex);

private:
    struct Entries {
        std::string open;  // those of the last block
        std::string frames;
        std::vector<RecordBlock> blocks;
    };

    template <typename Item>
    void add_entry(const std::vector<Item>& items, size_t block_bytes, Entries& entries);
    void finish_block(Entries& entries) const;

    uint32_t m_number;
    RecordEncoder m_encoder;
    int m_zstd_level;
    Dictionary m_dictionary;
    RowTable m_table;
    JobNames m_names;
    Entries m_records;
    Entries m_runs;
    std::vector<Member> m_members;
};

}  // namespace gpu_report
