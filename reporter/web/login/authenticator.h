#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/http/message.h"
#include "reporter/query/access_policy.h"
#include "reporter/util/address.h"
#include "reporter/util/sack.h"
#include "reporter/util/secrets.h"
#include "reporter/web/login/sessions.h"
#include "reporter/web/login/transport.h"

namespace gpu_report {

// Decides who a request is from, and whether it may come in. Refusals throw HttpError.
class Authenticator {
public:
    // Throws InputError for settings that are incomplete, or would expose the data by accident.
    Authenticator(const Settings& settings, const Listener& listener);

    // Refuses what another site's page has made a browser send.
    void check_origin(const HttpRequest& request) const;

    // With no user and no rights, if the request proves nothing.
    Viewer identify(const HttpRequest& request) const;

    // The site's way, unless the request has a credential.
    LoginMethod login_of(const HttpRequest& request) const;

    std::string saved_sessions() const { return m_sessions.saved(); }
    void resume_sessions(const std::string& saved);

    bool admits(const Viewer& viewer) const;

    const Transport& transport() const { return m_transport; }

    HttpResponse log_in(const HttpRequest& request);
    HttpResponse log_out(const HttpRequest& request);

    // For `ui`: the token in its link, which opens one session.
    const std::string& link_token() const { return m_link_token; }
    HttpResponse follow_link(const std::string& token, const HttpRequest& request);

private:
    struct Token {
        std::string secret;
        std::string user;       // empty for one that sees everything
        AccountStatus account;  // when the sidecar started
    };

    void read_tokens();
    Viewer viewer_for(const std::string& user) const;
    Viewer by_token(std::string_view secret, const HttpRequest& request) const;
    Viewer by_credential(const std::string& munge, const std::string& slurm,
                         const HttpRequest& request) const;
    bool has_passwords() const;
    std::string cookie(const std::string& secret, Seconds lifetime, const HttpRequest& request) const;

    const Settings& m_settings;
    const SidecarSettings& m_serve;
    std::string m_own_user;
    AuthSockets m_auth_sockets;
    mutable SlurmCredentialChecker m_slurm_credentials;
    std::string m_public_origin;
    std::string m_cookie_name;
    bool m_checks_host;
    Transport m_transport;
    std::vector<Token> m_tokens;
    std::string m_link_token = new_secret();
    std::atomic<bool> m_link_is_used = false;
    mutable Sessions m_sessions;
    LoginLimiter m_limiter;
};

}  // namespace gpu_report
