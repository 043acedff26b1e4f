#pragma once

#include "reporter/render/fields.h"
#include "reporter/scheduler/forecast/forecast.h"

namespace gpu_report {

Fields& add_forecast(Fields& fields, const Forecast& forecast, const TimeZone& zone);

// Sentences that say which figure is whose.
Message forecast_text(const Forecast& forecast, Time now, const TimeZone& zone);

}  // namespace gpu_report
