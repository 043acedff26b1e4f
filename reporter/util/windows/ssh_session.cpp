#include "reporter/util/windows/ssh_session.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <map>
#include <system_error>
#include <utility>

#include "reporter/util/error.h"
#include "reporter/util/files.h"
#include "reporter/util/sockets.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {

namespace {

struct SshOption {
    std::string_view flag;
    std::string_view keyword;
    ssh_options_e name;
};

constexpr std::array<SshOption, 5> k_ssh_options = {{{"-p", "port", SSH_OPTIONS_PORT_STR},
                                                     {"-l", "user", SSH_OPTIONS_USER},
                                                     {"-i", "identityfile", SSH_OPTIONS_ADD_IDENTITY},
                                                     {"", "userknownhostsfile", SSH_OPTIONS_KNOWNHOSTS},
                                                     {"-F", "", SSH_OPTIONS_PROCESS_CONFIG}}};

ssh_session new_session() {
    static const int is_ready [[maybe_unused]] = ssh_init();
    return ssh_new();
}

void end_session(ssh_session session) {
    ssh_disconnect(session);
    ssh_free(session);
}

std::string connect_error(int code) {
    return code == WSAECONNREFUSED   ? "Connection refused"
           : code == WSAETIMEDOUT    ? "Connection timed out"
           : code == WSAEHOSTUNREACH ? "No route to host"
                                     : std::system_category().message(code);
}

// libssh's own way tries only the first address, and does not tell why it failed.
Socket connect_to(const std::string& host, unsigned port, long seconds) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
        throw SourceError(verbatim("ssh: Could not resolve hostname " + host));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    int error = 0;
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
        Socket link = new_socket(address->ai_family);
        error = connect(link.get(), address->ai_addr, static_cast<int>(address->ai_addrlen)) == 0
                    ? 0
                    : WSAGetLastError();
        fd_set connected{1, {link.get()}};
        fd_set failed = connected;
        timeval limit{address->ai_next != nullptr ? seconds / 3 + 1 : seconds, 0};
        int size = sizeof error;
        if (error == WSAEWOULDBLOCK) {
            error = WSAETIMEDOUT;
            if (select(0, nullptr, &connected, &failed, &limit) > 0) {
                getsockopt(link.get(), SOL_SOCKET, SO_ERROR, reinterpret_cast<char*>(&error), &size);
            }
        }
        if (error == 0) {
            return link;
        }
    }
    throw SourceError(
        verbatim(fmt::format("ssh: connect to host {} port {}: {}", host, port, connect_error(error))));
}

// With none given, a person is asked, once for this process.
int give_passphrase(const char* /*prompt*/, char* buffer, size_t size, int /*echo*/, int /*verify*/,
                    void* data) {
    static std::mutex mutex;
    static std::string typed;
    const auto* given = static_cast<const std::string*>(data);
    const std::lock_guard lock(mutex);
    if (given == nullptr && typed.empty() && input_is_terminal()) {
        typed = read_line("ask_key_passphrase"_msg, true);
    }
    const std::string& text = given == nullptr ? typed : *given;
    buffer[text.copy(buffer, size - 1)] = '\0';
    return text.empty() ? SSH_ERROR : SSH_OK;
}

}  // namespace

