// amdgpu's file gpu_metrics, which is one of the kernel's structs gpu_metrics_v1_N.
#pragma once

#include <optional>
#include <string_view>

namespace gpu_report {

// Of the busiest engine for video or JPEG. Nothing if the table is of an unknown version.
std::optional<double> video_percent_in(std::string_view table);

}  // namespace gpu_report
