#include "reporter/util/sockets.h"

#include <cerrno>
#include <cstring>

namespace gpu_report {

Socket new_socket(int family) {
    return Socket(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

Socket new_listening_socket(int family) {
    Socket made = new_socket(family);
    const int yes = 1;
    setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    return made;
}

std::string socket_error() {
    return std::strerror(errno);
}

std::optional<uint32_t> uid_of_peer(SocketHandle socket) {
    // For TCP, the kernel answers with no one.
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                   peer.uid != static_cast<uid_t>(-1)
               ? std::optional(peer.uid)
               : std::nullopt;
}

void cut_off(SocketHandle socket) {
    shutdown(socket, SHUT_RDWR);
}

}  // namespace gpu_report
