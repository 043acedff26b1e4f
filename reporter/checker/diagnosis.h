// From what a node said to what is wrong with it.
#pragma once

#include <string>
#include <vector>

#include "reporter/checker/probe.h"

namespace gpu_report {

struct Diagnosis {
    std::vector<Fault> faults;
    std::vector<Message> notes;  // worth an admin's eye, and no reason to drain
    Message problem;  // why some GPUs could not be checked, though nothing shows that they are sick
    std::vector<Fault> withdrawn;  // by the driver itself
    std::string boot_id;
    std::vector<std::string> events;  // all that could be a Fault::event
    bool saw_gpus = false;            // the vendor's tool listed them, so a fault that is not found is gone
};

// Whether a healthy driver could have kept the probe waiting.
bool may_be_slow(const Probe& probe, const GpuVendors& vendors);
// Empty if the probe did not get so far.
std::string boot_id_in(const Probe& probe);

// `devices` is what the ledger knows of the node's GPUs, and may be empty.
Diagnosis diagnose(const Probe& probe, const Node& node, const std::vector<HeldGpu>& devices,
                   const CheckSettings& settings, const GpuVendors& vendors);

}  // namespace gpu_report
