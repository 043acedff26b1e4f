import { chosen, go } from "./address.js";
import { apiLink, get, link, post, repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { actionButton, ask, follower, form, noServers, textField } from "./forms.js";
import { t } from "./language.js";
import { jobLink } from "./links.js";
import { card, cautions, dialog, field, nothing, select, table } from "./widgets.js";

/** @param {QueueJob} job */
function stateOf({ state }) {
  const names = {
    waiting: t("waiting"),
    running: t("running"),
    done: t("done"),
    failed: t("failed"),
    cancelled: t("cancelled"),
    lost: t("lost"),
  };
  return h("span", { class: `pill ${state === "running" ? "good" : state === "failed" || state === "lost" ? "bad" : ""}` }, names[state]);
}

/**
 * @param {string} server
 * @param {number} job
 */
function showLog(server, job) {
  const text = h("pre", { class: "log", tabindex: 0 });
  const closing = new AbortController();
  const whole = h("a", { href: apiLink("hosts/queue/whole-log", { server, job }), download: true }, t("Download the whole log"));
  const box = dialog(`${t("Job")} ${job}`, text, h("p", {}, whole));
  box.addEventListener("close", () => closing.abort());
  ["popstate", "moved"].forEach((name) => addEventListener(name, () => closing.abort(), { signal: closing.signal }));
  /** @type {() => Promise<{text: string, cut: boolean}>} */
  const load = () => get("hosts/queue/log", { server, job }, closing.signal);
  const refresh = follower(text, load, (log) => (log.cut ? "…\n" : "") + (log.text || t("No output yet.")));
  repeat(closing.signal, 1, async () => {
    const isAtEnd = text.scrollTop + text.clientHeight >= text.scrollHeight - 5;
    await refresh();
    text.scrollTop = isAtEnd ? text.scrollHeight : text.scrollTop;
  }).catch(reportError);
}

/**
 * @param {string} server
 * @param {AbortSignal} signal
 */
function queueOf(server, signal) {
  const [status, message] = [h("div", { id: "queue", class: "stack" }), h("div")];
  /** @type {(action: string, values?: object) => Promise<void>} */
  const change = (action, values = {}) => post(`hosts/queue/${action}`, { ...values, server }).then(refresh);
  const code = h("textarea", { name: "command", rows: 3, required: true, spellcheck: "false" });
  const add = async (/** @type {Record<string, string>} */ values) => {
    const { job } = await post("hosts/queue/add", { ...values, command: values.command.replace(/\r\n/g, "\n"), server });
    code.value = "";
    await refresh();
    return t("Added as job {0}.", job);
  };
  const adding = card(
    t("Add a job"),
    null,
    form(
      `job ${server}`,
      t("Add"),
      add,
      h("div", { class: "whole" }, field(t("Command"), code)),
      textField(t("Working directory"), "directory", { placeholder: "~" }),
      textField(t("GPUs"), "gpus", { type: "number", min: 1, value: 1, required: true }),
      textField(t("Conda environment"), "conda_env"),
      textField(t("Name"), "name"),
    ),
  );
  const askToCancel = (/** @type {number} */ id) =>
    ask(
      `${t("Job")} ${id}`,
      h("p", {}, t("It is running. Cancelling ends all its processes, and it cannot be resumed.")),
      t("Cancel the job"),
      () => change("cancel", { job: String(id) }),
    );
  /** @param {QueueJob} job */
  const tools = ({ id, state, start }) =>
    h(
      "div",
      { class: "tools row-tools" },
      start && h("button", { "data-key": `log ${id}`, onclick: () => showLog(server, id) }, t("Log")),
      state === "waiting" &&
        actionButton(t("Cancel"), `cancel ${id}`, message, () => change("cancel", { job: String(id), only_if_waiting: true })),
      state === "running" && h("button", { "data-key": `cancel ${id}`, onclick: () => askToCancel(id) }, t("Cancel")),
    );
  /** @param {QueueStatus} queue */
  function draw({ installed, running, directory, jobs, warnings }) {
    adding.hidden = !installed;
    const place = textField(t("Queue directory"), "directory", { value: directory });
    const install =
      !installed &&
      card(
        t("This server has no queue yet"),
        null,
        form(`install ${server}`, t("Install"), (values) => change("install", values), place),
      );
    if (!installed && jobs.length === 0) {
      return install;
    }
    const controls = [
      h("span", { class: running ? "pill good" : "pill" }, running ? t("running") : t("stopped")),
      actionButton(running ? t("Stop the queue") : t("Start the queue"), "switch", message, () => change(running ? "stop" : "start")),
      actionButton(t("Update the runner"), "update", message, () => change("install")),
    ];
    const rows = table(
      [
        [t("Job"), (job) => (job.start ? jobLink(String(job.id), { cluster: server }) : String(job.id)), "number"],
        [t("State"), (job) => [stateOf(job), job.reason && h("div", { class: "faint" }, job.reason)], "text answer"],
        [t("GPU indices"), (job) => (job.start ? job.gpus.join(", ") : t("wants {0}", job.gpu_count))],
        [t("Start"), (job) => job.start && moment(job.start)],
        [t("End"), (job) => job.end && moment(job.end)],
        [t("Exit code"), (job) => String(job.exit_code ?? ""), "number"],
        [t("Command"), (job) => [job.name && h("b", {}, `${job.name}: `), job.command], "text long"],
        ["", tools],
      ],
      ["running", "waiting"]
        .flatMap((state) => jobs.filter((job) => job.state === state))
        .concat(jobs.filter(({ state }) => state !== "running" && state !== "waiting").reverse()),
    );
    const list = jobs.length ? rows : nothing(t("No jobs yet."));
    return [card(t("Jobs"), installed && h("div", { class: "tools" }, controls), list, cautions(warnings), message), install];
  }
  adding.hidden = true;
  /** @type {() => Promise<void>} */
  const refresh = follower(status, () => get("hosts/queue", { server }, signal), draw);
  repeat(signal, 2, refresh).catch(reportError);
  return h("div", { class: "stack" }, status, adding);
}

/** @param {Page} page */
export async function showQueue({ root, signal }) {
  /** @type {[string, string][]} */
  const aliases = (await get("hosts/servers", {}, signal)).servers.map((/** @type {Server} */ { alias }) => [alias, alias]);
  const server = chosen("server") || aliases[0]?.[0];
  const choice = field(
    t("Server"),
    select("server", aliases, server, (value) => go(link("queue", { server: value }))),
  );
  fill(root, h("h1", {}, t("Queue")), server ? [h("div", { class: "filters" }, choice), queueOf(server, signal)] : noServers());
}
