#include "reporter/util/sockets.h"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "reporter/util/error.h"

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

Socket socket_bound_to_path(const std::string& path) {
    sockaddr_un address{AF_UNIX, {}};
    if (path.size() >= sizeof address.sun_path) {
        throw InputError("cannot_listen"_msg(path, std::strerror(ENAMETOOLONG)));
    }
    path.copy(address.sun_path, path.size());
    const auto* const name = reinterpret_cast<const sockaddr*>(&address);
    if (struct stat left{}; lstat(path.c_str(), &left) == 0 && S_ISSOCK(left.st_mode) &&
                            connect(new_socket(AF_UNIX).get(), name, sizeof address) != 0 &&
                            errno == ECONNREFUSED) {
        unlink(path.c_str());
    }
    Socket made = new_socket(AF_UNIX);
    if (bind(made.get(), name, sizeof address) != 0 || chmod(path.c_str(), 0666) != 0) {
        throw SourceError("cannot_listen"_msg(path, socket_error()));
    }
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
