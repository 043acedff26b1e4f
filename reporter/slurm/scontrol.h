// What scontrol tells of nodes, partitions, reservations and the configuration.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"
#include "reporter/util/error.h"

namespace gpu_report {

// scontrol, unlike sinfo, tells the CPUs and memory set aside for the system, and lists each node once.
SlurmRequest nodes_request();
// In natural order.
enum class NodeChoice { with_gpus, all };
std::vector<Node> parse_nodes(std::string_view text, Warnings& warnings,
                              NodeChoice choice = NodeChoice::with_gpus);

SlurmRequest partitions_request();
std::vector<Partition> parse_partitions(std::string_view text);

SlurmRequest reservations_request();
std::vector<Reservation> parse_reservations(std::string_view text);

SlurmRequest topology_request();
// The nodes of each block or ring, which are what Exclusive=TOPO gives to one job.
std::vector<std::vector<std::string>> parse_blocks(std::string_view text);
// The nodes below each top switch of a tree.
std::vector<std::vector<std::string>> parse_fabrics(std::string_view text);

SlurmRequest config_request();
// Its settings as the Key=Value words of one record.
std::string config_as_record(std::string_view text);
SlurmConfig parse_config(std::string_view text);

SlurmRequest caller_request();
Caller parse_caller(std::string_view text);

}  // namespace gpu_report
