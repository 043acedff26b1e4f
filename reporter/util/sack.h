// Slurm's own credentials, which take the place of MUNGE's under AuthType=auth/slurm. On each host a Slurm
// daemon, such as sackd, makes and checks them at a Unix socket. Failures throw SourceError.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "spank/base/time.h"

namespace gpu_report {

// Asks the first of the sockets that answers. `purpose` is sealed in, so that the credential is good for
// nothing else.
std::string make_slurm_credential(const std::vector<std::string>& sockets, const std::string& purpose);

// Takes each credential only once, which Slurm's daemons do not see to.
class SlurmCredentialChecker {
public:
    explicit SlurmCredentialChecker(std::vector<std::string> sockets) : m_sockets(std::move(sockets)) {}

    uint32_t check(const std::string& credential, const std::string& purpose);

private:
    std::vector<std::string> m_sockets;
    std::mutex m_mutex;
    std::map<std::string, Time> m_used;  // what each has sealed in, and when it expires
};

}  // namespace gpu_report
