#include "reporter/util/secrets.h"

#include <fmt/format.h>
#include <array>

#include "reporter/util/error.h"
#include "reporter/util/windows/system.h"

namespace gpu_report {

namespace {

constexpr std::string_view k_credential_prefix = "gpu-report/";

}  // namespace

std::string new_secret() {
    std::array<unsigned char, 32> bits{};
    if (BCryptGenRandom(nullptr, bits.data(), bits.size(), BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0) {
        throw SourceError("cannot_read_random_bytes"_msg);
    }
    return fmt::format("{:02x}", fmt::join(bits, ""));
}

bool has_credential_store() {
    return true;
}

// The Credential Manager shows them by their names.
std::string save_credential(const std::string& label, const std::string& secret) {
    std::string name = fmt::format("{}{}/{}", k_credential_prefix, label, new_secret().substr(0, 8));
    std::wstring target = widen(name);
    std::wstring user = widen(label);
    std::wstring blob = widen(secret);
    CREDENTIALW credential{};
    credential.Type = CRED_TYPE_GENERIC;
    credential.TargetName = target.data();
    credential.UserName = user.data();
    credential.CredentialBlob = reinterpret_cast<BYTE*>(blob.data());
    credential.CredentialBlobSize = static_cast<DWORD>(blob.size() * sizeof(wchar_t));
    credential.Persist = CRED_PERSIST_LOCAL_MACHINE;
    if (CredWriteW(&credential, 0) == FALSE) {
        throw SourceError("credential_manager_refused"_msg(GetLastError()));
    }
    return name;
}

// A list that someone else wrote must not make us send another program's secret to a server.
std::optional<std::string> read_credential(const std::string& name) {
    CREDENTIALW* credential = nullptr;
    if (!name.starts_with(k_credential_prefix) ||
        CredReadW(widen(name).c_str(), CRED_TYPE_GENERIC, 0, &credential) == FALSE) {
        return std::nullopt;
    }
    std::string secret = narrow({reinterpret_cast<const wchar_t*>(credential->CredentialBlob),
                                 credential->CredentialBlobSize / sizeof(wchar_t)});
    CredFree(credential);
    return secret;
}

void remove_credential(const std::string& name) {
    if (name.starts_with(k_credential_prefix)) {
        CredDeleteW(widen(name).c_str(), CRED_TYPE_GENERIC, 0);
    }
}

}  // namespace gpu_report
