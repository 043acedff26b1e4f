#include "reporter/hosts/host_list.h"

#include <cjson/cJSON.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>
#include <thread>

#include "reporter/util/display_text.h"
#include "reporter/util/encoding.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "reporter/util/path.h"
#include "reporter/util/secrets.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_bytes = 1 << 20;
constexpr size_t k_max_hosts = 500;
constexpr int k_default_port = 22;

struct SecretField {
    const char* key;
    const char* credential_key;
    HostSecret SshHost::*member;
};

constexpr std::array<SecretField, 2> k_secret_fields = {
    {{"password", "password_credential", &SshHost::password},
     {"passphrase", "passphrase_credential", &SshHost::passphrase}}};

void blank_trailing_commas(std::string& text) {
    size_t comma = std::string::npos;
    bool in_string = false;
    for (size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (in_string) {
            i += c == '\\' ? 1 : 0;
            in_string = c != '"';
        } else if (!trim({&c, 1}).empty()) {
            if ((c == ']' || c == '}') && comma != std::string::npos) {
                text[comma] = ' ';
            }
            comma = c == ',' ? i : std::string::npos;
            in_string = c == '"';
        }
    }
}

JsonTree parse_list(std::string_view bytes, const std::string& path) {
    std::string text = decode_text(bytes);
    if (text.find('\0') != std::string::npos || to_valid_utf8(text) != text) {
        throw InputError("not_utf8_or_utf16"_msg(path));
    }
    blank_trailing_commas(text);
    text = trim(text).empty() ? "[]" : text;
    const char* stop = text.c_str();
    JsonTree list(cJSON_ParseWithOpts(text.c_str(), &stop, 1));
    if (!list) {
        throw InputError("server_list_not_json"_msg(path, 1 + std::count(text.c_str(), stop, '\n')));
    }
    if (cJSON_IsArray(list.get()) == 0 || static_cast<size_t>(cJSON_GetArraySize(list.get())) > k_max_hosts) {
        throw InputError("must_be_list_of_servers"_msg(path, k_max_hosts));
    }
    return list;
}

// A number counts as its digits.
std::string text_of(const cJSON* entry, const char* key) {
    const cJSON* value = cJSON_GetObjectItem(entry, key);
    if (value == nullptr || cJSON_IsNull(value) != 0) {
        return {};
    }
    if (cJSON_IsString(value) == 0 && cJSON_IsNumber(value) == 0) {
        throw InputError("key_must_be_text"_msg(key));
    }
    return cJSON_IsString(value) != 0 ? value->valuestring : fmt::format("{}", value->valuedouble);
}

void check(const SshHost& host) {
    for (const auto& [key, member] : k_host_fields) {
        if (printable(host.*member) != host.*member) {
            throw InputError("key_holds_control_character"_msg(key));
        }
    }
    if (host.alias.empty() || host.hostname.empty()) {
        throw InputError(host.alias.empty() ? "needs_alias"_msg : "needs_hostname"_msg);
    }
    if (host.hostname.starts_with('-') ||
        host.hostname.find_first_of(" /'\"`$;&|<>()") != std::string::npos ||
        std::ranges::count(host.hostname, ':') == 1) {
        throw InputError("no_hostname_give_name_or"_msg(quote(host.hostname)));
    }
    if ((host.password.text + host.passphrase.text).find_first_of("\r\n") != std::string::npos) {
        throw InputError("password_holds_line_break"_msg);
    }
}

