// A researcher's first page: my jobs, what is free for me, and what I have left.

import { chosen, only, redraw, viewLink } from "./address.js";
import { allowanceCards } from "./allocation.js";
import { get } from "./api.js";
import { costTitle } from "./breakdown.js";
import { budgetsCard } from "./budgets.js";
import { fill, h } from "./dom.js";
import { loadNames, nameField } from "./filters.js";
import { markedCost, markedHours, markedMeasure, moment, number, percent, stateName, typeName } from "./format.js";
import { clusterCards } from "./free.js";
import { t } from "./language.js";
import { jobLink } from "./links.js";
import { liveView } from "./live.js";
import { gpuMap } from "./map.js";
import { pendingTable } from "./pending.js";
import { card, cautions, drawer, loader, nothing, problem, stalePill, table, tiles } from "./widgets.js";

const historyEvery = 60e3;

/**
 * @param {LiveCluster[]} clusters
 * @param {string} user
 */
function runningJobs(clusters, user) {
  const rows = clusters.flatMap((cluster) => {
    const held = cluster.nodes.flatMap((node) => node.gpus.map((gpu) => ({ node: node.name, ...gpu })));
    const own = (cluster.jobs ?? []).filter((job) => job.user === user);
    return own.map((job) => ({
      cluster,
      job,
      gpus: held.filter((gpu) => gpu.holders.some((holder) => holder.display_id === job.display_id)),
    }));
  });
  // The reading of a shared card is not that of one job.
  const use = (/** @type {LiveGpu[]} */ gpus) =>
    gpus.length === 0 || gpus.some((gpu) => gpu.utilisation === null || gpu.shared)
      ? null
      : gpus.reduce((sum, gpu) => sum + (gpu.utilisation ?? 0), 0) / gpus.length;
  const amountsOf = (/** @type {LiveGpu[]} */ gpus) =>
    [...new Set(gpus.map(({ type }) => type))]
      .map((type) => `${gpus.filter((gpu) => gpu.type === type).length} ${typeName(type)}`)
      .join(", ");
  if (rows.length === 0) {
    return h("p", { class: "faint" }, t("No job of yours holds a GPU."));
  }
  return table(
    [
      [
        t("Job"),
        ({ cluster, job }) => [
          clusters.length > 1 && `${cluster.name} `,
          job.id === null ? job.display_id : jobLink(job.display_id, { cluster: cluster.name }),
        ],
      ],
      [t("Name"), ({ cluster, job }) => [job.name, " ", cluster.stale && stalePill()], "text"],
      [t("GPUs"), ({ gpus }) => amountsOf(gpus)],
      [t("Nodes"), ({ gpus }) => [...new Set(gpus.map((gpu) => gpu.node))].join(", "), "text"],
      [t("Start"), ({ job }) => moment(job.start)],
      [
        t("Utilisation"),
        ({ job, gpus }) => (job.state === "SUSPENDED" ? h("span", { class: "pill caution" }, stateName(job.state)) : percent(use(gpus))),
        "number answer",
      ],
    ],
    rows,
  );
}

/**
 * @param {string} user
 * @param {Query} who
 * @param {AbortSignal} signal
 */
async function whatIsLeft(user, who, signal) {
  /** @type {[Usage, {budgets: Budget[], warnings: string[]}]} */
  const [{ total, currency, warnings }, { budgets, warnings: more }] = await Promise.all([
    get("usage", { ...who, period: "this-month", by: "user" }, signal),
    get("budgets", who, signal),
  ]);
  return [
    h(
      "h2",
      {},
      h(
        "a",
        { href: viewLink("usage", only({ user, cluster: "", period: "this-month", since: "", months: "", from: "", to: "" })) },
        t("This month"),
      ),
    ),
    tiles([
      [t("GPU-hours"), markedHours(total, "gpu_hours")],
      currency !== undefined && [costTitle(currency), markedCost(total)],
      [t("Jobs"), number(total.jobs)],
      [t("Mean utilisation"), markedMeasure(total, "utilisation"), t("{0} of the time was measured", percent(100 * total.measured_share))],
    ]),
    budgetsCard(budgets),
    cautions([...warnings, ...more]),
  ];
}

/** @param {Page} page */
export async function showMine(page) {
  const { root, session, signal } = page;
  const user = session.user ?? chosen("user");
  const who = session.user ? { me: true } : { user };
  // Where there is no login, a visitor says who they are.
  const mayChoose = !session.user && session.login === "none" && !session.private;
  const choice =
    mayChoose && h("div", { class: "filters" }, nameField("user", (await loadNames(page)).users, [], { value: "", label: "…" }, redraw));
  if (!user || !(session.user || mayChoose)) {
    fill(
      root,
      h("h1", {}, t("Mine")),
      choice,
      nothing(mayChoose ? t("Choose your user name.") : t("Log in to see your own jobs and budgets.")),
    );
    return;
  }
  const [jobs, waiting, free, left, limits] = ["stack", "stack", "clusters", "stack", "stack"].map((kind) => h("div", { class: kind }));
  const map = gpuMap(session, signal);
  const draw = drawer((/** @type {LiveCluster[]} */ clusters) => {
    fill(jobs, card(t("My running jobs"), null, runningJobs(clusters, user)));
    fill(free, clusterCards(clusters));
    map.update(clusters);
  });
  const loadWaiting = loader(waiting, signal, async (own) => {
    /** @type {PendingJob[]} */
    const pending = (await get("pending", { cluster: "all", ...who }, own)).pending;
    return card(
      t("My waiting jobs"),
      null,
      pending.length ? pendingTable(pending) : h("p", { class: "faint" }, t("None of your GPU jobs is waiting.")),
    );
  });
  const loadLeft = loader(left, signal, (own) => whatIsLeft(user, who, own).catch(problem));
  /** @type {LiveCluster[]} */
  let latest = [];
  let ageOfLimits = 0;
  const loadLimits = loader(limits, signal, async (own) => {
    const reply = await get("allocation", { cluster: "all", user: who.user }, own);
    ageOfLimits = reply.allocations.length > 0 ? reply.age : 0;
    return allowanceCards(reply.allocations, latest);
  });
  const freeTitle = h(
    "div",
    { class: "title" },
    h("h2", {}, session.user ? t("Free for me") : t("Free now")),
    h("a", { href: viewLink("free") }, t("Where can my job start?")),
  );
  let readHistoryAt = 0;
  liveView(page, t("Mine"), [choice, jobs, waiting, freeTitle, free, left, limits, map.element], async () => {
    if (Date.now() - readHistoryAt > historyEvery) {
      readHistoryAt = Date.now();
      loadLeft(true);
    }
    const reply = await get("map", { cluster: "all", full: true }, signal);
    draw((latest = reply.clusters));
    if (reply.clusters.some((/** @type {LiveCluster} */ { kind }) => kind === "slurm")) {
      await Promise.all([loadWaiting(true), loadLimits(true)]);
    }
    return { ...reply, age: Math.max(reply.age, ageOfLimits) };
  });
}
