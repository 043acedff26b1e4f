#include "reporter/ledger/store/record_digests.h"

#include <fmt/core.h>

#include "reporter/ledger/index/checksum.h"

namespace gpu_report {
namespace {

// Closed bills keep these, so what goes in, and the numbers of the two enums, must never change.
uint32_t digest_of(const Record& record) {
    const SlurmView none;
    const SlurmView& view = record.slurm ? *record.slurm : none;
    const std::string text =
        fmt::format("{} {} {} {} {:d}{:d} {} {} {}", static_cast<int>(record.kind),
                    static_cast<int>(record.source), record.node, record.time, record.estimated,
                    record.retracted, view.start, view.end.value_or(0), view.state);
    return static_cast<uint32_t>(checksum_of(text.data(), text.size()));
}

}  // namespace

std::map<ClusterJob, RecordDigests> read_record_digests(RecordStore& store, std::vector<JobId> ids) {
    std::map<ClusterJob, RecordDigests> digests;
    store.read_records(distinct(std::move(ids)), [&](JobId id, const std::vector<Record>& records) {
        for (const Record& record : records) {
            if (record.kind != RecordKind::measure) {
                digests[{record.job.cluster, id}].push_back(digest_of(record));
            }
        }
    });
    for (auto& [job, some] : digests) {
        some = distinct(std::move(some));
    }
    return digests;
}

}  // namespace gpu_report
