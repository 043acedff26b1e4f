#include "reporter/util/address.h"

#include <fmt/core.h>

#include <cerrno>
#include <memory>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/sockets.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_mapped_prefix_bits = 96;

int port_of(const sockaddr_storage& address) {
    return ntohs(address.ss_family == AF_INET ? reinterpret_cast<const sockaddr_in&>(address).sin_port
                                              : reinterpret_cast<const sockaddr_in6&>(address).sin6_port);
}

}  // namespace

Listener bind_to(const std::string& address) {
    const size_t colon = address.rfind(':');
    std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
    std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
    const std::string port = address.substr(colon + 1);
    if (host.empty() || !parse_number<uint16_t>(port)) {
        throw InputError("cannot_read_address"_msg(quote(address)));
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int error =
            getaddrinfo(host == "localhost" ? "127.0.0.1" : host.c_str(), port.c_str(), &hints, &found)) {
        throw InputError("cannot_listen"_msg(quote(host), gai_strerror(error)));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    Socket fd = new_listening_socket(found->ai_family);
    sockaddr_storage bound{};
    socklen_t size = sizeof bound;
    if (bind(fd.get(), found->ai_addr, static_cast<socklen_t>(found->ai_addrlen)) != 0 ||
        getsockname(fd.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
        throw SourceError("cannot_listen_choose_another"_msg(address, socket_error()));
    }
    const std::string text = address_text(found->ai_addr);
    const bool is_v6 = text.find(':') != std::string::npos;
    return {std::move(fd), fmt::format("http://{}:{}/", is_v6 ? "[" + text + "]" : text, port_of(bound)),
            port_of(bound), is_loopback(text)};
}

bool start_listening(const Listener& listener) {
    return listen(listener.socket.get(), SOMAXCONN) == 0;
}

bool is_own_address(const std::string& address) {
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    addrinfo* found = nullptr;
    if (getaddrinfo(address.c_str(), "0", &hints, &found) != 0) {
        return true;
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    const Socket socket = new_socket(found->ai_family);
    return bind(socket.get(), found->ai_addr, static_cast<socklen_t>(found->ai_addrlen)) == 0 ||
           errno != EADDRNOTAVAIL;
}

std::string address_text(const sockaddr* address) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                text.data(), NI_MAXHOST, nullptr, 0, NI_NUMERICHOST);
    const std::string_view name = text.data();
    return std::string(
        name.substr(name.starts_with("::ffff:") && name.find('.') != std::string_view::npos ? 7 : 0));
}

std::optional<Network> Network::parse(const std::string& text) {
    const size_t slash = text.find('/');
    const std::string address = text.substr(0, slash);
    const size_t skipped = address.find(':') == std::string::npos ? k_mapped_prefix_bits : 0;
    const size_t most = 128 - skipped;
    const auto bits = slash == std::string::npos ? most : parse_number<size_t>(text.substr(slash + 1));
    Network network;
    if (!bits || *bits > most ||
        inet_pton(AF_INET6, ((skipped > 0 ? "::ffff:" : "") + address).c_str(), network.m_bytes.data()) !=
            1) {
        return std::nullopt;
    }
    network.m_bits = skipped + *bits;
    return network;
}

bool Network::holds(const std::string& address) const {
    const auto other = parse(address);
    for (size_t bit = 0; other && bit < m_bits; ++bit) {
        if (((m_bytes.at(bit / 8) ^ other->m_bytes.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) {
            return false;
        }
    }
    return other.has_value();
}

bool is_loopback(const std::string& address) {
    return address == "::1" || Network::parse("127.0.0.0/8").value().holds(address);
}

}  // namespace gpu_report
