// How a cluster is cut to what its caller may see. The access policy decides when.
#pragma once

#include "reporter/model/cluster.h"

namespace gpu_report {

// Takes out what Slurm's PrivateData keeps from the cluster's caller: the jobs of other users, except in the
// accounts that the caller coordinates, and other users' limits. Allocated GPUs stay allocated.
void hide_private_jobs(Cluster& cluster);

// Leaves the caller's own associations, and those in and below the accounts that the caller coordinates, as
// slurmdbd does under PrivateData=users. The accounts above them stay too, because their limits bind the
// caller.
void hide_private_associations(Cluster& cluster);

// What the controller has counted against associations that are not the caller's own, or in their charge. As
// in Slurm, a QOS has no such secret.
void hide_private_usage(Cluster& cluster);

// Reservations that the caller cannot use still block their nodes, but lose their names and members.
void hide_private_reservations(Cluster& cluster);

}  // namespace gpu_report
