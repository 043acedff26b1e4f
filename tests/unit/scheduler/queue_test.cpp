#include <fmt/core.h>

#include "reporter/accounting/jobs/live_runs.h"
#include "reporter/scheduler/pending/pending.h"
#include "reporter/scheduler/request/batch_script.h"
#include "reporter/slurm/scontrol.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Those of Slurm 26.05.
constexpr std::string_view k_reason_codes = R"(
None Prolog Priority Dependency Resources PartitionNodeLimit PartitionTimeLimit PartitionDown
PartitionInactive JobHeldAdmin JobHeldUser NvidiaImexChannels BeginTime Licenses AssociationJobLimit
AssociationResourceLimit AssociationTimeLimit Reservation ReqNodeNotAvail SchedDefer PartitionDown NodeDown
BadConstraints SystemFailure JobLaunchFailure NonZeroExitCode RaisedSignal TimeLimit InactiveLimit
InvalidAccount InvalidQOS QOSUsageThreshold QOSJobLimit QOSResourceLimit QOSTimeLimit Cleaning QOSNotAllowed
AccountNotAllowed DependencyNeverSatisfied QOSGrpCpuLimit QOSGrpCPUMinutesLimit QOSGrpCPURunMinutesLimit
QOSGrpJobsLimit QOSGrpMemLimit QOSGrpNodeLimit QOSGrpSubmitJobsLimit QOSGrpWallLimit QOSMaxCpuPerJobLimit
QOSMaxCpuMinutesPerJobLimit QOSMaxNodePerJobLimit QOSMaxWallDurationPerJobLimit QOSMaxCpuPerUserLimit
QOSMaxJobsPerUserLimit QOSMaxNodePerUserLimit QOSMaxSubmitJobPerUserLimit QOSMinCpuNotSatisfied
AssocGrpCpuLimit AssocGrpCPUMinutesLimit AssocGrpCPURunMinutesLimit AssocGrpJobsLimit AssocGrpMemLimit
AssocGrpNodeLimit AssocGrpSubmitJobsLimit AssocGrpWallLimit AssocMaxJobsLimit AssocMaxCpuPerJobLimit
AssocMaxCpuMinutesPerJobLimit AssocMaxNodePerJobLimit AssocMaxWallDurationPerJobLimit AssocMaxSubmitJobLimit
JobHoldMaxRequeue JobArrayTaskLimit BurstBufferResources BurstBufferStageIn BurstBufferOperation
AssocGrpUnknown AssocGrpUnknownMinutes AssocGrpUnknownRunMinutes AssocMaxUnknownPerJob
AssocMaxUnknownPerNode AssocMaxUnknownMinutesPerJob AssocMaxCpuPerNode AssocGrpMemMinutes
AssocGrpMemRunMinutes AssocMaxMemPerJob AssocMaxMemPerNode AssocMaxMemMinutesPerJob AssocGrpNodeMinutes
AssocGrpNodeRunMinutes AssocMaxNodeMinutesPerJob AssocGrpEnergy AssocGrpEnergyMinutes
AssocGrpEnergyRunMinutes AssocMaxEnergyPerJob AssocMaxEnergyPerNode AssocMaxEnergyMinutesPerJob AssocGrpGRES
AssocGrpGRESMinutes AssocGrpGRESRunMinutes AssocMaxGRESPerJob AssocMaxGRESPerNode AssocMaxGRESMinutesPerJob
AssocGrpLicense AssocGrpLicenseMinutes AssocGrpLicenseRunMinutes AssocMaxLicensePerJob
AssocMaxLicenseMinutesPerJob AssocGrpBB AssocGrpBBMinutes AssocGrpBBRunMinutes AssocMaxBBPerJob
AssocMaxBBPerNode AssocMaxBBMinutesPerJob QOSGrpUnknown QOSGrpUnknownMinutes QOSGrpUnknownRunMinutes
QOSMaxUnknownPerJob QOSMaxUnknownPerNode QOSMaxUnknownPerUser QOSMaxUnknownMinutesPerJob QOSMinUnknown
QOSMaxCpuPerNode QOSGrpMemoryMinutes QOSGrpMemoryRunMinutes QOSMaxMemoryPerJob QOSMaxMemoryPerNode
QOSMaxMemoryPerUser QOSMaxMemoryMinutesPerJob QOSMinMemory QOSGrpNodeMinutes QOSGrpNodeRunMinutes
QOSMaxNodeMinutesPerJob QOSMinNode QOSGrpEnergy QOSGrpEnergyMinutes QOSGrpEnergyRunMinutes
QOSMaxEnergyPerJob QOSMaxEnergyPerNode QOSMaxEnergyPerUser QOSMaxEnergyMinutesPerJob QOSMinEnergy QOSGrpGRES
QOSGrpGRESMinutes QOSGrpGRESRunMinutes QOSMaxGRESPerJob QOSMaxGRESPerNode QOSMaxGRESPerUser
QOSMaxGRESMinutesPerJob QOSMinGRES QOSGrpLicense QOSGrpLicenseMinutes QOSGrpLicenseRunMinutes
QOSMaxLicensePerJob QOSMaxLicensePerUser QOSMaxLicenseMinutesPerJob QOSMinLicense QOSGrpBB QOSGrpBBMinutes
QOSGrpBBRunMinutes QOSMaxBBPerJob QOSMaxBBPerNode QOSMaxBBPerUser AssocMaxBBMinutesPerJob QOSMinBB DeadLine
MaxBBPerAccount MaxCpuPerAccount MaxEnergyPerAccount MaxGRESPerAccount MaxNodePerAccount
MaxLicensePerAccount MaxMemoryPerAccount MaxUnknownPerAccount MaxJobsPerAccount MaxSubmitJobsPerAccount
PartitionConfig AccountingPolicy FedJobLock OutOfMemory MaxMemPerLimit AssocGrpBilling
AssocGrpBillingMinutes AssocGrpBillingRunMinutes AssocMaxBillingPerJob AssocMaxBillingPerNode
AssocMaxBillingMinutesPerJob QOSGrpBilling QOSGrpBillingMinutes QOSGrpBillingRunMinutes QOSMaxBillingPerJob
QOSMaxBillingPerNode QOSMaxBillingPerUser QOSMaxBillingMinutesPerJob MaxBillingPerAccount QOSMinBilling
ReservationDeleted ReservationInvalid Constraints MaxBBRunMinsPerAccount MaxBillingRunMinsPerAccount
MaxCpuRunMinsPerAccount MaxEnergyRunMinsPerAccount MaxGRESRunMinsPerAccount MaxNodeRunMinsPerAccount
MaxLicenseRunMinsPerAccount MaxMemoryRunMinsPerAccount MaxUnknownRunMinsPerAccount MaxBBRunMinsPerUser
MaxBillingRunMinsPerUser MaxCpuRunMinsPerUser MaxEnergyRunMinsPerUser MaxGRESRunMinsPerUser
MaxNodeRunMinsPerUser MaxLicenseRunMinsPerUser MaxMemoryRunMinsPerUser MaxUnknownRunMinsPerUser
MaxPoweredUpNodes MpiPortsBusy
)";

