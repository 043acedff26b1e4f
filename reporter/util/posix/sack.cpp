// The messages are those of Slurm's sack_api.c, and are the same from 23.11 to 26.05.
#include "reporter/util/sack.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <ctime>
#include <limits>
#include <string_view>

#include "reporter/util/error.h"
#include "reporter/util/secrets.h"
#include "spank/base/file.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

constexpr uint32_t k_sack_create = 64001;
constexpr uint32_t k_sack_verify = 64002;
constexpr uint32_t k_any_uid = std::numeric_limits<uint32_t>::max();
constexpr uint32_t k_version_23_11 = 40 << 8;
constexpr timeval k_sack_limit{5, 0};
constexpr size_t k_longest_credential = 24 << 10;  // a request's head has room for that
constexpr std::string_view k_base64url = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

SourceError sack_error(const Message& cause) {
    return SourceError{about("auth/slurm", cause)};
}

std::string big_endian(size_t number, int bytes = 4) {
    std::string text;
    while (bytes-- > 0) {
        text += static_cast<char>(number >> (8 * bytes));
    }
    return text;
}

std::string with_length(const std::string& data) {
    return big_endian(data.size()) + data;
}

Fd connect_to_sack(const std::vector<std::string>& sockets) {
    for (const std::string& path : sockets) {
        sockaddr_un address{AF_UNIX, {}};
        path.copy(address.sun_path, sizeof(address.sun_path) - 1);
        Fd link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
        for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
            setsockopt(link.get(), SOL_SOCKET, option, &k_sack_limit, sizeof k_sack_limit);
        }
        if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
            return link;
        }
    }
    throw sack_error(sockets.empty() ? "another_auth_type"_msg
                                     : "sackd_does_not_answer"_msg(either_of(verbatim(sockets))));
}

// The daemon hangs up after its reply. To refuse, it hangs up without one.
std::string ask_sack(const std::vector<std::string>& sockets, uint32_t call, const std::string& body) {
    const Fd link = connect_to_sack(sockets);
    // The length counts itself and the call.
    const std::string request =
        big_endian(k_version_23_11, 2) + big_endian(8 + body.size()) + big_endian(call) + body;
    std::string reply(4 + k_longest_credential, '\0');
    const ssize_t size = send(link.get(), request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request)
                             ? recv(link.get(), reply.data(), reply.size(), MSG_WAITALL)
                             : -1;
    if (size < 0) {
        throw sack_error("sack_gave_no_answer"_msg);
    }
    reply.resize(static_cast<size_t>(size));
    return reply;
}

bool is_jwt(std::string_view text) {
    const auto parts = split(text, ".");
    return parts.size() == 3 && text.size() < k_longest_credential &&
           std::ranges::all_of(parts, [](std::string_view part) {
               return !part.empty() && part.find_first_not_of(k_base64url) == std::string_view::npos;
           });
}

// In either alphabet.
std::string decode_base64(std::string_view text) {
    std::string bytes;
    uint32_t bits = 0;
    int count = 0;
    for (const char c : text.substr(0, text.find('='))) {
        bits = (bits << 6U) | (k_base64url.find(c == '+' ? '-' : c == '/' ? '_' : c) & 63U);
        if ((count += 6) >= 8) {
            count -= 8;
            bytes += static_cast<char>(bits >> count);
        }
    }
    return bytes;
}

}  // namespace

std::string make_slurm_credential(const std::vector<std::string>& sockets, const std::string& purpose) {
    // Without the random part, two credentials of the same second would be one.
    const std::string reply =
        ask_sack(sockets, k_sack_create, big_endian(k_any_uid) + with_length(purpose + " " + new_secret()));
    std::string credential = reply.size() > 4 ? reply.substr(4, reply.size() - 5) : "";
    if (reply != with_length(credential + '\0') || !is_jwt(credential)) {
        throw sack_error("sack_made_no_credential"_msg);
    }
    return credential;
}

uid_t SlurmCredentialChecker::check(const std::string& credential, const std::string& purpose) {
    if (!is_jwt(credential) ||
        ask_sack(m_sockets, k_sack_verify, with_length(credential + '\0')) != big_endian(0)) {
        throw sack_error("credential_not_valid"_msg);
    }
    const JsonTree claims = parse_json(decode_base64(split(credential, ".")[1]));
    const std::string sealed = decode_base64(text_in(claims.get(), "payload"));
    const double uid = number_in(claims.get(), "uid").value_or(-1);
    if (!sealed.starts_with(purpose + " ") || uid < 0 || uid >= k_any_uid) {
        throw sack_error("credential_for_something_else"_msg);
    }
    const auto expiry = static_cast<Time>(
        std::clamp(number_in(claims.get(), "exp").value_or(0), 0.0, static_cast<double>(k_max_time)));
    const std::lock_guard lock(m_mutex);
    const Time now = std::time(nullptr);
    std::erase_if(m_used, [&](const auto& used) { return used.second < now; });
    if (expiry < now || !m_used.emplace(sealed, expiry).second) {
        throw sack_error("credential_expired"_msg);
    }
    return static_cast<uid_t>(uid);
}

}  // namespace gpu_report
