#include "reporter/util/sockets.h"

#include <system_error>

namespace gpu_report {

Socket::~Socket() {
    if (m_handle != INVALID_SOCKET) {
        closesocket(m_handle);
    }
}

Socket new_socket(int family) {
    Socket made(
        WSASocketW(family, SOCK_STREAM, 0, nullptr, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
    u_long yes = 1;
    ioctlsocket(made.get(), static_cast<long>(FIONBIO), &yes);
    return made;
}

Socket new_listening_socket(int family) {
    Socket made = new_socket(family);
    const int yes = 1;
    setsockopt(made.get(), SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<const char*>(&yes), sizeof yes);
    return made;
}

std::string socket_error() {
    return std::system_category().message(WSAGetLastError());
}

std::optional<uint32_t> uid_of_peer(SocketHandle /*socket*/) {
    return std::nullopt;
}

void cut_off(SocketHandle socket) {
    shutdown(socket, SD_BOTH);
}

}  // namespace gpu_report
