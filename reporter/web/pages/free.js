import { viewLink } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { fitForm } from "./fit.js";
import { duration, moment, number, typeName } from "./format.js";
import { t } from "./language.js";
import { isConnecting, liveView } from "./live.js";
import { gpuMap } from "./map.js";
import { bar, card, drawer, table } from "./widgets.js";

const mostServerCards = 3;

/** @param {Counts} counts */
const split = (counts) =>
  bar(
    [
      ["free", counts.free],
      ["used", counts.used],
      ["unavailable", counts.unavailable],
    ],
    counts.total,
  );

/**
 * @param {string} label
 * @param {Counts} counts
 */
const countsRow = (label, counts) =>
  h("li", {}, h("span", {}, label), split(counts), h("span", {}, h("b", {}, number(counts.free)), ` / ${number(counts.total)}`));

/**
 * @param {number} free
 * @param {number} total
 */
const headline = (free, total, isStale = false) =>
  h("p", { class: `headline${free && !isStale ? " good" : ""}` }, h("b", {}, number(free)), " ", t("of {0} GPUs free", number(total)));

/** @param {LiveCluster} cluster */
function queueOf({ queued, queued_jobs: jobs, types }) {
  const details = types.map(({ type, queued: own, typical_wait_seconds: wait }) => {
    const parts = [own && t("{0} queued", number(own)), typeof wait === "number" && t("typical wait {0}", duration(wait))].filter(Boolean);
    return parts.length > 0 && h("div", { class: "faint" }, `${typeName(type)}: ${parts.join(", ")}`);
  });
  return [
    Boolean(jobs) &&
      h("p", {}, h("a", { href: viewLink("pending") }, t("Queued jobs: {0}. GPUs asked for: {1}.", number(jobs), number(queued)))),
    details,
  ];
}

/** @param {LiveCluster} cluster */
function waysOf({ ways = [] }) {
  const isPlain = ways.every(
    (way) => way.sbatch.every((word) => word.startsWith("--partition=")) && way.preemptible === 0 && way.allowed === null,
  );
  return (
    !isPlain &&
    table(
      [
        [t("With"), (way) => h("code", {}, ["sbatch", ...way.sbatch].join(" ")), "text"],
        [t("Free now"), (way) => number(way.free), "number"],
        [t("By preempting"), (way) => number(way.preemptible), "number"],
        [t("Limits allow"), (way) => (way.allowed === null ? t("no limit") : number(way.allowed)), "number"],
      ],
      ways,
    )
  );
}

/** @param {LiveCluster} cluster */
function clusterCard(cluster) {
  if (cluster.error !== null) {
    const state = isConnecting(cluster)
      ? h("span", { class: "pill" }, t("connecting"))
      : h("span", { class: "pill bad" }, t("unreachable"));
    return card(cluster.name, state, h("p", { class: "faint" }, cluster.error));
  }
  const types = cluster.types.map((counts) => countsRow(typeName(counts.type), counts));
  const partitions = cluster.partitions.map(({ name, types: own }) =>
    h(
      "li",
      {},
      h("span", {}, name),
      h(
        "span",
        {},
        own.map(({ type, free }) => h("span", { class: free ? "pill good" : "pill" }, `${typeName(type)} ${number(free)}`)),
      ),
    ),
  );
  const element = card(
    cluster.name,
    cluster.stale && h("span", { class: "pill bad" }, t("stale since {0}", moment(cluster.stale_since))),
    headline(cluster.free, cluster.total, cluster.stale),
    h("ul", { class: "types" }, types),
    queueOf(cluster),
    waysOf(cluster),
    partitions.length > 0 && [h("h3", {}, t("Free by partition")), h("ul", { class: "partitions" }, partitions)],
  );
  element.classList.toggle("stale", cluster.stale);
  return element;
}

/**
 * Many servers share one card, which would otherwise push the map out of sight.
 * @param {LiveCluster[]} clusters
 */
