// Messages on standard error, made printable. A request's language does not reach them.
#pragma once

#include "reporter/messages/message.h"

namespace gpu_report {

void log_note(const Message& message);
void log_warning(const Message& message);
void log_error(const Message& message);

}  // namespace gpu_report
