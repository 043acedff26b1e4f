// Failures of PAM itself throw SourceError.
#pragma once

#include <optional>
#include <string>

namespace gpu_report {

struct PamAnswer {
    std::optional<std::string> account;  // absent if the login is refused
    bool has_asked_for_password = false;
};

PamAnswer ask_pam(const std::string& service, const std::string& user, const std::string& password,
                  const std::string& address);

// Repeats the account check of a login, which needs no password. Throws SourceError if PAM cannot tell.
bool pam_allows_account(const std::string& service, const std::string& user, const std::string& address);

}  // namespace gpu_report
