#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/config/check_settings.h"
#include "reporter/messages/message.h"

namespace gpu_report {

// Throws InputError if mail is on and could not be sent.
void require_mailable(const CheckSettings::Email& settings);

struct HtmlAttachment {
    std::string file_name;  // of plain ASCII
    std::string html;       // in short lines
};

// It is in the default wording. Any text is safe in the subject and the lines. Throws SourceError.
void send_mail(const CheckSettings::Email& settings, const Message& subject,
               const std::vector<Message>& lines, const std::optional<HtmlAttachment>& attachment = {});

}  // namespace gpu_report
