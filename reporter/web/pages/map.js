// Every node, with a cell for each of its GPUs.

import { activityColumns } from "./activity.js";
import { chosen, remember } from "./address.js";
import { fill, h } from "./dom.js";
import { memory, moment, number, percent, stateName, typeName, unknown } from "./format.js";
import { t } from "./language.js";
import { jobLink, timelineAddress } from "./links.js";
import { bar, card, dialog, legend, nothing, table } from "./widgets.js";

// With more nodes than this, they are drawn small, so that a large cluster is still one look.
const mostRoomyNodes = 60;

/** @param {LiveGpu} gpu */
const statusOf = (gpu) => (gpu.sick ? t("sick") : { free: t("free"), used: t("used"), unavailable: t("unavailable") }[gpu.status]);

/** @param {LiveGpu} gpu */
const holdersOf = (gpu) => gpu.holders.map((holder) => `${holder.user} (${holder.display_id})`).join(", ");

/**
 * @param {LiveCluster} cluster
 * @param {LiveNode} node
 */
function nodeDetails(cluster, node) {
  const nameOf = (/** @type {string} */ id) => cluster.jobs?.find((job) => job.display_id === id)?.name;
  const meter = (/** @type {number | null} */ part, /** @type {number | null} */ whole, /** @type {string} */ text) =>
    part === null ? unknown : h("div", { class: "meter" }, bar([["used", part]], whole ?? Infinity), text);
  const facts = [
    cluster.name,
    stateName(node.state),
    node.cpus_free !== null && t("{0} CPUs and {1} left", number(node.cpus_free), memory(node.memory_free_mib)),
    node.partitions.join(", "),
    node.reservation && t("free in your reservation {0}", node.reservation),
  ];
  const holders = (/** @type {LiveGpu} */ gpu) =>
    gpu.holders.map(({ user, job, display_id: id }) =>
      h("div", {}, `${user} (`, job === null ? id : jobLink(id, { cluster: cluster.name }), ")"),
    );
  return [
    cluster.stale && h("p", { class: "notice bad" }, t("stale since {0}", moment(cluster.stale_since))),
    h("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    node.reason && h("p", { class: "notice" }, node.reason),
    table(
      [
        [t("Index"), (gpu) => String(gpu.index ?? unknown)],
        [t("Type"), (gpu) => typeName(gpu.type)],
        [t("Held by"), (gpu) => (gpu.holders.length ? holders(gpu) : statusOf(gpu)), "answer"],
        [t("Name"), (gpu) => gpu.holders.map((holder) => nameOf(holder.display_id)).join(", "), "text"],
        [t("Utilisation"), (gpu) => [meter(gpu.utilisation, 100, percent(gpu.utilisation)), gpu.throttled && t("Throttled")]],
        [t("GPU memory"), (gpu) => meter(gpu.memory_used_mib, gpu.memory_total_mib, memory(gpu.memory_used_mib))],
        ...activityColumns(node.gpus),
      ],
      node.gpus,
      Infinity,
    ),
    h("p", {}, h("a", { href: timelineAddress(node.name, { cluster: cluster.name }) }, t("Timeline of this node"))),
  ];
}

/**
 * @param {LiveCluster} cluster
 * @param {LiveNode} node
 * @param {Session} session
 * @param {HTMLElement} [rows] in place of the cells
 */
function nodeTile(cluster, node, session, rows) {
  const cells = node.gpus.map((gpu) => {
    const isIdle = gpu.status === "used" && gpu.idle;
    const isMine = gpu.holders.some((holder) => holder.user === session.user);
    const use = gpu.utilisation === null ? "" : ` · ${percent(gpu.utilisation)}`;
    const title = `${node.name}:${gpu.index ?? unknown} ${typeName(gpu.type)} · ${holdersOf(gpu) || statusOf(gpu)}${use}`;
    return h("i", { class: `cell ${gpu.sick ? "sick" : isIdle ? "idle" : gpu.status}${isMine ? " mine" : ""}`, title });
  });
  const free = node.gpus.filter((gpu) => gpu.status === "free").length;
  const users = new Set(node.gpus.flatMap((gpu) => gpu.holders.map((holder) => holder.user)));
  const label = `${node.name}: ${t("{0} of {1} free", free, node.gpus.length)}`;
  return h(
    "button",
    { class: "node", "data-key": `${cluster.name}/${node.name}`, "aria-label": label },
    h("span", {}, h("b", {}, node.name), h("small", {}, [...new Set(node.gpus.map((gpu) => typeName(gpu.type)))].join(", "))),
    rows ?? [
      h("span", { class: "cells" }, cells),
      h(
        "small",
        {},
        [...users].join(", ") || (node.reservation && t("free in your reservation {0}", node.reservation)) || node.reason || "\u00a0",
      ),
    ],
  );
}

/**
 * A server's GPUs are few, so each gets a line with its bars.
 * @param {LiveNode} node
 */
function gpuRows(node) {
  const rows = node.gpus.map((gpu) => [
    h("small", { title: t("Index") }, String(gpu.index ?? unknown)),
    h("i", { class: `cell ${gpu.sick ? "sick" : gpu.status}` }),
    bar([["used", gpu.utilisation ?? 0]], 100),
    h("small", { title: t("Utilisation") }, percent(gpu.utilisation)),
    bar([["used", gpu.memory_used_mib ?? 0]], gpu.memory_total_mib ?? Infinity),
    h("small", { title: t("GPU memory") }, memory(gpu.memory_used_mib)),
    h("small", {}, [...new Set(gpu.holders.map((holder) => holder.user))].join(", ") || statusOf(gpu)),
  ]);
  return h("span", { class: "gpu-rows" }, rows);
}

/**
 * @param {LiveCluster} cluster
 * @param {string} search
 */
function nodesMatching(cluster, search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const jobs = new Map(cluster.jobs?.map((job) => [job.display_id, job]));
  const ofJob = (/** @type {LiveGpu["holders"][number]} */ holder) => [
    holder.user,
    holder.job,
    holder.display_id,
    jobs.get(holder.display_id)?.name,
  ];
  const textOf = (/** @type {LiveNode} */ node) =>
    [node.name, node.partitions, node.gpus.map((gpu) => [gpu.type, gpu.status, statusOf(gpu), gpu.holders.map(ofJob)])]
      .flat(4)
      .join(" ")
      .toLowerCase();
  return cluster.nodes.filter((node) => {
    const text = words.length ? textOf(node) : "";
    return words.every((word) => text.includes(word));
  });
}

/**
 * The node that the address names is shown in a dialog, which follows the map.
 * @param {AbortSignal} signal
 */
function nodeDialog(signal) {
  const content = h("div");
  /** @type {HTMLDialogElement | null} */
  let box = null;
  return (/** @type {LiveCluster[]} */ clusters) => {
    const [cluster] = clusters.filter(({ name }) => chosen("show").startsWith(`${name}/`));
    const name = chosen("show").slice(chosen("show").lastIndexOf("/") + 1);
    const node = cluster?.nodes.find((one) => one.name === name);
    if (chosen("show") && !signal.aborted) {
      fill(
        content,
        node ? nodeDetails(cluster, node) : h("p", { class: "notice bad" }, cluster?.error ?? t("This node is not listed now.")),
      );
      if (!box?.open) {
        // The step before the dialog's own is the page without it.
        const show = chosen("show");
        remember({ show: "" });
        box = dialog(name, content);
        remember({ show });
        box.addEventListener("close", () => signal.aborted || box?.open || remember({ show: "" }), { capture: true });
      }
    }
  };
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function gpuMap(session, signal) {
  /** @type {LiveCluster[]} */
  let clusters = [];
  const showNode = nodeDialog(signal);
  const onclick = (/** @type {any} */ event) => {
    const tile = event.target.closest(".node");
    tile?.focus();
    remember({ show: tile?.dataset.key });
    showNode(clusters);
  };
  const body = h("div", { class: "stack", id: "map", onclick });
  const draw = () => {
    const found = (/** @type {LiveCluster} */ cluster) => nodesMatching(cluster, chosen("find"));
    const servers = clusters.filter(({ kind }) => kind === "server").sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const serverTiles = servers.flatMap((server) => found(server).map((node) => nodeTile(server, node, session, gpuRows(node))));
    const parts = clusters
      .filter(({ kind }) => kind === "slurm")
      .flatMap((cluster) => {
        const nodes = found(cluster);
        const kind = `nodes${nodes.length > mostRoomyNodes ? " dense" : ""}${cluster.stale ? " stale" : ""}`;
        const grid = h(
          "div",
          { class: kind },
          nodes.map((node) => nodeTile(cluster, node, session)),
        );
        return nodes.length ? [h("div", {}, clusters.length > 1 && h("h3", {}, cluster.name), grid)] : [];
      });
    if (serverTiles.length) {
      parts.push(h("div", {}, h("h3", {}, t("Servers")), h("div", { class: "nodes servers" }, serverTiles)));
    }
    fill(body, parts.length ? parts : nothing(t("No match")));
  };
  const hint = t("Node, type, user or job");
  const search = h("input", { type: "search", name: "find", value: chosen("find"), placeholder: hint, "aria-label": hint });
  search.addEventListener("input", () => {
    remember({ find: search.value });
    draw();
  });
  /** @type {[string, string][]} */
  const key = [
    ["free", t("free")],
    ["used", t("used")],
    ["idle", t("held but idle")],
    ["unavailable", t("unavailable")],
    ["sick", t("sick")],
  ];
  if (session.user) {
    key.push(["used mine", t("yours")]);
  }
  return {
    element: card(t("Map"), h("div", { class: "tools" }, legend(key), search), body),
    /** @param {LiveCluster[]} latest */
    update(latest) {
      clusters = latest;
      draw();
      showNode(clusters);
    },
  };
}
