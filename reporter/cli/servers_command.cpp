#include <fmt/format.h>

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
    const auto secret = [&](const std::string& flag, const char* prompt) {
        const std::string text = flags.has(flag) ? read_line(prompt, true) : "";
        if (flags.has(flag) && text.empty()) {
            throw InputError("the " + flag + " is empty; type it, or give it on standard input");
        }
        return HostSecret::typed(text);
    };
    return [&flags, password = secret("password", "Password: "),
            passphrase = secret("passphrase", "The key's passphrase: ")](SshHost& host) {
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
        call.warnings.push_back(
            fmt::format("others can read the passwords in {0}; run `chmod 600 {0}`", path));
    }
    for (const SshHost& host : hosts) {
        if (is_reserved_alias(host.alias)) {
            call.warnings.push_back(
                fmt::format("-M cannot choose a server called {}; rename it with `gpu-report servers edit {} "
                            "--alias NEW`",
                            quote(host.alias), shell_word(host.alias)));
        }
    }
    const auto text = [&]() -> std::string {
        Table table({{"ALIAS"},
                     {"HOSTNAME"},
                     {"PORT", Table::Column::right},
                     {"USER"},
                     {"LOGIN"},
                     {"CONDA ROOT"},
                     {"SHARED DIR"},
                     {"QUEUE DIR"}});
        for (const SshHost& host : hosts) {
            table.add({host.alias, host.hostname, std::to_string(host.port.value_or(22)), host.user,
                       host.login_name(), host.conda_root, host.shared_dir, host.queue_dir});
        }
        return table.empty() ? "No servers. Add one with `gpu-report servers add ALIAS USER@HOST`.\n"
                             : table.draw(call.style);
    };
    return call.print({text, [&] { return hosts_json(hosts); }, nullptr});
}

void trust(const Connection& connection, std::string fingerprint, bool replace) {
    if (fingerprint.empty()) {
        fingerprint = fetch_host_key(connection, replace).fingerprint;
        if (fingerprint.empty()) {
            return;
        }
        log_note("its host key is " + fingerprint +
                 ". Compare that with what `ssh-keygen -l -f /etc/ssh/ssh_host_ed25519_key.pub` prints on "
                 "the server");
        if (!to_lower(read_line("Trust it? [y/N] ", false)).starts_with('y')) {
            throw InputError("not trusted; answer y, or give the fingerprint after the alias");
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
        throw InputError("wrong number of words for servers " + action +
                         ". --password takes no value: it asks. See gpu-report servers --help");
    }
    if (action != "add" && action != "edit") {
        call.allow_only({"json", "servers", "config", action == "trust" ? "replace" : "json"},
                        "servers " + action);
    } else if (call.options.has("replace")) {
        throw InputError("--replace is for servers trust");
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
        return call.confirm("Added " + alias + ".");
    }
    const Connection connection(find_host(load_hosts(settings), alias), settings.host_rules);
    if (action == "trust") {
        trust(connection, extra, call.options.has("replace"));
        return call.confirm("The host key of " + alias + " is known.");
    }
    if (action == "edit") {
        change_host(settings, alias, changes_in(call.options));
    } else {
        remove_host(settings.hosts_file, alias);
        connection.close();
        connection.forget_refusal();
    }
    return call.confirm((action == "edit" ? "Changed " : "Removed ") + alias + ".");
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
