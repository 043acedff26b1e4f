// Which device each of Slurm's indices stands for.
#pragma once

#include <string>
#include <vector>

#include "spank/node/device.h"
#include "spank/node/layout.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Adds each GPU's UUID and bus id, where a driver tells them and the match is certain. A card's UUID that
// Slurm gave is kept. Reading the drivers' files can block, so call it in a child.
void identify_gpus(std::vector<HeldGpu>& gpus, const Layout& layout, const DriverPaths& paths);

// A device file as the kernel names it, such as nvidia3 or renderD129, wherever gres.conf has it.
std::string device_name(const std::string& path);

}  // namespace gpu_report::spank
