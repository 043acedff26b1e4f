#pragma once

#include "reporter/questions/usage/request.h"

namespace gpu_report {

// Whether groups by these keys have a capacity to compare with.
bool has_capacity(const std::vector<UsageKey>& keys);

// Sets each group's share of the GPU time that its nodes, GPUs or type offered. By node or type alone,
// what was never used gets a group too. False if no capacity is known for some group.
bool add_capacity(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys,
                  const UsageFilter& filter, Window window, const UsageContext& context);

}  // namespace gpu_report
