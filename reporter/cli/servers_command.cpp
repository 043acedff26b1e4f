#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/cli/commands.h"
#include "reporter/hosts/host_change.h"
#include "reporter/hosts/host_key.h"
#include "reporter/hosts/host_list.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/log.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::function<void(SshHost&)> changes_in(const Options& flags) {
    flags.refuse_both("password", "key");
    flags.refuse_both("password", "passphrase");
    const auto secret = [&](const std::string& flag, MessageId prompt, MessageId if_empty) {
        const std::string text = flags.has(flag) ? read_line(prompt, true) : "";
        if (flags.has(flag) && text.empty()) {
            throw InputError(if_empty);
        }
        return HostSecret::typed(text);
    };
    return [&flags, password = secret("password", "ask_password"_msg, "typed_password_empty"_msg),
            passphrase =
                secret("passphrase", "ask_key_passphrase"_msg, "typed_passphrase_empty"_msg)](SshHost& host) {
        for (const auto& [key, member] : k_host_fields) {
            std::string flag = key;
            std::ranges::replace(flag, '_', '-');
            host.*member = flags.text(flag).value_or(host.*member);
        }
        if (const auto port = flags.text("port")) {
            host.port = port_in(*port);
        }
        if (flags.has("password") || flags.has("key") || flags.has("passphrase")) {
            host.password = password;
            host.passphrase = passphrase;
        }
    };
}

ExitCode list(Invocation& call) {
    const std::vector<SshHost> hosts = load_hosts(call.settings);
    const std::string& path = call.settings.hosts_file;
    if (others_can_read_secrets(hosts, path)) {
        call.warnings.push_back("others_can_read_passwords"_msg(path));
    }
    for (const SshHost& host : hosts) {
        if (is_reserved_alias(host.alias)) {
            call.warnings.push_back("alias_cannot_be_chosen"_msg(quote(host.alias), shell_word(host.alias)));
        }
    }
    const auto text = [&] {
        Table table({{"title_alias"_msg},
                     {"title_hostname"_msg},
                     {"title_port"_msg, Table::Column::right},
                     {"title_user"_msg},
                     {"title_login"_msg},
                     {"title_conda_root"_msg},
                     {"title_shared_dir"_msg},
                     {"title_queue_dir"_msg}});
        for (const SshHost& host : hosts) {
            table.add({host.alias, host.hostname, std::to_string(host.port.value_or(22)), host.user,
                       host.login_name(), host.conda_root, host.shared_dir, host.queue_dir});
        }
        return table.empty() ? whole_line("no_servers_add_one"_msg) : table.draw(call.style);
    };
    return call.print({text, [&] { return hosts_json(hosts); }, nullptr});
}

void trust(const Connection& connection, std::string fingerprint, bool replace) {
    if (fingerprint.empty()) {
        fingerprint = fetch_host_key(connection, replace).fingerprint;
        if (fingerprint.empty()) {
            return;
        }
        log_note("compare_host_key"_msg(fingerprint));
        if (!to_lower(read_line("ask_trust_key"_msg, false)).starts_with('y')) {
            throw InputError("key_not_trusted"_msg);
        }
    }
    trust_host_key(connection, fingerprint, replace);
}

ExitCode run_servers(Invocation& call) {
    const std::vector<std::string>& words = call.operands;
    const std::string action = call.action_in(0, {"list", "add", "edit", "remove", "trust"}, "servers");
    const size_t most = action == "list" ? 1 : action == "add" || action == "trust" ? 3 : 2;
    // The words are not repeated, because one may be a password.
    if (words.size() > most || (action != "list" && words.size() < 2) ||
        (words.size() == 3 && call.options.has("hostname"))) {
        throw InputError("wrong_words_for_servers"_msg(action));
    }
    if (action != "add" && action != "edit") {
        call.allow_only({"json", "servers", "config", action == "trust" ? "replace" : "json"},
                        verbatim("servers " + action));
    } else if (call.options.has("replace")) {
        throw InputError("replace_is_for_trust"_msg);
    }
    if (action == "list") {
        return list(call);
    }
    const Settings& settings = call.settings;
    const std::string& alias = words[1];
    const std::string extra = words.size() > 2 ? words[2] : "";
    if (action == "add") {
        SshHost host;
        host.alias = alias;
        host.hostname = extra.substr(extra.rfind('@') + 1);
        host.user = extra.substr(0, extra.size() - std::min(extra.size(), host.hostname.size() + 1));
        changes_in(call.options)(host);
        add_host(settings.hosts_file, host);
        return call.confirm("added_server"_msg(alias));
    }
    const Connection connection(find_host(load_hosts(settings), alias), settings.host_rules);
    if (action == "trust") {
        trust(connection, extra, call.options.has("replace"));
        return call.confirm("host_key_is_known"_msg(alias));
    }
    if (action == "edit") {
        change_host(settings, alias, changes_in(call.options));
    } else {
        remove_host(settings.hosts_file, alias);
        connection.close();
        connection.forget_refusal();
    }
    return call.confirm(action == "edit" ? "changed_server"_msg(alias) : "removed_server"_msg(alias));
}

}  // namespace

Verb servers_verb() {
    return {"servers",
            {{"--alias"},
             {"--hostname,--host"},
             {"--user"},
             {"--port"},
             {"--password", Flag::on_off},
             {"--key", Flag::on_off},
             {"--passphrase", Flag::on_off},
             {"--replace", Flag::on_off},
             {"--identity-file"},
             {"--conda-root"},
             {"--shared-dir"},
             {"--queue-dir"},
             {"--servers"},
             {"--json"},
             {"--config"}},
            SIZE_MAX,
            run_servers};
}

}  // namespace gpu_report
