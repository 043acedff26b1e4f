#include "reporter/web/login/authenticator.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "reporter/config/auth_sockets.h"
#include "reporter/live/sidecar_client.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/http_client.h"
#include "reporter/util/log.h"
#include "reporter/util/munge.h"
#include "reporter/util/pam.h"
#include "reporter/util/secrets.h"
#include "reporter/web/login/passwords.h"

namespace gpu_report {
namespace {

constexpr size_t k_longest_name = 128;

bool is_account_name(std::string_view name) {
    return !name.empty() && name.size() <= k_longest_name && !name.starts_with('-') &&
           std::ranges::all_of(name, [](char c) {
               return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                      std::string_view("._-@").find(c) != std::string_view::npos;
           });
}

void check_proxies(const SidecarSettings& serve) {
    if (serve.proxy_addresses.empty() && serve.socket.empty()) {
        throw InputError("proxy_login_needs"_msg);
    }
    for (const std::string& text : serve.proxy_addresses) {
        if (serve.proxy_secret_file.empty() &&
            (Network::parse(text).value().holds("127.0.0.1") ||
             (text.find('/') == std::string::npos ? is_own_address(text)
                                                  : is_loopback(text.substr(0, text.find('/')))))) {
            throw InputError("any_user_could_claim_any_name"_msg(text));
        }
    }
}

}  // namespace

Authenticator::Authenticator(const Settings& settings, const Listener& listener)
    : m_settings(settings),
      m_serve(settings.serve),
      m_own_user(current_user()),
      m_auth_sockets(auth_sockets_of(settings)),
      m_slurm_credentials(m_auth_sockets.sack),
      m_public_origin(to_lower(authority_of(m_serve.url))),
      // Browsers share cookies between the ports of a host, such as two tunnels.
      m_cookie_name(fmt::format("gpu_report_{}", listener.port)),
      m_checks_host((m_serve.login == LoginMethod::none && !m_serve.is_public) || m_serve.is_personal()),
      m_transport(m_serve),
      m_sessions(std::chrono::seconds(m_serve.session_length), [this](const std::string& user,
                                                                      const std::string& address) {
          return m_serve.login != LoginMethod::pam || pam_allows_account(m_serve.pam_service, user, address);
      }) {
    if (m_serve.is_personal() && !listener.is_loopback) {
        throw InputError("ui_listens_on_loopback_only"_msg);
    }
    if (m_checks_host && !listener.is_loopback) {
        throw InputError("refusing_to_listen_with_no_login"_msg(listener.url));
    }
    if (m_serve.login == LoginMethod::ssh && m_serve.login_host.empty()) {
        throw InputError("login_method_needs"_msg("ssh", "login_host"));
    }
    if (m_serve.socket.empty() != m_serve.proxy_users.empty()) {
        throw InputError("socket_and_proxy_users_go_together"_msg);
    }
    if (m_serve.login == LoginMethod::proxy) {
        check_proxies(m_serve);
    }
    if (has_passwords() && !listener.is_loopback) {
        log_note("others_log_in_only_through_tunnel"_msg);
    }
    if (!m_serve.token_file.empty()) {
        read_tokens();
    }
}

void Authenticator::read_tokens() {
    const std::string text = read_secret_file(m_serve.token_file);
    int number = 0;
    for (const auto line : split(text, "\n")) {
        ++number;
        const auto words = split_words(line.substr(0, line.find('#')));
        if (words.empty()) {
            continue;
        }
        const bool is_plain = std::ranges::all_of(words[0], [](char c) { return c > ' ' && c <= '~'; });
        if (words.size() > 2 || words[0].size() < k_shortest_secret || !is_plain ||
            (words.size() == 2 && !is_account_name(words[1]))) {
            throw InputError("cannot_read_token_line"_msg(m_serve.token_file, number, k_shortest_secret));
        }
        const std::string user(words.size() == 2 ? words[1] : "");
        m_tokens.push_back({std::string(words[0]), user, AccountStatus::of(user)});
    }
}

void Authenticator::check_origin(const HttpRequest& request) const {
    const std::string authority = to_lower(request.header("host"));
    // A page can point its own name at loopback. With no login, only the name gives that away.
    if (const std::string host = host_in(authority);
        m_checks_host && !host.empty() && !names_loopback(host) && host != host_in(m_public_origin)) {
        throw HttpError(403, "sidecar_not_known_as"_msg(quote(host)));
    }
    if (request.method == "GET" || request.method == "HEAD") {
        return;
    }
    const std::string site = request.header("sec-fetch-site");
    const std::string origin = request.header("origin");
    const std::string from = to_lower(authority_of(origin));
    const bool is_ours =
        !site.empty() ? site == "same-origin"
                      : origin.empty() || (!from.empty() && (from == authority || from == m_public_origin));
    if (!is_ours) {
        throw HttpError(403, "refusing_request_of_another_site"_msg);
    }
}

Viewer Authenticator::viewer_for(const std::string& user) const {
    return {user,
            !user.empty() && (user == "root" || user == m_own_user || is_listed(user, m_settings.admins))};
}

Viewer Authenticator::by_token(std::string_view secret, const HttpRequest& request) const {
    const auto token = std::ranges::find_if(
        m_tokens, [&](const Token& known) { return is_same_secret(secret, known.secret); });
    if (token == m_tokens.end()) {
        throw HttpError(401, "token_not_in_file"_msg);
    }
    if (!token->user.empty() && AccountStatus::of(token->user).is_closed_since(token->account)) {
        throw HttpError(401, "account_of_token_closed"_msg);
    }
    const std::string behalf = request.header(to_lower(k_on_behalf_header));
    if (behalf.empty()) {
        return token->user.empty() ? Viewer{"", true} : viewer_for(token->user);
    }
    // Acting for someone only ever narrows what a token shows.
    const bool may_name = behalf != k_nobody && (token->user.empty() || token->user == behalf);
    return {may_name ? behalf : "", false, false, true};
}

Viewer Authenticator::by_credential(const std::string& munge, const std::string& slurm,
                                    const HttpRequest& request) const {
    const std::string purpose = credential_purpose(request.path);
    // Both are checked, so that neither is left over for someone who has overheard it.
    std::optional<uint32_t> uid;
    std::vector<Message> problems;
    const auto check = [&](const std::string& credential, const auto& checker) {
        try {
            if (!credential.empty()) {
                uid = checker();
            }
        } catch (const SourceError& error) {
            problems.push_back(error.message());
        }
    };
    check(munge, [&] { return check_credential(m_auth_sockets.munge, munge, purpose); });
    check(slurm, [&] { return m_slurm_credentials.check(slurm, purpose); });
    if (!uid) {
        throw HttpError(401, "on_sidecar_host"_msg(joined(problems, "; ")));
    }
    const std::string number = std::to_string(*uid);
    return viewer_for(find_user(number).value_or(number));
}

Viewer Authenticator::identify(const HttpRequest& request) const {
    if (m_serve.is_personal()) {
        return m_sessions.user_of(request.cookie(m_cookie_name)).empty() ? Viewer{}
                                                                         : Viewer::self(m_settings);
    }
    const std::string authorization = request.header("authorization");
    std::string munge;
    if (const auto words = split_words(authorization); words.size() == 2) {
        if (equals_ignoring_case(words[0], "Bearer") &&
            (!m_tokens.empty() || !m_transport.is_from_proxy(request))) {
            return by_token(words[1], request);
        }
        if (equals_ignoring_case(words[0], "MUNGE")) {
            munge = words[1];
        }
    }
    if (const std::string slurm = request.header(to_lower(k_slurm_credential_header));
        !munge.empty() || !slurm.empty()) {
        return by_credential(munge, slurm, request);
    }
    if (m_serve.login == LoginMethod::proxy) {
        const std::string user =
            m_transport.may_name_user(request) ? request.header(to_lower(m_serve.proxy_header)) : "";
        return viewer_for(is_account_name(user) ? user : "");
    }
    return viewer_for(m_sessions.user_of(request.cookie(m_cookie_name)));
}

LoginMethod Authenticator::login_of(const HttpRequest& request) const {
    const bool has_credential = to_lower(request.header("authorization")).starts_with("munge ") ||
                                !request.header(to_lower(k_slurm_credential_header)).empty();
    return has_credential && !m_serve.is_personal() ? LoginMethod::munge : m_serve.login;
}

void Authenticator::resume_sessions(const std::string& saved) {
    if (has_passwords()) {
        m_sessions.resume(saved);
    }
}

bool Authenticator::admits(const Viewer& viewer) const {
    return !viewer.user.empty() || viewer.is_admin || viewer.is_vouched_for ||
           m_serve.login == LoginMethod::none || m_serve.is_public;
}

bool Authenticator::has_passwords() const {
    return m_serve.login == LoginMethod::pam || m_serve.login == LoginMethod::ssh;
}

std::string Authenticator::cookie(const std::string& secret, Seconds lifetime,
                                  const HttpRequest& request) const {
    return fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", m_cookie_name, secret,
                       lifetime, m_transport.began_with_tls(request) ? "; Secure" : "");
}

