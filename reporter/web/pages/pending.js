// The jobs that wait for GPUs: why, and until when.

import { chosen, remember } from "./address.js";
import { get, link } from "./api.js";
import { stackedChart } from "./charts.js";
import { h } from "./dom.js";
import { csvLink } from "./filters.js";
import { count, duration, moment, number, unknown } from "./format.js";
import { t } from "./language.js";
import { jobLink } from "./links.js";
import { liveView } from "./live.js";
import { card, cautions, command, field, loader, nothing, stalePill, table, tiles, toggle } from "./widgets.js";

const filters = ["user", "account", "partition", "qos", "type"];

/** @param {Forecast} forecast */
function startOf(forecast) {
  const detail = (/** @type {string} */ text) => h("div", { class: "faint" }, text);
  return [
    moment(forecast.expected_start),
    forecast.likely_from && detail(t("likely {0} to {1}, going by past jobs", moment(forecast.likely_from), moment(forecast.likely_to))),
    forecast.last_task_start && detail(t("last task at about {0}", moment(forecast.last_task_start))),
    forecast.slurm_start && detail(t("Slurm plans {0}", moment(forecast.slurm_start))),
    forecast.expected_from === "time_limits" && detail(t("if every job runs to its time limit")),
  ];
}

/** @param {PendingJob[]} jobs */
export function pendingTable(jobs) {
  const withCluster = jobs.some((job) => job.cluster !== jobs[0].cluster);
  return table(
    [
      [
        t("Job"),
        (job) => [
          withCluster && `${job.cluster} `,
          jobLink(job.display_id, { cluster: job.cluster }),
          job.stale && [" ", stalePill()],
          h("div", { class: "faint" }, job.name),
        ],
        "text",
      ],
      [t("User"), (job) => job.user],
      [t("GPUs"), (job) => `${job.tasks > 1 ? `${number(job.tasks)} × ` : ""}${count(job.gpus)} ${job.type ?? ""}`],
      [t("Waited"), (job) => (job.wait_seconds === null ? "" : duration(job.wait_seconds)), "number"],
      [t("Jobs ahead"), (job) => number(job.jobs_ahead), "number"],
      [t("Expected start"), (job) => (job.can_start ? startOf(job) : h("span", { class: "pill bad" }, t("never"))), "text answer"],
      [
        t("Reason"),
        (job) => [
          job.cause ?? job.explanation,
          job.fix && h("div", {}, job.fix, job.fix_command && command(job.fix_command)),
          job.suggestions.map(({ change, command: line }) => h("div", {}, t("It would start now {0}.", change), line && command(line))),
        ],
        "text long answer",
      ],
    ],
    jobs,
  );
}

/**
 * @param {PendingJob[]} jobs
 * @param {AbortSignal} signal
 */
function startChart(jobs, signal) {
  /** @type {[string, number][]} */
  const spans = [
    [t("within 1 h"), 1],
    [t("within 6 h"), 6],
    [t("within 1 day"), 24],
    [t("within 1 week"), 168],
    [t("later"), Infinity],
  ];
  const values = Array(spans.length + 2).fill(0);
  for (const job of jobs) {
    const hours = job.expected_start === null ? NaN : (Date.parse(job.expected_start) - Date.now()) / 3600_000;
    const place = !job.can_start ? spans.length + 1 : Number.isNaN(hours) ? spans.length : spans.findIndex(([, most]) => hours <= most);
    values[place] += 1;
  }
  const labels = [...spans.map(([label]) => label), t("unknown"), t("never")];
  return stackedChart(
    t("When they are expected to start"),
    t("Jobs"),
    labels,
    [{ label: t("Jobs and arrays"), values, colour: "--used" }],
    signal,
  );
}

/**
 * @param {PendingJob[]} pending
 * @param {Query} query
 * @param {AbortSignal} signal
 */
