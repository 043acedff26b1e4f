import { get, post, repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { actionButton, ask, follower, form, textField } from "./forms.js";
import { t } from "./language.js";
import { isConnecting } from "./live.js";
import { card, command, dialog, field, nothing, select, table } from "./widgets.js";

/**
 * @param {Server | null} server
 * @param {() => void} onChange
 */
function editor(server, onChange) {
  const saved = server?.login === "key" && server.has_passphrase ? "passphrase" : (server?.login ?? "key");
  /** @type {(label: string, name: string) => HTMLElement} */
  const secret = (label, name) =>
    textField(label, name, { type: "password", autocomplete: "new-password", placeholder: saved === name && t("unchanged") });
  const [password, passphrase] = [secret(t("Password"), "password"), secret(t("Passphrase"), "passphrase")];
  const showSecret = (/** @type {string} */ login) => {
    password.hidden = login !== "password";
    passphrase.hidden = login !== "passphrase";
  };
  showSecret(saved);
  const save = async (/** @type {Record<string, string>} */ values) => {
    // Only what was changed here, since the rest may have changed elsewhere meanwhile.
    const changes = Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== opened.get(name)));
    const login = (changes.password || changes.passphrase) && { login: values.login };
    await (server ? post("hosts/servers/edit", { ...changes, ...login, server: server.alias }) : post("hosts/servers/add", values));
    box.close();
    onChange();
  };
  const box = dialog(
    server ? server.alias : t("Add a server"),
    form(
      server ? "" : "new server",
      t("Save"),
      save,
      textField(t("Alias"), "alias", { value: server?.alias, required: true, autofocus: true }),
      textField(t("Host name or address"), "hostname", { value: server?.hostname, required: true }),
      textField(t("Port"), "port", { value: server?.port !== 22 && server?.port, placeholder: "22", inputmode: "numeric" }),
      textField(t("User name"), "user", { value: server?.user }),
      field(
        t("Log in with"),
        select(
          "login",
          [
            ["key", t("Key")],
            ["passphrase", t("Key with a passphrase")],
            ["password", t("Password")],
          ],
          saved,
          showSecret,
        ),
      ),
      password,
      passphrase,
      textField(t("Key file"), "identity_file", { value: server?.identity_file, placeholder: t("default") }),
      textField(t("Conda root"), "conda_root", { value: server?.conda_root, placeholder: "~/miniforge3" }),
      textField(t("Shared directory"), "shared_dir", { value: server?.shared_dir }),
      textField(t("Queue directory"), "queue_dir", { value: server?.queue_dir }),
    ),
  );
  const opened = new FormData(box.querySelector("form") ?? undefined);
}

/** @param {string} server */
async function checkHostKey(server) {
  const { fingerprint, changed } = await post("hosts/servers/key", { server });
  const question = [
    changed &&
      h(
        "p",
        { class: "notice bad" },
        t(
          "This is not the key that the server had before. A new installation does that, and so does someone who intercepts the connection.",
        ),
      ),
    h("p", {}, h("code", {}, fingerprint)),
    h("p", {}, t("Trust this key only if this command prints the same on the server:")),
    command("for key in /etc/ssh/ssh_host_*.pub; do ssh-keygen -l -f $key; done"),
  ];
  if (fingerprint) {
    ask(server, question, changed ? t("Replace the key") : t("Trust"), () =>
      post("hosts/servers/trust", { server, fingerprint, replace: changed }),
    );
  }
}

/** @param {Page} page */
export function showServers({ root, signal }) {
  const [list, message] = [h("div", { id: "servers" }), h("div")];
  const load = async () => {
    /** @type {Server[]} */
    const servers = (await get("hosts/servers", {}, signal)).servers;
    /** @type {(alias: string) => Promise<LiveCluster>} */
    const look = (alias) =>
      get("free", { cluster: alias.includes(",") ? "all" : alias, summary: true }, signal).then(
        (reply) => reply.clusters.find((/** @type {LiveCluster} */ { name }) => name === alias) ?? { error_code: "no_answer_yet" },
        (error) => ({ error: error.message, error_code: error.code }),
      );
    return Promise.all(servers.map(async (server) => ({ ...server, live: await look(server.alias) })));
  };
  /** @param {Server & {live: LiveCluster}} server */
  const state = ({ alias, live }) =>
    live.error === null
      ? h("span", { class: live.free ? "pill good" : "pill" }, t("{0} of {1} free", live.free, live.total))
      : live.error_code === "host_key_unknown" || live.error_code === "host_key_changed"
        ? [
            live.error_code === "host_key_changed" && h("span", { class: "pill bad" }, t("its host key has changed")),
            " ",
            actionButton(t("Check its host key"), `key ${alias}`, message, () => checkHostKey(alias)),
          ]
        : isConnecting(live)
          ? h("span", { class: "pill" }, t("connecting"))
          : [h("span", { class: "pill bad" }, t("unreachable")), " ", live.error];
  /** @param {Server} server */
  const tools = (server) => {
    const remove = () => post("hosts/servers/remove", { server: server.alias }).then(refresh);
    const question = h("p", {}, t("Remove it from the list? Nothing changes on the server."));
    return h(
      "div",
      { class: "tools row-tools" },
      h("button", { "data-key": `edit ${server.alias}`, onclick: () => editor(server, refresh) }, t("Edit")),
      h("button", { "data-key": `remove ${server.alias}`, onclick: () => ask(server.alias, question, t("Remove"), remove) }, t("Remove")),
    );
  };
  /** @type {() => Promise<void>} */
  const refresh = follower(list, load, (servers) =>
    servers.length === 0
      ? nothing(t("No servers yet."))
      : table(
          [
            [t("Alias"), (server) => h("b", {}, server.alias)],
            [t("State"), state, "text answer"],
            [t("Address"), (server) => `${server.user ? `${server.user}@` : ""}${server.hostname}:${server.port}`],
            [t("Log in with"), (server) => (server.login === "key" ? t("Key") : t("Password"))],
            ["", tools],
          ],
          servers,
          100,
        ),
  );
  const add = h("button", { class: "main", onclick: () => editor(null, refresh) }, t("Add a server"));
  fill(root, h("h1", {}, t("Servers")), card(t("Your GPU servers"), add, list, message));
  repeat(signal, 2, refresh).catch(reportError);
}
