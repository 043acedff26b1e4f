#include "spank/node/observation.h"

#include <stdexcept>

#include "spank/base/random_id.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report::spank {
namespace {

constexpr uint32_t k_nobody = 65534;

JobInfo observe_job(const Environment& environment) {
    JobInfo job;
    job.cluster = environment("SLURM_CLUSTER_NAME");
    job.id = parse_number<JobId>(environment("SLURM_JOB_ID")).value_or(0);
    job.restart = parse_number<uint32_t>(environment("SLURM_JOB_RESTART_COUNT"));
    job.user = environment("SLURM_JOB_USER");
    job.uid = parse_number<uint32_t>(environment("SLURM_JOB_UID"));
    // Older releases call every user "nobody" whose name they cannot find.
    if (job.user.empty() || (job.user == "nobody" && job.uid.value_or(k_nobody) != k_nobody)) {
        job.user = environment("SLURM_JOB_UID");
    }
    job.account = environment("SLURM_JOB_ACCOUNT");
    job.partition = environment("SLURM_JOB_PARTITION");
    job.qos = environment("SLURM_JOB_QOS");
    for (std::string* text : {&job.account, &job.partition, &job.qos}) {
        if (*text == "(null)") {
            text->clear();
        }
    }
    return job;
}

}  // namespace

bool lacks_user_name(const JobInfo& job) {
    return job.uid && job.user == std::to_string(*job.uid);
}

bool is_first_node(const Record& record) {
    const auto nodes = expand_hostlist(record.job_nodes);
    return !nodes || nodes->empty() || nodes->front() == record.node;
}

Record observe(RecordKind kind, const Environment& environment, const Layout& layout, Time now) {
    Record record;
    record.id = random_id();
    record.kind = kind;
    record.time = now;
    record.job = observe_job(environment);
    record.node = environment("SLURMD_NODENAME");
    record.job_nodes = environment("SLURM_NODELIST");
    if (record.job.id == 0 || record.job.cluster.empty() || record.job.user.empty() || record.node.empty()) {
        throw std::runtime_error("Slurm did not tell the hook its cluster, node, job and user");
    }

    // Each GPU type of a job overwrites SLURM_JOB_GPUS, and a shard looks there like a whole GPU.
    const auto indices = parse_indices(environment("SLURM_JOB_GPUS")).value_or(std::vector<int>{});
    record.complete = layout.only_type() && !layout.may_be_shared() && !indices.empty() &&
                      static_cast<size_t>(indices.back()) < layout.gpu_count();

    // Only MIG instances are named here by UUID, and the driver's files do not list those.
    const std::string visible = environment("CUDA_VISIBLE_DEVICES");
    const auto names = split(visible, ",");
    for (size_t i = 0; i < indices.size(); ++i) {
        HeldGpu& gpu = record.gpus.emplace_back();
        gpu.index = indices[i];
        gpu.type = layout.type_of(gpu.index);
        if (layout.may_be_shared()) {
            gpu.share.reset();
        }
        if (names.size() == indices.size() &&
            (names[i].starts_with("MIG-") || names[i].starts_with("GPU-"))) {
            gpu.uuid = names[i];
        }
    }
    return record;
}

}  // namespace gpu_report::spank
