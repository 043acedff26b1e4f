#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "spank/base/file.h"

struct sockaddr;

namespace gpu_report {

#ifdef _WIN32
// There a socket is no file.
class Socket {
public:
    using Handle = uintptr_t;

    explicit Socket(Handle handle) : m_handle(handle) {}
    Socket(Socket&& other) noexcept : m_handle(other.release()) {}
    ~Socket();

    Handle get() const { return m_handle; }
    Handle release() { return std::exchange(m_handle, UINTPTR_MAX); }

private:
    Handle m_handle;
};
#else
using Socket = Fd;
#endif

using SocketHandle = decltype(std::declval<Socket>().get());

struct Listener {
    Socket socket;
    std::string url;  // with the port that it got
    int port = 0;
    bool is_loopback = false;
};

// Binds to HOST:PORT, [HOST]:PORT or a bare port on loopback. Port 0 is any free one. It takes no connection
// yet. Throws InputError or SourceError.
Listener bind_to(const std::string& address);

// False, with errno set, if it cannot take connections.
bool start_listening(const Listener& listener);

// Ends a connection that another thread is serving.
void cut_off(SocketHandle socket);

// Who has connected to a Unix socket. Nothing for any other.
std::optional<uint32_t> uid_of_peer(SocketHandle socket);

// Whether any user of this machine could connect from it.
bool is_own_address(const std::string& address);

// An IPv4 address in its own form, also when it came over an IPv6 socket.
std::string address_text(const sockaddr* address);

// An address, or a range such as 10.0.0.0/8.
class Network {
public:
    // Nothing if the text is neither.
    static std::optional<Network> parse(const std::string& text);

    bool holds(const std::string& address) const;

private:
    std::array<unsigned char, 16> m_bytes{};  // IPv4 is mapped into IPv6
    size_t m_bits = 0;
};

bool is_loopback(const std::string& address);

}  // namespace gpu_report
