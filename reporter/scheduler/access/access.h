// The ways in which someone can submit a job, and what each opens, whatever the size of the job.
#pragma once

#include "reporter/model/cluster.h"

namespace gpu_report {

// The options of sbatch that decide which nodes a job may join.
struct Submission {
    const Caller* caller = nullptr;
    const Partition* partition = nullptr;
    std::string account = {};
    std::string qos = {};
    const Reservation* reservation = nullptr;
    std::string mcs_label = {};  // if it asks for one
    bool whole_nodes = false;
    bool one_user_a_node = false;
    bool is_accepted = false;  // by Slurm, which has then checked its user and its association

    bool takes_whole_nodes(const SlurmConfig& config) const {
        return whole_nodes || partition->whole_nodes || config.whole_nodes;
    }
};

// What sbatch makes of an account and a QOS, either of which may be empty.
Submission submission_with(const Caller& caller, const Partition& partition, const std::string& account,
                           const std::string& qos, const Cluster& cluster);

// That one first. Then, for whichever is empty, those with each other account and QOS that the caller holds.
// A caller with no name holds those of the account.
std::vector<Submission> submissions_with(const Caller& caller, const Partition& partition,
                                         const std::string& account, const std::string& qos,
                                         const Cluster& cluster);

// Why a partition is closed to a job.
enum class Refusal { none, root, not_root, group, mcs_group, account, denied_account, qos, denied_qos };

struct RefusalText {
    Message plain;  // "it is for the QOS owner"
    Message named;  // "partition gpu is for the QOS owner"
};

Refusal partition_refusal(const Submission& job, const Cluster& cluster);
// The same, going only by who submits it.
Refusal user_refusal(const Submission& job, const Cluster& cluster);
RefusalText refusal_text(Refusal refusal, const Submission& job, const Cluster& cluster);
// For one that is not up.
RefusalText state_refusal(const Partition& partition);
// Why slurmdbd's rules refuse the job in any partition; empty if they do not.
Message association_refusal(const Submission& job, const Cluster& cluster);

bool is_for_everyone(const Partition& partition);
// Who may use it: "for the accounts lab". Empty if anyone may.
Message restriction_of(const Partition& partition);

bool needs_reservation(const Submission& job, const Cluster& cluster);
bool may_use(const Reservation& reservation, const Submission& job, const Cluster& cluster);

// The MCS label that keeps the job apart from others. Nothing if none does, and empty if it is not known.
std::optional<std::string> mcs_label_of(const Submission& job, const Cluster& cluster);

// Without an account, under any of the caller's.
bool may_take_label(const std::string& label, const Caller& caller, const std::optional<std::string>& account,
                    const Cluster& cluster);

// Whether what is free can differ from one user to the next.
bool depends_on_caller(const Cluster& cluster);

}  // namespace gpu_report
