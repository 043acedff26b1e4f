// servers.json. Bad content throws InputError, whose message never holds a password.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/config/settings.h"
#include "spank/base/json.h"

namespace gpu_report {

// A text key of a server's entry. Its flag is the same with dashes.
struct HostField {
    const char* key;
    std::string SshHost::*member;
};
constexpr std::array<HostField, 7> k_host_fields = {{{"alias", &SshHost::alias},
                                                     {"hostname", &SshHost::hostname},
                                                     {"user", &SshHost::user},
                                                     {"identity_file", &SshHost::identity_file},
                                                     {"conda_root", &SshHost::conda_root},
                                                     {"shared_dir", &SshHost::shared_dir},
                                                     {"queue_dir", &SshHost::queue_dir}}};

std::vector<SshHost> parse_hosts(std::string_view bytes, const std::string& path);
// None if the default file does not exist. If that holds secrets, it is closed to others.
std::vector<SshHost> load_hosts(const Settings& settings);
bool others_can_read_secrets(const std::vector<SshHost>& hosts, const std::string& path);
const SshHost& find_host(const std::vector<SshHost>& hosts, const std::string& alias);

// -M takes a list, in which it would mean something else. A file that has such an alias still loads.
bool is_reserved_alias(std::string_view alias);

// Nothing for an empty text.
std::optional<int> port_in(std::string_view text);

// These keep the keys that we do not know, and may run at the same time as each other.
void add_host(const std::string& path, const SshHost& host);
void edit_host(const std::string& path, const std::string& alias,
               const std::function<void(SshHost&)>& change);
void remove_host(const std::string& path, const std::string& alias);

// Without the passwords.
Json hosts_json(const std::vector<SshHost>& hosts);

}  // namespace gpu_report
