// Reads what scripts/messages.sh prints. It comes from a host, so it may be anything.
#pragma once

#include <string_view>

#include "reporter/messages/message.h"

namespace gpu_report {

// "ID =ARGUMENT...", perhaps several times. With an id that we do not have, it is verbatim.
Message message_of_ids(std::string_view ids);

// The start of what a script printed before it gave up. Its tools' lines are verbatim, and so are those of a
// runner that tells no ids.
Message message_in_output(std::string_view output);

}  // namespace gpu_report
