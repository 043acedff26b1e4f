#pragma once

#include <optional>
#include <string>

#include "reporter/checker/report.h"
#include "reporter/config/check_settings.h"
#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// Drains and resumes the nodes of one round.
class Actions {
public:
    Actions(SlurmClient& slurm, const CheckSettings& settings) : m_slurm(slurm), m_settings(settings) {}

    // Does what the node's check calls for, and notes that in both arguments.
    void take(NodeCheck& check, NodeHealth& health);

private:
    void drain(NodeCheck& check, NodeHealth& health);
    void resume(NodeCheck& check, NodeHealth& health);
    Message refusal_by_cap();
    Node read_node(const std::string& name);

    SlurmClient& m_slurm;
    const CheckSettings& m_settings;
    int m_drains = 0;
    std::optional<int64_t> m_drained_before;
};

// Whether it is drained, failing or down.
bool is_out_of_service(const Node& node);

}  // namespace gpu_report
