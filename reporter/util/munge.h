// MUNGE, with which a user on one host of a cluster proves to another who they are. An empty `socket` is
// munged's usual one. Failures throw SourceError.
#pragma once

#include <cstdint>
#include <string>

namespace gpu_report {

// `purpose` is sealed in, so that the credential is good for nothing else.
std::string make_credential(const std::string& socket, const std::string& purpose);

// munged takes each credential only once.
uint32_t check_credential(const std::string& socket, const std::string& credential,
                          const std::string& purpose);

}  // namespace gpu_report
