#include "reporter/hosts/host_key.h"

#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

HostKey fetch_host_key(const Connection& connection, bool may_have_changed) {
    try {
        HostKey key = read_host_key(connection.login(), connection.rules().timeout);
        if (key.is_changed && !may_have_changed) {
            throw SourceError(changed_key_text(connection.host()));
        }
        return key;
    } catch (const SourceError& error) {
        throw SourceError(about(connection.host().alias, message_of(error)));
    }
}

void trust_host_key(const Connection& connection, const std::string& fingerprint, bool replace) {
    const HostKey key = fetch_host_key(connection, replace);
    if (key.fingerprint.empty()) {
        return;
    }
    if (key.fingerprint != fingerprint) {
        throw InputError(
            "shows_key_not_find_out"_msg(connection.host().alias, key.fingerprint, quote(fingerprint)));
    }
    if (key.is_changed) {
        forget_host_keys(connection.login());
    }
    const std::string path = known_hosts_file(connection.login());
    const std::string known = read_file(path).value_or("");
    if (!append_to_private_file(path, (known.empty() || known.ends_with('\n') ? "" : "\n") + key.lines)) {
        throw_errno("write", path);
    }
    connection.close();
}

}  // namespace gpu_report