export function clusterCards(clusters) {
  const servers = clusters.filter(({ kind }) => kind === "server");
  if (servers.length <= mostServerCards) {
    return clusters.map(clusterCard);
  }
  const sum = (/** @type {"free" | "total"} */ key) => servers.reduce((all, server) => all + server[key], 0);
  const together = card(
    t("Servers"),
    null,
    headline(sum("free"), sum("total")),
    h(
      "ul",
      { class: "types scrolls short" },
      servers.map((server) => countsRow(server.name, server)),
    ),
  );
  return [
    ...clusters.filter(({ kind }) => kind === "slurm").map(clusterCard),
    together,
    ...clusters.filter(({ kind }) => !kind).map(clusterCard),
  ];
}

/** @param {LiveCluster[]} clusters */
function obstacles(clusters) {
  /** @type {Map<string, {cluster: string, reason: string, nodes: string[], gpus: number}>} */
  const groups = new Map();
  for (const { name: cluster, nodes } of clusters) {
    for (const { name, reason, gpus } of nodes) {
      const count = gpus.filter((gpu) => gpu.status === "unavailable").length;
      const group = groups.get(`${cluster} ${reason}`) ?? { cluster, reason: reason ?? "", nodes: [], gpus: 0 };
      if (count > 0) {
        group.nodes.push(name);
        group.gpus += count;
        groups.set(`${cluster} ${reason}`, group);
      }
    }
  }
  const reservations = clusters.flatMap((cluster) => cluster.reservations.map((entry) => ({ ...entry, cluster: cluster.name })));
  /** @type {[string, (row: {cluster: string}) => Content][]} */
  const clusterColumn = clusters.length > 1 ? [[t("Cluster"), (row) => row.cluster]] : [];
  const unavailable = table(
    [
      ...clusterColumn,
      [t("Reason"), (row) => row.reason, "text"],
      [t("GPUs"), (row) => number(row.gpus), "number"],
      [t("Nodes"), (row) => row.nodes.join(", "), "text"],
    ],
    [...groups.values()],
  );
  const reserved = table(
    [
      ...clusterColumn,
      [t("Name"), (row) => [row.name, " ", row.maintenance && h("span", { class: "pill" }, t("maintenance"))]],
      [t("Start"), (row) => moment(row.start)],
      [t("End"), (row) => moment(row.end)],
      [t("Nodes"), (row) => row.nodes, "text"],
    ],
    reservations,
  );
  const faults = clusters.flatMap(({ name: cluster, nodes }) =>
    nodes.flatMap(({ name, faults: own }) => own.map((fault) => ({ ...fault, cluster, name }))),
  );
  const sick = table(
    [
      ...clusterColumn,
      [t("Node"), (row) => row.name],
      [t("Fault"), (row) => row.description, "text"],
      [t("Since"), (row) => row.since && moment(row.since)],
    ],
    faults,
  );
  return [
    faults.length > 0 && card(t("Sick GPUs"), null, sick),
    groups.size > 0 && card(t("Unavailable"), null, unavailable),
    reservations.length > 0 && card(t("Reservations"), null, reserved),
  ];
}

/** @param {Page} page */
export function showFree(page) {
  const { session, signal } = page;
  const [filters, cards, blocked] = ["filters", "clusters", "pair"].map((kind) => h("div", { class: kind }));
  const [fit, map] = [fitForm(signal), gpuMap(session, signal)];
  const details = h(
    "div",
    { class: "stack", hidden: true },
    h("div", { class: "stack overview" }, cards, fit.element),
    map.element,
    blocked,
  );
  const draw = drawer((/** @type {LiveCluster[]} */ clusters) => {
    fill(cards, clusterCards(clusters));
    fill(blocked, obstacles(clusters));
    fit.offerChoices(clusters);
    map.update(clusters);
  });
  const update = async (/** @type {string} */ cluster, /** @type {LiveCluster[]} */ clusters) => {
    details.hidden ||= clusters.length > 0 && clusters.every(({ error }) => error !== null);
    try {
      /** @type {LiveReply & {clusters: LiveCluster[]}} */
      const reply = await get("map", { cluster, full: true }, signal);
      draw(reply.clusters);
      details.hidden = false;
      return reply;
    } finally {
      // Limits and the queue can change the verdict while the map stays the same.
      await fit.refresh();
    }
  };
  liveView(page, t("Free now"), [filters, details], update, filters);
}
