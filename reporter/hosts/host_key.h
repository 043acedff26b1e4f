// Accepting a server's host key, once a person has compared its fingerprint.
#pragma once

#include <string>

#include "reporter/hosts/connection.h"
#include "reporter/util/known_hosts.h"

namespace gpu_report {

// Sends no password or key. Throws SourceError, also if the key has changed and `may_have_changed` is false.
HostKey fetch_host_key(const Connection& connection, bool may_have_changed);

// Adds the server's key to the user's known_hosts, if it has this fingerprint. Throws InputError if not. Only
// with `replace` does it take the place of another.
void trust_host_key(const Connection& connection, const std::string& fingerprint, bool replace);

}  // namespace gpu_report
