// What has to be read besides the nodes on sites where their figures do not tell what is left for a job.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/slurm/job_detail.h"

namespace gpu_report {

// Whether it matters which jobs have which cores. More does `for_fit` than for a job of one CPU.
bool needs_job_cores(const Cluster& cluster, bool for_fit);
void add_job_cores(const std::map<JobId, JobDetail>& details, Cluster& cluster);

// Whether the caller's accounts or QOS decide what is free.
bool needs_associations(const Cluster& cluster);

// These take a cluster that still has its nodes without GPUs.
void add_totals(Cluster& cluster);
void add_unlisted_cores(Cluster& cluster);
void add_hidden_nodes(Cluster& cluster);
void add_fabrics(const std::vector<std::vector<std::string>>& fabrics, Cluster& cluster);
void add_blocks(const std::vector<std::vector<std::string>>& blocks, Cluster& cluster);

}  // namespace gpu_report