function queueOf(pending, query, signal) {
  if (pending.length === 0) {
    return nothing(t("No such GPU job is pending."));
  }
  const sum = (/** @type {(job: PendingJob) => number} */ part) => pending.reduce((all, job) => all + part(job), 0);
  const longest = pending.reduce((most, job) => Math.max(most, job.wait_seconds ?? -1), -1);
  const chart = startChart(pending, signal);
  return [
    tiles([
      [t("Jobs"), number(sum((job) => job.tasks))],
      [t("GPUs asked for"), count(sum((job) => job.tasks * (job.gpus ?? 0)))],
      [t("Longest wait"), longest < 0 ? unknown : duration(longest)],
      [t("Can never start"), number(sum((job) => (job.can_start ? 0 : job.tasks)))],
    ]),
    card(t("In the order of the queue"), csvLink("pending", query), pendingTable(pending)),
    chart && card(t("When they are expected to start"), null, chart),
  ];
}

/**
 * The jobs that wait in the queues of `ui`'s servers.
 * @param {LiveCluster[]} clusters
 * @param {AbortSignal} signal
 */
async function waitingOnServers(clusters, signal) {
  /** @type {string[]} */
  const problems = [];
  const ask = (/** @type {string} */ server) =>
    get("hosts/queue", { server }, signal).then(
      (/** @type {QueueStatus} */ { jobs }) => jobs.filter(({ state }) => state === "waiting").map((job) => ({ ...job, server })),
      (error) => (problems.push(error.message), []),
    );
  const jobs = (await Promise.all(clusters.filter(({ kind }) => kind === "server").map(({ name }) => ask(name)))).flat();
  const rows = table(
    [
      [t("Job"), (job) => h("a", { href: link("queue", { server: job.server }) }, `${job.server} ${job.id}`)],
      [t("GPUs"), (job) => count(job.gpu_count), "number"],
      [t("Command"), (job) => job.name ?? job.command, "text"],
      [t("Reason"), (job) => job.reason, "text long answer"],
    ],
    jobs,
  );
  return jobs.length + problems.length > 0 && [jobs.length > 0 && card(t("In the servers' queues"), null, rows), cautions(problems)];
}

/** @param {Page} page */
export function showPending(page) {
  const choice = h("div", { class: "filters" });
  const results = h("div", { class: "stack" });
  const choose = (/** @type {Query} */ changes) => {
    remember(changes, true);
    refresh();
  };
  const labels = [t("User"), t("Account"), t("Partition"), "QOS", t("Type")];
  const fields = filters.map((name, i) =>
    field(
      labels[i],
      h("input", {
        name,
        value: chosen(name),
        size: 10,
        placeholder: t("All"),
        onchange: (event) => choose({ [name]: event.target.value.trim() }),
      }),
    ),
  );
  const whose = toggle(
    "whose",
    t("Jobs"),
    [
      ["", t("Everyone")],
      ["mine", t("Mine")],
    ],
    chosen("whose"),
    (value) => choose({ whose: value }),
  );
  const bar = h("div", { class: "filters" }, choice, fields, page.session.user && whose);
  /** @type {(signal: AbortSignal) => Content} */
  let draw = () => null;
  const load = loader(results, page.signal, async (signal) => draw(signal));
  const update = async (/** @type {string} */ cluster, /** @type {LiveCluster[]} */ clusters) => {
    const asked = location.search;
    const narrowing = {
      ...Object.fromEntries(filters.map((name) => [name, chosen(name)])),
      ...(chosen("whose") === "mine" && { me: true, user: "" }),
    };
    const query = { cluster, ...narrowing };
    const reply = await get("pending", query, page.signal);
    const onServers = page.session.login === "link" && (await waitingOnServers(clusters, page.signal));
    if (asked === location.search) {
      draw = (signal) => [onServers, (reply.pending.length > 0 || !onServers) && queueOf(reply.pending, query, signal)];
      await load(true);
    }
    return reply;
  };
  /** @type {() => Promise<void>} */
  const refresh = liveView(page, t("Pending"), [bar, results], update, choice);
}