std::vector<SshHost> hosts_in(const cJSON* list, const std::string& path) {
    std::vector<SshHost> hosts;
    for (const cJSON* entry = list->child; entry != nullptr; entry = entry->next) {
        SshHost host;
        try {
            for (const auto& [key, member] : k_host_fields) {
                host.*member = trim(text_of(entry, key));
            }
            host.port = port_in(trim(text_of(entry, "port")));
            for (const auto& [key, credential_key, member] : k_secret_fields) {
                HostSecret& secret = host.*member;
                if (!trim(text_of(entry, key)).empty()) {
                    secret.text = text_of(entry, key);
                } else if (secret.credential = text_of(entry, credential_key); !secret.credential.empty()) {
                    secret.text = read_credential(secret.credential).value_or("");
                }
            }
            check(host);
            if (std::ranges::any_of(hosts, [&](const SshHost& other) {
                    return equals_ignoring_case(other.alias, host.alias);
                })) {
                throw InputError("another_server_alias_each_needs"_msg);
            }
        } catch (const InputError& error) {
            const std::string name =
                host.alias.empty() ? std::to_string(hosts.size() + 1) : quote(host.alias);
            throw InputError(joined({verbatim(path), "server"_msg(name), message_of(error)}, ": "));
        }
        hosts.push_back(std::move(host));
    }
    return hosts;
}

std::string read_list(const std::string& path, bool is_required) {
    auto text = read_file(path, k_max_bytes);
    if (!text &&
        (is_required || (errno != ENOENT && errno != ENOTDIR && (errno != EACCES || path_exists(path))))) {
        throw InputError("cannot_read"_msg(
            path, errno == EFBIG ? "config_too_large"_msg() : verbatim(std::strerror(errno))));
    }
    return std::move(text).value_or("");
}

void store(SshHost host, const std::string& former_alias, cJSON* entry) {
    if (host.alias != former_alias && is_reserved_alias(trim(host.alias))) {
        throw InputError("alias_cannot_be_all_or"_msg);
    }
    const auto put = [&](const char* key, cJSON* value) {
        if (value == nullptr) {
            cJSON_DeleteItemFromObject(entry, key);
        } else if (cJSON_ReplaceItemInObject(entry, key, value) == 0) {
            cJSON_AddItemToObject(entry, key, value);
        }
    };
    for (const auto& [key, member] : k_host_fields) {
        put(key, (host.*member).empty() ? nullptr : cJSON_CreateString((host.*member).c_str()));
    }
    put("port", host.port ? cJSON_CreateNumber(*host.port) : nullptr);
    for (const auto& [key, credential_key, member] : k_secret_fields) {
        HostSecret& secret = host.*member;
        if (secret.was_just_typed && has_credential_store()) {
            secret.credential = save_credential(host.user + "@" + host.hostname, secret.text);
        }
        put(key, secret.text.empty() || !secret.credential.empty() ? nullptr
                                                                   : cJSON_CreateString(secret.text.c_str()));
        put(credential_key,
            secret.credential.empty() ? nullptr : cJSON_CreateString(secret.credential.c_str()));
    }
}

// Removes from the system's store what the first list names and the second does not.
void remove_credentials(const cJSON* list, const cJSON* kept) {
    const auto names_in = [](const cJSON* entries) {
        std::set<std::string> names;
        for (const cJSON* entry = entries->child; entry != nullptr; entry = entry->next) {
            for (const SecretField& field : k_secret_fields) {
                names.emplace(text_in(entry, field.credential_key));
            }
        }
        return names;
    };
    const std::set<std::string> in_use = names_in(kept);
    for (const std::string& name : names_in(list)) {
        if (!in_use.contains(name)) {
            remove_credential(name);
        }
    }
}

void change_list(const std::string& path,
                 const std::function<void(cJSON*, const std::vector<SshHost>&)>& change) {
    const std::filesystem::path folder = std::filesystem::absolute(as_path(path)).parent_path();
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    const Fd lock = open_lock_of_directory(folder.string());
    // Anyone could hold the lock of a directory such as /tmp, so the wait is bounded.
    for (int tries = 0; tries < 500 && !lock_file(lock.get(), false); ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    const JsonTree list = parse_list(read_list(path, false), path);
    const JsonTree former(cJSON_Duplicate(list.get(), 1));
    try {
        change(list.get(), hosts_in(list.get(), path));
        const std::unique_ptr<char, void (*)(void*)> printed(cJSON_Print(list.get()), cJSON_free);
        const std::string text = std::string(printed.get()) + "\n";
        parse_hosts(text, path);
        replace_private_file(path, text);
    } catch (const std::exception&) {
        remove_credentials(list.get(), former.get());
        throw;
    }
    remove_credentials(former.get(), list.get());
}

int place_of(const std::vector<SshHost>& hosts, const std::string& alias) {
    return static_cast<int>(&find_host(hosts, alias) - hosts.data());
}

}  // namespace

