#include "reporter/util/ssh_connection.h"

#include <fmt/core.h>
#include "reporter/util/files.h"
#include "spank/base/text.h"

namespace gpu_report {

std::string SshConnection::path() const {
    const std::string identity =
        fmt::format("{}\n{}\n{}\n{}", login.host, login.user, join(login.options, "\n"), password.empty());
    return fmt::format("{}/{:016x}", runtime_dir(), std::hash<std::string>{}(identity));
}

}  // namespace gpu_report
