// A laptop's accounts say nothing of those on a server, so only the one that runs this is known.
#include "reporter/util/accounts.h"

#include "reporter/util/subprocess.h"

namespace gpu_report {

std::string current_user() {
    return environment_variable("USERNAME");
}

bool is_root() {
    return false;
}

std::string host_name() {
    return environment_variable("COMPUTERNAME");
}

std::optional<std::string> find_user(const std::string& name_or_uid) {
    return name_or_uid == current_user() ? std::optional(name_or_uid) : std::nullopt;
}

AccountStatus AccountStatus::of(const std::string& /*user*/) {
    return {};
}

bool is_group(const std::string& /*name*/) {
    return false;
}

std::vector<std::string> groups_of(const std::string& /*user*/) {
    return {};
}

}  // namespace gpu_report
