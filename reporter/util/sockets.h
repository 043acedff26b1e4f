// The platform's headers for sockets, and the few calls that differ.
#pragma once

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netdb.h>
#endif

#include <string>

#include "reporter/util/address.h"

namespace gpu_report {

// It never blocks, and no child inherits it.
Socket new_socket(int family);

// The same, and no other program can share its port.
Socket new_listening_socket(int family);

// A Unix socket, to which anyone may connect, since the kernel tells who has. Not on Windows.
Socket socket_bound_to_path(const std::string& path);

// Why the last call on a socket failed.
std::string socket_error();

}  // namespace gpu_report
