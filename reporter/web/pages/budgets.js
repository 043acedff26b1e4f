// The site's budgets, as the server judges them.

import { stackedChart } from "./charts.js";
import { h } from "./dom.js";
import { hours, marked, markFor, money, shifted } from "./format.js";
import { t } from "./language.js";
import { bar, card, legend } from "./widgets.js";

/** @param {Budget} budget */
const isMoney = (budget) => budget.unit !== "GPU-hours" && budget.unit !== "billing-hours";

/** @param {Budget} budget */
const unitOf = (budget) => (isMoney(budget) ? budget.unit : budget.unit === "GPU-hours" ? t("GPU-hours") : t("billing-hours"));

/** @param {Budget} budget */
function summaryOf(budget) {
  const amount = (/** @type {number} */ value) => (isMoney(budget) ? money(value) : hours(value));
  const kind = budget.used_up ? "bad" : budget.runs_out ? "caution" : budget.complete ? "good" : "";
  const figures = [
    [t("Used"), marked(markFor(!budget.complete, budget.estimate), amount(budget.used))],
    [t("Committed"), amount(budget.committed)],
    [t("Left"), marked(budget.estimate ? "~" : budget.complete ? "" : "≤", amount(budget.left))],
    [t("Limit"), amount(budget.limit)],
  ];
  return h(
    "div",
    { class: "budget" },
    h(
      "div",
      { class: "tools" },
      h("b", {}, budget.user ?? budget.account),
      h("span", { class: "faint" }, `${budget.period} · ${unitOf(budget)}`),
      h("span", { class: `pill ${kind}` }, budget.outlook),
    ),
    bar(
      [
        ["used", budget.used],
        ["idle", budget.committed],
        ["free", budget.left],
      ],
      Math.max(budget.limit, budget.used + budget.committed),
    ),
    h(
      "dl",
      { class: "facts figures" },
      figures.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
    ),
  );
}

const key = () =>
  legend([
    ["used", t("Used")],
    ["committed", t("Committed")],
    ["free", t("Left")],
  ]);

/** @param {Budget[]} budgets */
export const budgetsCard = (budgets) =>
  budgets.length > 0 && card(t("Budgets"), key(), h("div", { class: "stack" }, budgets.map(summaryOf)));

/**
 * With what had been used on each day of its period, against the limit.
 * @param {Budget} budget
 * @param {AbortSignal} signal
 */
export function budgetCard(budget, signal) {
  const used = new Map(budget.by_day?.map((entry) => [entry.day, entry.used]));
  const days = [];
  for (let day = budget.from.slice(0, 10); day < budget.to.slice(0, 10); day = shifted(day, { days: 1 })) {
    days.push(day);
  }
  const series = [
    { label: t("Used"), values: days.map((day) => used.get(day) ?? null), colour: "--used" },
    { label: t("Limit"), values: days.map(() => budget.limit), colour: "--cpu", isLine: true },
  ];
  return card(t("Budget"), key(), summaryOf(budget), stackedChart(t("Budget"), unitOf(budget), days, series, signal));
}