HttpResponse Authenticator::log_in(const HttpRequest& request) {
    if (!has_passwords()) {
        throw HttpError(400, "sidecar_takes_no_passwords"_msg);
    }
    if (!m_transport.is_protected(request)) {
        throw HttpError(403, "no_password_over_plain_http"_msg);
    }
    const JsonTree form = request.json();
    const std::string user(trim(text_in(form.get(), "user")));
    const std::string address = m_transport.client_address(request);
    if (!m_limiter.may_try(user.substr(0, k_longest_name), address)) {
        HttpResponse response = HttpResponse::error(429, "too_many_failed_logins_try"_msg);
        response.headers.emplace_back("Retry-After",
                                      std::to_string(std::chrono::seconds(LoginLimiter::k_memory).count()));
        return response;
    }
    std::optional<std::string> account;
    try {
        if (is_account_name(user)) {
            account = check_password(m_serve, user, std::string(text_in(form.get(), "password")), address);
        }
    } catch (const SourceError& error) {
        // An outage is no wrong password.
        m_limiter.forgive(user, address);
        log_error("cannot_check_password"_msg(error.message()));
        throw HttpError(503, "passwords_cannot_be_checked_now"_msg);
    }
    if (!account) {
        // A name that is no account's may be a password, typed into the wrong field.
        const auto known = find_user(user);
        log_warning(known ? "failed_login_as"_msg(address, *known)
                          : "failed_login_as_unknown_user"_msg(address));
        throw HttpError(401, "wrong_user_name_or_password"_msg);
    }
    m_limiter.forgive(user, address);
    log_note("logged_in_from"_msg(*account, address));
    HttpResponse response = HttpResponse::json(Json::object().set("user", *account));
    response.headers.emplace_back(
        "Set-Cookie", cookie(m_sessions.open(*account, address), m_serve.session_length, request));
    return response;
}

HttpResponse Authenticator::follow_link(const std::string& token, const HttpRequest& request) {
    // The token leaves the address bar either way. Without a session, the page says what to do.
    HttpResponse response = HttpResponse::of("text/plain", "");
    response.status = 303;
    response.headers.emplace_back("Location", "./");
    if (is_same_secret(token, m_link_token) && !m_link_is_used.exchange(true)) {
        response.headers.emplace_back(
            "Set-Cookie", cookie(m_sessions.open(m_own_user, request.peer), m_serve.session_length, request));
    }
    return response;
}

HttpResponse Authenticator::log_out(const HttpRequest& request) {
    m_sessions.close(request.cookie(m_cookie_name));
    HttpResponse response = HttpResponse::json(Json::object().set("user", nullptr));
    response.headers.emplace_back("Set-Cookie", cookie("", 0, request));
    return response;
}

}  // namespace gpu_report