bool is_reserved_alias(std::string_view alias) {
    return equals_ignoring_case(alias, "all") || equals_ignoring_case(alias, "local") ||
           alias.find(',') != std::string_view::npos;
}

std::optional<int> port_in(std::string_view text) {
    const auto port = parse_number<int>(text);
    if (!text.empty() && !(port > 0 && port <= UINT16_MAX)) {
        throw InputError("port_must_be_number_from"_msg(quote(text)));
    }
    return port;
}

std::vector<SshHost> parse_hosts(std::string_view bytes, const std::string& path) {
    return hosts_in(parse_list(bytes, path).get(), path);
}

std::vector<SshHost> load_hosts(const Settings& settings) {
    const std::string& path = settings.hosts_file;
    std::vector<SshHost> hosts = parse_hosts(read_list(path, settings.hosts_file_is_named), path);
    // An editor leaves it open. A list in another place may be meant for several accounts.
    if (others_can_read_secrets(hosts, path) && path == default_path_of("servers.json")) {
        using std::filesystem::perms;
        std::error_code is_anothers;
        std::filesystem::permissions(as_path(path), perms::group_all | perms::others_all,
                                     std::filesystem::perm_options::remove, is_anothers);
    }
    return hosts;
}

bool others_can_read_secrets(const std::vector<SshHost>& hosts, const std::string& path) {
    const auto has_secret = [](const SshHost& host) {
        return !host.password.text.empty() || !host.passphrase.text.empty();
    };
    return std::ranges::any_of(hosts, has_secret) && info_of(path).value_or(FileInfo{}).others_can_read();
}

const SshHost& find_host(const std::vector<SshHost>& hosts, const std::string& alias) {
    std::vector<std::string> aliases;
    for (const SshHost& host : hosts) {
        if (equals_ignoring_case(host.alias, alias)) {
            return host;
        }
        aliases.push_back(host.alias);
    }
    throw InputError(aliases.empty() ? "there_no_server_yet"_msg(quote(alias))
                                     : with_suggestion("there_no_server"_msg(quote(alias), listed(aliases)),
                                                       alias, aliases));
}

void add_host(const std::string& path, const SshHost& host) {
    change_list(path, [&](cJSON* list, const std::vector<SshHost>&) {
        cJSON* entry = cJSON_CreateObject();
        cJSON_AddItemToArray(list, entry);
        store(host, {}, entry);
    });
}

void edit_host(const std::string& path, const std::string& alias,
               const std::function<void(SshHost&)>& change) {
    change_list(path, [&](cJSON* list, const std::vector<SshHost>& hosts) {
        SshHost host = find_host(hosts, alias);
        change(host);
        store(host, find_host(hosts, alias).alias, cJSON_GetArrayItem(list, place_of(hosts, alias)));
    });
}

void remove_host(const std::string& path, const std::string& alias) {
    change_list(path, [&](cJSON* list, const std::vector<SshHost>& hosts) {
        cJSON_DeleteItemFromArray(list, place_of(hosts, alias));
    });
}

Json hosts_json(const std::vector<SshHost>& hosts) {
    Json entries = Json::array();
    for (const SshHost& host : hosts) {
        Json entry = Json::object();
        for (const auto& [key, member] : k_host_fields) {
            entry.set(key, text_or_null(host.*member));
        }
        entries.add(entry.set("port", host.port.value_or(k_default_port))
                        .set("login", host.login_name())
                        .set("has_passphrase", host.passphrase.is_set()));
    }
    return std::move(Json::object().set("servers", entries));
}

}  // namespace gpu_report
