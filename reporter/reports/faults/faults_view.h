#pragma once

#include "reporter/diagnosis/faults.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

std::string faults_text(const std::vector<CardFaults>& cards, Window window, const TimeZone& zone,
                        const Style& style);
Json faults_json(const std::vector<CardFaults>& cards, Window window, const TimeZone& zone);
// A row for each fault.
std::string faults_csv(const std::vector<CardFaults>& cards, const TimeZone& zone);

}  // namespace gpu_report
