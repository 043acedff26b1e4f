#pragma once

#include <optional>
#include <string>

#include "reporter/config/sidecar_settings.h"

namespace gpu_report {

// Asks PAM or the login host. Returns the account's own name, which may be spelled otherwise than `user`, or
// nothing for a wrong password. Throws SourceError if it cannot be checked.
std::optional<std::string> check_password(const SidecarSettings& settings, const std::string& user,
                                          const std::string& password, const std::string& address);

}  // namespace gpu_report
