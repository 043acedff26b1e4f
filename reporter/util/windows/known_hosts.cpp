#include "reporter/util/known_hosts.h"

#include "reporter/util/error.h"
#include "reporter/util/files.h"
#include "reporter/util/windows/ssh_session.h"
#include "spank/base/text.h"

namespace gpu_report {

namespace {

using LibsshText = std::unique_ptr<char, void (*)(char*)>;

}  // namespace

HostKey read_host_key(const SshLogin& login, std::chrono::seconds limit) {
    SshSession session(login, limit);
    const ssh_known_hosts_e state = session.connect();
    if (state == SSH_KNOWN_HOSTS_OK) {
        return {};
    }
    ssh_key key = nullptr;
    unsigned char* hash = nullptr;
    size_t size = 0;
    char* line = nullptr;
    const bool is_read = ssh_get_server_publickey(session.get(), &key) == SSH_OK &&
                         ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) == SSH_OK &&
                         ssh_session_export_known_hosts_entry(session.get(), &line) == SSH_OK;
    const LibsshText entry(line, ssh_string_free_char);
    const LibsshText fingerprint(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size),
                                 ssh_string_free_char);
    ssh_clean_pubkey_hash(&hash);
    ssh_key_free(key);
    if (!is_read || !fingerprint) {
        throw SourceError("cannot_fetch_host_key"_msg(ssh_get_error(session.get())));
    }
    return {fingerprint.get(), entry.get(), state == SSH_KNOWN_HOSTS_CHANGED};
}

std::string known_hosts_file(const SshLogin& login) {
    return expand_home(SshSession(login, {}).option(SSH_OPTIONS_KNOWNHOSTS));
}

void forget_host_keys(const SshLogin& login) {
    const std::string name = SshSession(login, {}).host_and_port();
    const std::string path = known_hosts_file(login);
    const auto text = read_file(path);
    if (!text) {
        throw_errno("read", path);
    }
    std::string kept;
    for (const auto line : split(trim(*text), "\n")) {
        ssh_knownhosts_entry* entry = nullptr;
        if (ssh_known_hosts_parse_line(name.c_str(), std::string(trim(line)).c_str(), &entry) != SSH_OK) {
            kept.append(line).push_back('\n');
        }
        ssh_knownhosts_entry_free(entry);
    }
    replace_private_file(path + ".old", *text);
    replace_private_file(path, kept);
}

}  // namespace gpu_report
