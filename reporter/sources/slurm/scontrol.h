// What scontrol tells of nodes, partitions, reservations and the configuration.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/sources/slurm/client.h"
#include "reporter/support/error.h"

namespace gpu_report {

// scontrol, unlike sinfo, tells the CPUs and memory set aside for the system, and lists each node once.
SlurmRequest nodes_request();
// Only the nodes that have GPUs, in natural order.
std::vector<Node> parse_nodes(std::string_view text, Warnings& warnings);

SlurmRequest partitions_request();
std::vector<Partition> parse_partitions(std::string_view text);

SlurmRequest reservations_request();
std::vector<Reservation> parse_reservations(std::string_view text);

SlurmRequest config_request();
SlurmConfig parse_config(std::string_view text);

SlurmRequest caller_request();
Caller parse_caller(std::string_view text);

}  // namespace gpu_report
