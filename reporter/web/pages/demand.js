// How long jobs waited, and how demand for each type of GPU compared with what there was.

import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { stackedChart } from "./charts.js";
import { fill, h } from "./dom.js";
import { chosenQuery, clusterField, csvLink, jobFields, loadNames, timeFields, whoFields } from "./filters.js";
import { count, duration, markFor, number, percent, typeName } from "./format.js";
import { t } from "./language.js";
import { card, cautions, limitNotice, loader, nothing, problem, table, tiles, toggle } from "./widgets.js";

const narrowings = ["type", "partition", "qos"];

/**
 * @param {Query} query
 * @param {() => void} reload
 * @param {AbortSignal} signal
 */
async function waits(query, reload, signal) {
  const key = /** @type {const} */ (["size", "account", "partition", "user", "qos"]).find((name) => name === chosen("by")) ?? "type";
  /** @type {{total: Waits, rows: Waits[], limited_to?: string, warnings: string[]}[]} */
  const [days, { total, rows, warnings }] = await Promise.all(["day", key].map((by) => get("waits", { ...query, by }, signal)));
  if (rows.length === 0) {
    return [nothing(t("No GPU jobs started in this time.")), cautions(warnings)];
  }
  /** @type {[string, string][]} */
  const choices = [
    ["type", t("Type")],
    ["size", t("GPUs")],
    ["account", t("Account")],
    ["partition", t("Partition")],
    ["user", t("User")],
    ["qos", "QOS"],
  ];
  const by = toggle("by", t("Group by"), choices, key, (value) => {
    remember({ by: value });
    reload();
  });
  const inHours = (/** @type {"median_wait_seconds" | "p90_wait_seconds"} */ figure) =>
    days.rows.map((row) => (row[figure] === null ? null : Number(row[figure]) / 3600));
  const series = [
    { label: t("Median wait"), values: inHours("median_wait_seconds"), colour: "--used" },
    { label: t("90% within"), values: inHours("p90_wait_seconds"), colour: "--cpu", isLine: true },
  ];
  const chart = stackedChart(
    t("Waits by the day of the start"),
    t("Hours"),
    days.rows.map((row) => row.day),
    series,
    signal,
  );
  const groups = table(
    [
      [
        choices.find(([name]) => name === key)?.[1] ?? "",
        (row) => (key === "size" ? count(row.size) : key === "type" ? typeName(row.type) : (row[key] ?? t("(none)"))),
      ],
      [t("Jobs"), (row) => number(row.jobs), "number"],
      [t("Median wait"), (row) => duration(row.median_wait_seconds), "number"],
      [t("90% within"), (row) => duration(row.p90_wait_seconds), "number"],
      [t("Longest wait"), (row) => duration(row.max_wait_seconds), "number"],
    ],
    rows,
  );
  return [
    limitNotice(days),
    tiles([
      [t("Jobs"), number(total.jobs)],
      [t("Median wait"), duration(total.median_wait_seconds)],
      [t("90% within"), duration(total.p90_wait_seconds)],
      [t("Longest wait"), duration(total.max_wait_seconds)],
    ]),
    h(
      "div",
      { class: "pair" },
      card(t("Waits"), h("div", { class: "tools" }, by, csvLink("waits", { ...query, by: key })), groups),
      chart && card(t("Waits by the day of the start"), null, chart),
    ),
    cautions(warnings),
  ];
}

/**
 * @param {Query} query
 * @param {AbortSignal} signal
 */
async function demand(query, signal) {
  /** @type {{types: Demand[], rows: Demand[], warnings: string[]}} */
  const { types, rows, warnings } = await get("demand", query, signal);
  const name = (/** @type {Demand} */ row) =>
    (types.some(({ cluster }) => cluster !== row.cluster) ? `${row.cluster} ` : "") + typeName(row.type);
  const lowerBoundNote = (/** @type {Demand[]} */ some) =>
    some.some((row) => row.queued_lower_bound) &&
    h("p", { class: "notice" }, t("Queued is a lower bound: for some of this time, only the jobs that came to start are known."));
  const charts = types.map((type) => {
    const steps = rows.filter((row) => row.cluster === type.cluster && row.type === type.type);
    const series = [
      { label: t("Held"), values: steps.map((row) => row.held), colour: "--used" },
      { label: t("Out of service"), values: steps.map((row) => row.out_of_service), colour: "--blocked" },
      { label: t("Queued"), values: steps.map((row) => row.queued), colour: "--idle" },
      { label: t("Installed"), values: steps.map((row) => row.gpus), colour: "--text", isLine: true },
    ];
    const chart = stackedChart(
      name(type),
      t("GPUs"),
      steps.map((row) => row.period),
      series,
      signal,
    );
    return chart && card(name(type), null, chart, lowerBoundNote(steps));
  });
  /**
   * @param {string} title
   * @param {Exclude<keyof Demand, "cluster" | "type" | "period" | "doubts" | "queued_lower_bound" | "held_lower_bound">} key
   * @param {(row: Demand) => string} mark
   * @returns {[string, (row: Demand) => Content, string]}
   */
  const mean = (title, key, mark = () => "") => [title, (row) => mark(row) + number(row[key], 2), "number"];
  const totals = table(
    [
      [t("Type"), name],
      mean(t("Installed"), "gpus"),
      mean(t("Held"), "held", (row) => markFor(row.held_lower_bound, row.doubts.includes("_ends"))),
      mean(t("Queued"), "queued", (row) => markFor(row.queued_lower_bound, false)),
      [t("Peak queued"), (row) => markFor(row.queued_lower_bound, false) + count(row.peak_queued), "number"],
      mean(t("Out of service"), "out_of_service"),
      [t("Full"), (row) => percent(row.full_share === null ? null : 100 * row.full_share), "number"],
    ],
    types,
  );
  const causes = table(
    [
      [t("Type"), name],
      mean(t("GPUs"), "free_while_waiting"),
      mean(t("No CPUs or memory"), "free_for_cpus_or_memory"),
      mean(t("Limits"), "free_for_limits"),
      mean(t("Reservations"), "free_for_reservations"),
      mean(t("Other"), "free_for_other_causes"),
      mean(t("unknown"), "free_for_unknown_causes"),
    ],
    types,
  );
  return (
    types.length > 0 && [
      card(t("Mean numbers of GPUs, for all users and partitions"), csvLink("demand", query), totals, lowerBoundNote(types)),
      card(t("Free while jobs waited, by cause"), null, causes),
      h("div", { class: "pair" }, charts),
      cautions(warnings),
    ]
  );
}

/** @param {Page} page */
export async function showDemand(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const results = h("div", { class: "stack" });
  /** @type {() => Promise<void>} */
  const load = loader(results, page.signal, (signal) => {
    // Where jobs are private, a user has their own waits and no demand.
    return Promise.all([
      waits(chosenQuery(session, ["user", "account", ...narrowings]), load, signal),
      demand(chosenQuery(session, ["type"]), signal).catch(problem),
    ]);
  });
  fill(
    root,
    h("h1", {}, t("Demand")),
    h(
      "div",
      { class: "filters" },
      clusterField(names, session),
      whoFields(names, session, load),
      timeFields(session, load),
      jobFields(names, load, narrowings),
    ),
    results,
  );
  await load();
}