// One node with 8 GPUs, all idle.
Cluster one_node() {
    Warnings warnings;
    Cluster cluster;
    cluster.time = k_t0;
    cluster.nodes = parse_nodes(
        "NodeName=n1 CPUAlloc=0 CPUTot=64 RealMemory=9000 AllocMem=0 Partitions=p Gres=gpu:a:8 "
        "GresUsed=gpu:a:0(IDX:N/A) State=IDLE\n",
        warnings);
    cluster.partitions = parse_partitions("PartitionName=p State=UP Nodes=n1\n");
    return cluster;
}

Job& add_waiting(Cluster& cluster, int gpus, Seconds limit, const std::string& reason = "Priority") {
    Job& job = cluster.jobs.emplace_back();
    job.info.id = static_cast<JobId>(cluster.jobs.size());
    job.info.user = "alice";
    job.info.partition = "p";
    job.state = "PENDING";
    job.reason = reason;
    job.time_limit = limit;
    job.gpus_wanted = gpus;
    job.request.gpus = {{"", job.gpus_wanted}};
    job.request.gpu_option = "TresPerNode";
    return job;
}

std::vector<PendingJob> all_pending(Scheduler& scheduler) {
    return find_pending(scheduler, {[](const QueuedJob&) { return true; }, true, {}});
}

TEST_CASE("every reason code of Slurm has a sentence, and an unknown one is shown as it is") {
    Cluster cluster = one_node();
    for (const std::string_view code : split_words(k_reason_codes)) {
        add_waiting(cluster, 1, k_hour, std::string(code));
    }
    add_waiting(cluster, 1, k_hour, "Moon{0}Phase");
    Scheduler scheduler(cluster);
    for (const PendingJob& row : all_pending(scheduler)) {
        const std::string& code = row.job().reason;
        INFO(code);
        CHECK(row.entry.reason->code == code);
        CHECK(row.entry.reason->is_known == (code != "Moon{0}Phase"));
        CHECK((row.explanation.english().find(code) == std::string::npos) == row.entry.reason->is_known);
        CHECK(row.can_start == (row.entry.reason->kind != WaitReason::never));
    }
    CHECK(read_wait_reason("QOSMaxWallDurationPerJobLimit").kind == WaitReason::never);
    CHECK(read_wait_reason("AssocGrpGRESMinutes").kind == WaitReason::limit);
    CHECK(read_wait_reason("Priority,JobHeldUser").code == "Priority");
    CHECK(read_wait_reason("ReqNodeNotAvail, UnavailableNodes:n[1,3]").text.english().ends_with("(n[1,3])"));
}

