#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "reporter/config/check_settings.h"
#include "reporter/messages/message.h"
#include "reporter/util/time_zone.h"

namespace gpu_report {

// The checker's rotating log files, in the default wording.
class CheckLog {
public:
    // Throws InputError if a file cannot be written.
    CheckLog(const CheckSettings::Logger& settings, TimeZone zone, bool also_to_stderr);

    void info(const Message& message) const;
    void error(const Message& message) const;

private:
    std::string line_of(std::string_view level, const Message& message) const;

    struct Files;
    std::shared_ptr<Files> m_files;
    TimeZone m_zone;
    bool m_also_to_stderr;
};

}  // namespace gpu_report
