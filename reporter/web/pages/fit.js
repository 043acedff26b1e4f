// The form that asks where a job could start now. The verdict and its reasons are the server's.

import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { keepTyping } from "./forms.js";
import { t } from "./language.js";
import { card, cautions, command, field, loader, select, stalePill } from "./widgets.js";

const inputs = ["gpus", "type", "cpus", "mem", "time", "nodes", "partition", "account", "qos", "min-vram", "constraint", "reservation"];
// To the command line, a bare number is megabytes or minutes, as it is to sbatch. The labels here say otherwise.
/** @type {Record<string, string>} */
const units = { mem: "G", "min-vram": "G", time: "h" };
const mostNodesNamed = 6;

/** @param {string} name */
function valueOf(name) {
  const text = chosen(name).normalize("NFKC").trim();
  if (!(name in units)) {
    return text;
  }
  // To sbatch, 2:00 is two minutes.
  if (name === "time" && /^\d+:\d+$/.test(text.replace(/\s/g, ""))) {
    return `${text.replace(/\s/g, "")}:00`;
  }
  const isBare = /^\d*\.?\d+$/.test(text) && Number(text) > 0;
  return !isBare ? text.replace(/\s/g, "") : name === "time" ? `${Math.ceil(60 * Number(text))}min` : text + units[name];
}

/**
 * @param {FitCluster[]} clusters
 * @param {"options" | "alternatives"} key
 */
function optionList(clusters, key) {
  const items = clusters.flatMap((cluster) =>
    (cluster[key] ?? []).map(({ partition, nodes, command: line, notes }) => {
      const where = nodes.slice(0, mostNodesNamed).join(", ") + (nodes.length > mostNodesNamed ? ` +${nodes.length - mostNodesNamed}` : "");
      const place = h(
        "div",
        {},
        h("b", {}, [cluster.name, partition].filter(Boolean).join(" · ")),
        " ",
        h("span", { class: "faint" }, where),
      );
      const pill = cluster.stale && stalePill();
      return h(
        "li",
        { class: cluster.stale && "stale" },
        place,
        pill,
        command(line),
        notes.map((note) => h("div", { class: "faint" }, note)),
      );
    }),
  );
  return items.length > 0 && h("ul", { class: "options" }, items);
}

/** @param {Fit} reply */
function verdictOf({ verdict, headline, clusters, warnings }) {
  const sentences = (/** @type {(cluster: FitCluster) => string[]} */ linesOf) =>
    clusters.flatMap((cluster) =>
      linesOf(cluster).map((line) => h("p", {}, clusters.length > 1 && cluster.kind === "slurm" && h("b", {}, `${cluster.name}: `), line)),
    );
  const [options, spread] = [optionList(clusters, "options"), optionList(clusters, "alternatives")];
  return [
    h("p", { class: `verdict ${verdict === "now" ? "yes" : verdict === "unknown" ? "" : "no"}` }, headline),
    options || [
      sentences((cluster) => cluster.explanation ?? []),
      spread && [h("p", {}, t("Spread over several nodes, it can start now.")), spread],
    ],
    h(
      "div",
      { class: "faint" },
      sentences((cluster) => (cluster.note ? [cluster.note] : [])),
    ),
    cautions(warnings),
  ];
}

/** @param {AbortSignal} viewSignal */
export function fitForm(viewSignal) {
  let cluster = "all";
  const result = h("div", { "aria-live": "polite", id: "fit" });
  const load = loader(result, viewSignal, async (signal) => {
    // With nodes, gpus would be their total.
    const query = Object.fromEntries(inputs.map((name) => [name === "gpus" && valueOf("nodes") ? "gpus-per-node" : name, valueOf(name)]));
    return verdictOf(await get("free", { ...query, cluster, summary: true }, signal));
  });
  const [types, partitions] = [select("type", [], ""), select("partition", [], "")];
  /**
   * @param {string} label
   * @param {string} name
   * @param {Record<string, string | number | boolean>} attributes
   */
  const input = (label, name, attributes = {}) =>
    field(label, h("input", { name, ...attributes, value: chosen(name) || attributes.value }));
  const rare = [
    input("QOS", "qos", { placeholder: t("default") }),
    input(t("GPU memory (GB)"), "min-vram"),
    input(t("Features"), "constraint"),
    input(t("Reservation"), "reservation"),
  ];
  const form = h(
    "form",
    {},
    h(
      "div",
      { class: "filters compact" },
      input(t("GPUs per node"), "gpus", { type: "number", min: 1, value: 1, required: true }),
      field(t("Type"), types),
      input(t("CPUs"), "cpus", { type: "number", min: 1, placeholder: t("default") }),
      input(t("Memory (GB)"), "mem", { placeholder: t("default") }),
      input(t("Time limit (hours)"), "time", { placeholder: t("default") }),
      input(t("Nodes"), "nodes", { type: "number", min: 1, placeholder: "1" }),
      field(t("Partition"), partitions),
      input(t("Account"), "account", { placeholder: t("default") }),
      h("button", { class: "main" }, t("Find room")),
    ),
    h(
      "details",
      { class: "more", open: inputs.slice(-rare.length).some(chosen) },
      h("summary", {}, t("More choices")),
      h("div", { class: "filters compact" }, rare),
    ),
  );
  const typed = keepTyping(form, `fit ${inputs.map(chosen)}`);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = new FormData(form);
    remember(Object.fromEntries(inputs.map((name) => [name, String(values.get(name) ?? "").trim()])), true);
    typed.moveTo(`fit ${inputs.map(chosen)}`);
    load();
  });

  /**
   * @param {HTMLSelectElement} list
   * @param {string[]} found
   */
  function offer(list, found) {
    const value = list.options.length ? list.value : (typed.valueOf(list.name) ?? chosen(list.name));
    const names = [...new Set(["", ...found.sort(), value])];
    if (list.options.length === 0 || names.join() !== [...list.options].map((option) => option.value).join()) {
      fill(
        list,
        names.map((name) => h("option", { value: name, selected: name === value }, name === "untyped" ? t("untyped") : name || t("any"))),
      );
    }
  }

  return {
    element: card(t("Where can my job start?"), null, form, result),
    /** @param {LiveCluster[]} clusters */
    offerChoices(clusters) {
      cluster = clusters.length === 1 ? clusters[0].name : "all";
      offer(
        types,
        clusters.flatMap((one) => one.types.map(({ type }) => type ?? "untyped")),
      );
      offer(
        partitions,
        clusters.flatMap((one) => one.partitions.map(({ name }) => name)),
      );
    },
    refresh: () => (chosen("gpus") ? load() : Promise.resolve()),
  };
}