// Hour by hour. Slurm plans a whole node for the first job that does not fit, so others must end before that
// starts.
std::vector<int64_t> hours_of_starts(const std::vector<Job>& jobs) {
    std::vector<int64_t> starts(jobs.size(), -1);
    std::vector<double> idle(100, 8);
    for (auto now = idle.begin(); std::ranges::count(starts, -1) > 0; ++now) {
        auto planned = idle.end();
        for (size_t i = 0; i < jobs.size(); ++i) {
            const auto end = now + jobs[i].time_limit.value() / k_hour;
            const auto room =
                std::find_if(now, idle.end(), [&](double gpus) { return gpus >= jobs[i].gpus_wanted; });
            if (starts[i] < 0 && room == now && end <= planned) {
                starts[i] = now - idle.begin();
                std::for_each(now, end, [&](double& gpus) { gpus -= jobs[i].gpus_wanted; });
            } else if (starts[i] < 0 && planned == idle.end()) {
                planned = room;
            }
        }
    }
    return starts;
}

TEST_CASE("starts by the time limits are those of backfill, played hour by hour") {
    Chance chance(1);
    for (int round = 0; round < 200; ++round) {
        Cluster cluster = one_node();
        for (int jobs = chance.between(1, 12); jobs > 0; --jobs) {
            add_waiting(cluster, chance.between(1, 8), chance.between(1, 6) * k_hour);
        }
        Scheduler scheduler(cluster);
        std::vector<int64_t> starts;
        for (const PendingJob& row : all_pending(scheduler)) {
            starts.push_back((row.forecast.by_limits.value() - k_t0) / k_hour);
        }
        CHECK(starts == hours_of_starts(cluster.jobs));
    }
}

TEST_CASE("a job of several nodes is backfilled if it ends in time") {
    const auto [hours, start] = GENERATE(table<int, int>({{2, 0}, {6, 15}}));
    Cluster cluster = one_node();
    cluster.nodes.resize(3, cluster.nodes[0]);
    cluster.nodes[1].name = "n2";
    cluster.nodes[2].name = "n3";
    add_waiting(cluster, 8, 5 * k_hour);
    add_waiting(cluster, 24, 10 * k_hour).request.nodes = 3;
    add_waiting(cluster, 16, hours * k_hour).request.nodes = 2;
    Scheduler scheduler(cluster);
    const auto rows = all_pending(scheduler);
    CHECK(rows.at(1).forecast.by_limits == k_t0 + 5 * k_hour);
    CHECK(rows.at(2).forecast.by_limits == k_t0 + start * k_hour);
}

TEST_CASE("an array has the starts of its next task and its last, whatever Slurm plans") {
    const int at_once = GENERATE(1, 3, 8);
    Cluster cluster = one_node();
    Job& array = add_waiting(cluster, 1, k_hour, "Resources");
    array.request.array = array.info.id;
    array.request.task_ids = "1-20";
    array.gpus_wanted = static_cast<double>(array.request.tasks = 20);
    array.request.most_tasks_running = at_once;
    array.start = k_t0 + 11 * k_hour;
    Scheduler scheduler(cluster);
    const Forecast forecast = all_pending(scheduler).at(0).forecast;
    CHECK(forecast.expected() == k_t0);
    CHECK(forecast.last_task == k_t0 + 19 / at_once * k_hour);
}

TEST_CASE("a requeued task waits for its array's throttle, though Slurm plans it for its begin time") {
    Cluster cluster = one_node();
    for (const uint32_t task : {1U, 2U}) {
        Job& job = add_waiting(cluster, 1, k_hour, "BeginTime");
        job.info.array = {1, task};
        job.request.most_tasks_running = 1;
        job.start = job.eligible = k_t0 + 2 * k_minute;
    }
    Job& running = cluster.jobs.front();
    running.state = "RUNNING";
    running.nodes = "n1";
    running.end = k_t0 + k_hour;
    Scheduler scheduler(cluster);
    CHECK(all_pending(scheduler).at(0).forecast.expected() == k_t0 + k_hour);
}

TEST_CASE("a task is found among an array's waiting ones as often as they are counted") {
    Chance chance(2);
    for (int round = 0; round < 300; ++round) {
        Job job;
        job.request.array = 7;
        const int first = chance.between(0, 20);
        job.request.task_ids = fmt::format("{}-{}:{},{}", first, first + chance.between(1, 30),
                                           chance.between(1, 4), chance.between(60, 70));
        int64_t found = 0;
        for (int task = 0; task < 80; ++task) {
            found += is_meant(parse_job_id(fmt::format("7_{}", task)).value(), job) ? 1 : 0;
        }
        CHECK(found == count_array_tasks(job.request.task_ids));
    }
}

TEST_CASE("a damaged job script gives a sound request or a refusal") {
    Chance chance(3);
    int sound = 0;
    for (int round = 0; round < 3000; ++round) {
        Warnings warnings;
        try {
            const JobRequest request = read_job_request(read_batch_script(
                chance.mangle("#!/bin/sh\n#SBATCH --gres=gpu:a100:2 -N2 -n 4 -c8\n#SBATCH -J "
                              "\"a b\" --mem-per-gpu 9G -t1-0 # -G3\nsrun x\n"),
                "job.sh", warnings));
            CHECK((request.gpus_per_node >= 0 && request.min_nodes <= request.max_nodes &&
                   request.time.value_or(1) > 0));
            ++sound;
        } catch (const InputError& error) {
            CHECK(std::string_view(error.what()).size() > 20);
        }
    }
    CHECK((sound > 300 && sound < 2700));
}

}  // namespace
}  // namespace gpu_report::test
