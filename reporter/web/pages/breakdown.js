// Usage by one key or two, as a ranked table or as a chart over the days.

import { viewLink } from "./address.js";
import { stackedChart } from "./charts.js";
import { h } from "./dom.js";
import { markedCost, markedHours, markedMeasure, number, percent, stateName, typeName } from "./format.js";
import { t } from "./language.js";
import { recordedOn, timelineAddress } from "./links.js";
import { bar, table } from "./widgets.js";

const inks = ["--used", "--idle", "--free", "--cpu", "--purple", "--teal", "--pink", "--blocked"];

/** @returns {[UsageKey, string][]} */
export const usageKeys = () => [
  ["user", t("User")],
  ["account", t("Account")],
  ["type", t("Type")],
  ["partition", t("Partition")],
  ["qos", "QOS"],
  ["state", t("State")],
  ["node", t("Node")],
  ["gpu", t("GPU")],
  ["cluster", t("Cluster")],
  ["day", t("Day")],
  ["week", t("Week")],
  ["month", t("Month")],
  ["quarter", t("Quarter")],
  ["year", t("Year")],
];

/**
 * A name leads to its own usage, within the filters that are in force.
 * @param {UsageKey} key
 * @param {UsageRow} row
 * @param {Session} session
 * @param {Query} implied
 */
function nameOf(key, row, session, implied) {
  const value = row[key];
  if (!value) {
    return key !== "type" ? t("(none)") : row.gpu_hours ? typeName(null) : t("no GPU");
  }
  const isFilter = ["user", "account", "type", "partition", "qos", "state"].includes(key) && !(key === "account" && row.limited_to);
  const href = isFilter
    ? viewLink("usage", { ...implied, [key]: value })
    : key === "node" && (row.cluster ? timelineAddress(value, recordedOn(row.cluster, session)) : viewLink("timeline", { node: value }));
  const text = key === "state" ? stateName(value) : value;
  return href ? h("a", { href }, text) : text;
}

/**
 * @param {Usage} report
 * @param {Session} session
 * @param {Column<UsageRow>[]} figures
 * @param {Query} implied the filters that hold without being in the address
 */
export function ranking({ rows, currency, limited_to: isPart }, session, figures, implied = {}) {
  // The server adds the cluster where two have nodes of one name.
  const order = Object.keys(rows[0] ?? {});
  const keys = usageKeys().filter(([key]) => order.includes(key) && (key !== "node" || !order.includes("gpu")));
  // A part of the jobs says nothing of how full the GPUs were.
  const hasCapacity = order.includes("capacity_share") && !isPart;
  const most = rows.reduce((high, row) => Math.max(high, row.gpu_hours ?? 0), 0);
  return table(
    [
      ...keys
        .sort(([a], [b]) => order.indexOf(a) - order.indexOf(b))
        .map(([key, title]) => /** @type {Column<UsageRow>} */ ([title, (row) => nameOf(key, row, session, implied)])),
      ["", (row) => (hasCapacity ? bar([["used", row.capacity_share ?? 0]], 1) : bar([["used", row.gpu_hours ?? 0]], most)), "wide"],
      [t("GPU-hours"), (row) => markedHours(row, "gpu_hours"), "number"],
      currency !== undefined && [costTitle(currency), (row) => markedCost(row), "number"],
      hasCapacity && [t("Of capacity"), (row) => share(row.capacity_share), "number"],
      ...figures,
    ],
    rows,
  );
}

/** @param {string | null} currency */
export const costTitle = (currency) => t("Cost") + (currency ? ` (${currency})` : "");

/** @param {number | null | undefined} value from 0 to 1 */
export const share = (value) => percent(typeof value === "number" ? 100 * value : null);

/** @returns {Column<UsageRow>[]} */
export const wasteFigures = () => [
  [t("Utilisation"), (row) => markedMeasure(row, "utilisation"), "number"],
  [t("Idle GPU-hours"), (row) => markedMeasure(row, "idle_gpu_hours"), "number"],
];

/** @returns {Column<UsageRow>[]} */
export const usualFigures = () => [
  [t("CPU-hours"), (row) => markedHours(row, "cpu_hours"), "number"],
  [t("Jobs"), (row) => number(row.jobs), "number"],
];

/**
 * @param {UsageRow[]} rows by day and type
 * @param {string} unit
 * @param {(row: UsageRow) => number | null} valueOf
 * @param {boolean} asLines for what does not add up over the types
 * @param {AbortSignal} signal
 */
export function chartByType(rows, unit, valueOf, asLines, signal) {
  const days = [...new Set(rows.map((row) => row.day))].sort();
  const types = [...new Set(rows.filter(valueOf).map((row) => row.type))].sort();
  const series = types.map((type, i) => {
    const own = rows.filter((row) => row.type === type);
    const values = new Map(own.map((row) => [row.day, valueOf(row)]));
    const label = type ?? (own.some((row) => row.gpu_hours) ? typeName(null) : t("no GPU"));
    return { label, values: days.map((day) => values.get(day) ?? null), colour: inks[i % inks.length], isLine: asLines };
  });
  return series.length > 0 && stackedChart(unit, unit, days, series, signal);
}
