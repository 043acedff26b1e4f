#include "reporter/util/pam.h"

#include <security/pam_appl.h>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "reporter/util/error.h"
#include "reporter/util/shared_library.h"

namespace gpu_report {

namespace {

struct Pam {
    SharedLibrary library{"libpam.so.0", "pam_missing"_msg};
    LIBRARY_FUNCTION(pam_start);
    LIBRARY_FUNCTION(pam_set_item);
    LIBRARY_FUNCTION(pam_get_item);
    LIBRARY_FUNCTION(pam_authenticate);
    LIBRARY_FUNCTION(pam_acct_mgmt);
    LIBRARY_FUNCTION(pam_end);
};

struct PamPassword {
    const std::string& text;
    bool was_asked_for = false;
};

// PAM frees the replies.
int converse(int count, const pam_message** messages, pam_response** replies, void* data) {
    auto& password = *static_cast<PamPassword*>(data);
    *replies = static_cast<pam_response*>(std::calloc(static_cast<size_t>(count), sizeof(pam_response)));
    for (int i = 0; *replies != nullptr && i < count; ++i) {
        if (messages[i]->msg_style == PAM_PROMPT_ECHO_OFF) {
            (*replies)[i].resp = strdup(password.text.c_str());
            password.was_asked_for = true;
        }
    }
    return *replies != nullptr ? PAM_SUCCESS : PAM_BUF_ERR;
}

// Failures are rate-limited already, and a pause here would hold up everyone else's login.
void skip_delay(int /*status*/, unsigned /*microseconds*/, void* /*data*/) {}

const Pam& pam_library() {
    static const Pam pam;
    return pam;
}

// Not every module is thread-safe.
std::unique_lock<std::mutex> lock_pam() {
    static std::mutex mutex;
    return std::unique_lock(mutex);
}

pam_handle_t* start_pam(const std::string& service, const std::string& user, const std::string& address,
                        const pam_conv& conversation) {
    const Pam& pam = pam_library();
    pam_handle_t* handle = nullptr;
    if (pam.pam_start(service.c_str(), user.c_str(), &conversation, &handle) != PAM_SUCCESS) {
        throw SourceError("pam_did_not_start"_msg(service));
    }
    pam.pam_set_item(handle, PAM_RHOST, address.c_str());
    pam.pam_set_item(handle, PAM_FAIL_DELAY, reinterpret_cast<const void*>(skip_delay));
    return handle;
}

}  // namespace

PamAnswer ask_pam(const std::string& service, const std::string& user, const std::string& password,
                  const std::string& address) {
    const Pam& pam = pam_library();
    const auto lock = lock_pam();
    PamPassword typed{password};
    const pam_conv conversation{converse, &typed};
    pam_handle_t* const handle = start_pam(service, user, address, conversation);
    int status = pam.pam_authenticate(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
    const bool was_checked = typed.was_asked_for;
    status =
        status == PAM_SUCCESS ? pam.pam_acct_mgmt(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK) : status;
    const void* name = nullptr;
    std::optional<std::string> account;
    if (status == PAM_SUCCESS && pam.pam_get_item(handle, PAM_USER, &name) == PAM_SUCCESS &&
        name != nullptr) {
        account = static_cast<const char*>(name);
    }
    pam.pam_end(handle, status);
    if (status == PAM_AUTHINFO_UNAVAIL) {
        throw SourceError("pam_cannot_look_password_up"_msg);
    }
    return {account, was_checked};
}

bool pam_allows_account(const std::string& service, const std::string& user, const std::string& address) {
    const Pam& pam = pam_library();
    const auto lock = lock_pam();
    const std::string no_password;
    PamPassword typed{no_password};
    const pam_conv conversation{converse, &typed};
    pam_handle_t* const handle = start_pam(service, user, address, conversation);
    const int status = pam.pam_acct_mgmt(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
    pam.pam_end(handle, status);
    if (status == PAM_AUTHINFO_UNAVAIL) {
        throw SourceError("pam_cannot_look_up_your"_msg);
    }
    return status == PAM_SUCCESS;
}

}  // namespace gpu_report
