#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/config/check_settings.h"

namespace gpu_report {

// Throws InputError if mail is on and could not be sent.
void require_mailable(const CheckSettings::Email& settings);

struct HtmlAttachment {
    std::string file_name;  // of plain ASCII
    std::string html;       // in short lines
};

// Any text is safe in the subject and the lines. Throws SourceError.
void send_mail(const CheckSettings::Email& settings, const std::string& subject,
               const std::vector<std::string>& lines, const std::optional<HtmlAttachment>& attachment = {});

}  // namespace gpu_report
