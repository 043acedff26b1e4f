#include "reporter/slurm/scontrol_fields.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

enum class Treatment {
    judged,      // read, or told by another field that is
    harmless,    // cannot keep a job that would start now off a GPU
    caveat,      // on every answer about its GPUs
    fit_caveat,  // only where a particular job is asked about
};

struct KnownWords {
    ScontrolWord kind;
    Treatment treatment;
    std::string_view names;
};

// From src/api/{node,partition,reservation}_info.c of Slurm 20.11 to 26.05. Node states are in
// model/node_state.cpp.
constexpr auto k_known_words = std::to_array<KnownWords>({
    {ScontrolWord::node_field, Treatment::judged,
     "NodeName State Reason Partitions Owner MCS_label ReservationName ActiveFeatures Gres GresUsed CfgTRES "
     "AllocTRES CPUAlloc CPUEfctv CPUTot CoreSpecCount CPUSpecList Sockets CoresPerSocket ThreadsPerCore "
     "RealMemory AllocMem MemSpecLimit TmpDisk Weight"},
    {ScontrolWord::node_field, Treatment::harmless,
     "Arch OS Version NodeAddr NodeHostName BcastAddr Port Boards CpuBind CPULoad FreeMem "
     "AvailableFeatures NextState BootTime SlurmdStartTime LastBusyTime ResumeAfterTime SuspendTime CapWatts "
     "CurrentWatts AveWatts LowestJoules ConsumedJoules ExtSensorsJoules ExtSensorsWatts ExtSensorsTemp "
     "Comment Extra InstanceId InstanceType TLSCertTokenSet TLSCertLastRenewal Parameters Topology"},
    {ScontrolWord::node_field, Treatment::caveat, "GresDrain"},
    // A job cannot have the cores that are kept for GPUs other than its own.
    {ScontrolWord::node_field, Treatment::fit_caveat, "RestrictedCoresPerGPU"},

    {ScontrolWord::partition_field, Treatment::judged,
     "PartitionName State Nodes Default AllowGroups AllowAccounts DenyAccounts AllowQos DenyQos QoS RootOnly "
     "DisableRootJobs ReqResv Exclusive ExclusiveUser ExclusiveTopo OverSubscribe DefaultTime MaxTime "
     "MinNodes MaxNodes MaxCPUsPerNode MaxCPUsPerSocket JobDefaults DefMemPerCPU DefMemPerNode MaxMemPerCPU "
     "MaxMemPerNode TRES AllocNodes"},
    // Priority and preemption decide which job goes first, and can only make more room.
    {ScontrolWord::partition_field, Treatment::harmless,
     "Alternate CpuBind Hidden LLN NodeSets TotalCPUs TotalNodes TRESBillingWeights PriorityJobFactor "
     "PriorityTier PreemptMode GraceTime OverTimeLimit ResumeTimeout SuspendTimeout SuspendTime "
     "PowerDownOnIdle"},
    {ScontrolWord::partition_field, Treatment::fit_caveat, "SelectTypeParameters Topology"},

    {ScontrolWord::reservation_field, Treatment::judged,
     "ReservationName StartTime EndTime Duration State Nodes NodeCnt NodeName CoreCnt CoreIDs TRES Flags "
     "PartitionName Users Groups Accounts QOS AllowedPartitions"},
    {ScontrolWord::reservation_field, Treatment::harmless,
     "Features Licenses BurstBuffer Watts MaxStartDelay Comment"},

    {ScontrolWord::reservation_flag, Treatment::judged,
     "MAINT OVERLAP FLEX ANY_NODES ALL_NODES PART_NODES IGNORE_JOBS TIME_FLOAT HOURLY DAILY WEEKDAY WEEKEND "
     "WEEKLY"},
    // MAGNETIC only spares its jobs the --reservation that we print.
    {ScontrolWord::reservation_flag, Treatment::harmless,
     "MAGNETIC SPEC_NODES STATIC REPLACE REPLACE_DOWN FIRST_CORES PURGE_COMP FORCE_START USER_DELETE "
     "NO_HOLD_JOBS_AFTER_END NO_MAINT NO_HOURLY NO_DAILY NO_WEEKLY NO_ANY_NODES NO_STATIC NO_PART_NODES "
     "NO_MAGNETIC NO_USER_DELETE"},
});

std::optional<Treatment> treatment_of(std::string_view name, ScontrolWord kind) {
    static const auto by_kind = [] {
        std::array<std::unordered_map<std::string_view, Treatment>, 4> maps;
        for (const KnownWords& row : k_known_words) {
            for (const auto word : split_words(row.names)) {
                maps.at(static_cast<size_t>(row.kind)).emplace(word, row.treatment);
            }
        }
        return maps;
    }();
    const auto& names = by_kind.at(static_cast<size_t>(kind));
    const auto known = names.find(name);
    return known == names.end() ? std::nullopt : std::optional(known->second);
}

// As Slurm prints a field that a site has left alone.
bool is_unset(std::string_view value) {
    constexpr auto k_unset = std::to_array<std::string_view>(
        {"", "(null)", "N/A", "n/s", "NO", "NONE", "OFF", "0", "ALL", "UNLIMITED", "INFINITE", "GLOBAL"});
    return std::ranges::any_of(k_unset, [&](auto word) { return equals_ignoring_case(word, value); });
}

}  // namespace

std::vector<Caveat> caveats_in(const KeyValues& record, ScontrolWord kind) {
    std::vector<Caveat> caveats;
    for (const auto& [name, value] : record.pairs()) {
        const auto treatment = treatment_of(name, kind);
        if ((treatment && *treatment < Treatment::caveat) || is_unset(value)) {
            continue;
        }
        // The value of an unknown field could be private.
        caveats.push_back({verbatim(std::string(name) + (treatment ? "=" + std::string(value) : "")),
                           treatment == Treatment::fit_caveat});
    }
    for (const std::string& flag :
         kind == ScontrolWord::reservation_field ? record.list("Flags") : std::vector<std::string>{}) {
        if (!treatment_of(std::string_view(flag).substr(0, flag.find('=')), ScontrolWord::reservation_flag)) {
            caveats.push_back({verbatim("Flags=" + flag)});
        }
    }
    return caveats;
}

}  // namespace gpu_report