SshSession::SshSession(const SshLogin& login, std::chrono::seconds timeout)
    : m_seconds(static_cast<long>(std::min<int64_t>(timeout.count(), 86'400))),
      m_session(new_session(), end_session) {
    ssh_options_set(get(), SSH_OPTIONS_TIMEOUT, &m_seconds);
    set(SSH_OPTIONS_SSH_DIR, home_dir() + "/.ssh");
    set(SSH_OPTIONS_KNOWNHOSTS, home_dir() + "/.ssh/known_hosts");
    set(SSH_OPTIONS_HOST, login.host);
    take_options(login);
    if (!login.user.empty()) {
        set(SSH_OPTIONS_USER, login.user);
    }
    // Else libssh would pass over it, and connect to whatever has that name on this network.
    if (!option(SSH_OPTIONS_PROXYCOMMAND).empty()) {
        throw SourceError("windows_has_no_jump_host"_msg);
    }
}

void SshSession::set(ssh_options_e name, const std::string& value) {
    if (ssh_options_set(get(), name, value.c_str()) != SSH_OK) {
        throw SourceError("ssh_cannot_use"_msg(value, ssh_get_error(get())));
    }
}

void SshSession::take_options(const SshLogin& login) {
    std::multimap<ssh_options_e, std::string> values;
    for (auto word = login.options.begin(); word != login.options.end(); ++word) {
        const std::string flag = word->substr(0, 2);
        std::string value =
            word->size() > 2 || word + 1 == login.options.end() ? word->substr(flag.size()) : *++word;
        const std::string keyword = flag == "-o" ? to_lower(value.substr(0, value.find_first_of("= "))) : "";
        const auto* const known = std::ranges::find_if(k_ssh_options, [&](const SshOption& option) {
            return keyword.empty() ? option.flag == flag : option.keyword == keyword;
        });
        if (known != k_ssh_options.end()) {
            value.erase(0, keyword.empty() ? 0 : keyword.size() + 1);
            values.emplace(known->name, expand_home(value));
        } else if (keyword != "identitiesonly") {
            throw SourceError("windows_unknown_ssh_option"_msg(flag, value));
        }
    }
    const auto config = values.extract(SSH_OPTIONS_PROCESS_CONFIG);
    const std::string path = config ? config.mapped() : home_dir() + "/.ssh/config";
    if (ssh_options_parse_config(get(), path.c_str()) != SSH_OK) {
        throw SourceError("cannot_read"_msg(path, ssh_get_error(get())));
    }
    // Backwards, because with ssh the first value holds, and the first key is tried first.
    std::for_each(values.rbegin(), values.rend(), [&](const auto& value) { set(value.first, value.second); });
}

std::string SshSession::option(ssh_options_e name) const {
    char* text = nullptr;
    const std::unique_ptr<char, void (*)(char*)> owner(
        ssh_options_get(get(), name, &text) == SSH_OK ? text : nullptr, ssh_string_free_char);
    return owner ? text : "";
}

std::string SshSession::host_and_port() const {
    const std::string host = to_lower(option(SSH_OPTIONS_HOST));
    return port() == 22 ? host : fmt::format("[{}]:{}", host, port());
}

unsigned SshSession::port() const {
    unsigned number = 0;
    ssh_options_get_port(get(), &number);
    return number;
}

ssh_known_hosts_e SshSession::connect() {
    // libssh closes it.
    const socket_t link = connect_to(option(SSH_OPTIONS_HOST), port(), m_seconds).release();
    const int yes = 1;
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, reinterpret_cast<const char*>(&yes), sizeof yes);
    ssh_options_set(get(), SSH_OPTIONS_FD, &link);
    if (ssh_connect(get()) != SSH_OK) {
        const std::string cause = ssh_get_error(get());
        throw SourceError(
            verbatim(fmt::format("ssh: connect to {}: {}", host_and_port(),
                                 cause.starts_with("Timeout") ? "Connection timed out during banner exchange"
                                 : cause.starts_with("Socket error") ? "Connection closed by the server"
                                                                     : trim(cause))));
    }
    const ssh_known_hosts_e state = ssh_session_is_known_server(get());
    if (state == SSH_KNOWN_HOSTS_ERROR) {
        throw SourceError("cannot_read"_msg(option(SSH_OPTIONS_KNOWNHOSTS), ssh_get_error(get())));
    }
    return state == SSH_KNOWN_HOSTS_OTHER ? SSH_KNOWN_HOSTS_CHANGED : state;
}

// It is sent once.
int SshSession::try_password(const std::string& password) {
    if ((ssh_userauth_list(get(), nullptr) & SSH_AUTH_METHOD_PASSWORD) != 0) {
        return ssh_userauth_password(get(), nullptr, password.c_str());
    }
    bool is_sent = false;
    int state = SSH_AUTH_INFO;
    while ((state = ssh_userauth_kbdint(get(), nullptr, nullptr)) == SSH_AUTH_INFO) {
        if (const int prompts = ssh_userauth_kbdint_getnprompts(get()); prompts > 0) {
            if (prompts > 1 || std::exchange(is_sent, true)) {
                return SSH_AUTH_DENIED;
            }
            ssh_userauth_kbdint_setanswer(get(), 0, password.c_str());
        }
    }
    return state;
}

int SshSession::try_keys(const std::string& passphrase, bool may_ask) {
    // Without a callback, libssh would ask on the console itself.
    m_callbacks.userdata = may_ask ? nullptr : const_cast<std::string*>(&passphrase);
    m_callbacks.auth_function = give_passphrase;
    ssh_callbacks_init(&m_callbacks);
    ssh_set_callbacks(get(), &m_callbacks);
    return ssh_userauth_publickey_auto(get(), nullptr, nullptr);
}

void SshSession::log_in(const std::string& password, const std::string& passphrase, bool may_ask) {
    if (const ssh_known_hosts_e key = connect(); key != SSH_KNOWN_HOSTS_OK) {
        throw SourceError(verbatim(key == SSH_KNOWN_HOSTS_CHANGED ? "REMOTE HOST IDENTIFICATION HAS CHANGED"
                                                                  : "Host key verification failed"));
    }
    int state = ssh_userauth_none(get(), nullptr);
    if (state == SSH_AUTH_DENIED) {
        state = password.empty() ? try_keys(passphrase, may_ask) : try_password(password);
    }
    if (state == SSH_AUTH_AGAIN) {
        throw SourceError("login_timed_out"_msg);
    }
    if (state != SSH_AUTH_SUCCESS) {
        throw SourceError(verbatim(state == SSH_AUTH_ERROR
                                       ? ssh_get_error(get())
                                       : fmt::format("{}@{}: Permission denied ({})",
                                                     option(SSH_OPTIONS_USER), option(SSH_OPTIONS_HOST),
                                                     password.empty() ? "publickey" : "password")));
    }
    ssh_set_blocking(get(), 0);
}

}  // namespace gpu_report
