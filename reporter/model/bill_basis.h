// What a closed period was billed by, job by job. It tells new evidence from data that has gone missing.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/bill.h"
#include "reporter/model/run.h"
#include "reporter/model/tariff.h"

namespace gpu_report {

using ClusterJob = std::pair<std::string, JobId>;  // with its cluster

// A number for each record of a job, ascending. No change of a name alters one.
using RecordDigests = std::vector<uint32_t>;
// A job with no records is left out.
using DigestReader = std::function<std::map<ClusterJob, RecordDigests>(std::vector<JobId> ids)>;

struct BillBasis {
    // As on the statement, each is rounded by itself.
    struct Line {
        std::string account;
        std::string cluster;
        std::vector<std::string> parents;
        Resource resource = Resource::gpu;
        std::string type;
        int price = -1;  // its place in `prices`, if it had one

        auto operator<=>(const Line&) const = default;  // NOLINT(modernize-use-nullptr)
    };

    struct Job {
        RecordDigests records;
        std::vector<std::pair<uint32_t, double>> quantities;  // by the place in `lines`, ascending
    };

    PriceList prices;
    Seconds max_open_run = k_default_max_open_run;
    std::vector<Record> accounts;  // as Site::account_history() gave them
    std::vector<Line> lines = {};
    std::map<ClusterJob, Job> jobs = {};
};

struct ClosedPeriod {
    Bill bill;
    // Of the period's jobs as they were when the basis was made. Version 0.1 kept no basis.
    std::optional<uint64_t> fingerprint = {};
    std::function<BillBasis()> read_basis = {};
    std::function<Bill()> read_whole_bill = {};  // set while `bill` lacks its statements
};

// A basis that is to be kept once a period is closed.
struct NewBasis {
    std::string first_day;  // of its period
    uint64_t fingerprint = 0;
    BillBasis basis;
};

struct Adjustments {
    std::vector<BillLine> lines;
    std::vector<NewBasis> bases;  // of the periods whose jobs have changed
};

}  // namespace gpu_report
