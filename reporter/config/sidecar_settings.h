#pragma once

#include <array>
#include <string>
#include <vector>

#include "reporter/util/calendar.h"

namespace gpu_report {

enum class LoginMethod { none, pam, ssh, proxy, munge, link };
// The last is that of `ui`, and no config can choose it.
constexpr std::array<const char*, 6> k_login_methods = {"none", "pam", "ssh", "proxy", "munge", "link"};

// The config's [serve] section.
struct SidecarSettings {
    std::string listen = "127.0.0.1:8080";
    std::string socket;  // a path, on which it listens too
    std::string url;
    std::vector<std::string> frame_origins;
    bool is_public = false;

    LoginMethod login = LoginMethod::none;
    std::string pam_service = "gpu-report";
    std::string login_host;
    std::vector<std::string> ssh_options;
    std::string proxy_header = "X-Remote-User";
    std::vector<std::string> proxy_addresses;
    std::vector<std::string> proxy_users;  // on the socket
    std::string proxy_secret_file;
    std::string proxy_logout_url;
    std::string token_file;
    Seconds session_length = 12 * k_hour;

    Seconds poll_every = 15;
    Seconds sync_every = k_minute;
    bool with_telemetry = true;
    std::string banner;
    bool opens_browser = false;

    bool is_personal() const { return login == LoginMethod::link; }
};

}  // namespace gpu_report
