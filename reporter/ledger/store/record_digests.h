#pragma once

#include "reporter/ledger/merge/record_store.h"
#include "reporter/model/bill_basis.h"

namespace gpu_report {

// Of the records that can bear on what a job costs.
std::map<ClusterJob, RecordDigests> read_record_digests(RecordStore& store, std::vector<JobId> ids);

}  // namespace gpu_report
