import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { costTitle, ranking, usageKeys, usualFigures } from "./breakdown.js";
import { budgetsCard } from "./budgets.js";
import { dailyChart } from "./charts.js";
import { fill, h } from "./dom.js";
import { chosenQuery, clusterField, csvLink, jobFields, loadNames, timeFields, whoFields } from "./filters.js";
import { count, markedCost, markedHours, markedMeasure, number, percent } from "./format.js";
import { moreJobs, runTable } from "./job_list.js";
import { t } from "./language.js";
import { card, cautions, field, limitNotice, loader, nothing, problem, select, table, tiles, toggle } from "./widgets.js";

const firstJobs = 100;

/**
 * @param {UsageRow[]} days
 * @param {AbortSignal} signal
 */
function charts(days, signal) {
  const dates = days.map((row) => row.day);
  /**
   * @param {string} title
   * @param {[string, "peak_gpus" | "summed_gpus" | "gpu_hours"]} gpus
   * @param {[string, "peak_cpus" | "summed_cpus" | "cpu_hours"]} cpus
   */
  const chart = (title, gpus, cpus) => {
    const [left, right] = [gpus, cpus].map(([label, key]) => ({ label, values: days.map((row) => row[key]) }));
    return dailyChart(title, dates, left, right, signal);
  };
  const summed = chart(t("GPUs and CPUs used each day"), [t("GPUs, summed"), "summed_gpus"], [t("CPUs, summed"), "summed_cpus"]);
  const peak = chart(t("GPUs and CPUs used each day"), [t("GPUs, peak"), "peak_gpus"], [t("CPUs, peak"), "peak_cpus"]);
  const show = (/** @type {string} */ value) => {
    remember({ count: value });
    [summed.hidden, peak.hidden] = [value === "peak", value !== "peak"];
  };
  show(chosen("count"));
  /** @type {[string, string][]} */
  const choices = [
    ["", t("Sum over the day's jobs")],
    ["peak", t("Peak at one time")],
  ];
  const hourly = chart(t("GPU- and CPU-hours each day"), [t("GPU-hours"), "gpu_hours"], [t("CPU-hours"), "cpu_hours"]);
  return h(
    "div",
    { class: "pair" },
    card(t("GPUs and CPUs used each day"), toggle("count", t("How to count"), choices, chosen("count"), show), summed, peak),
    card(t("GPU- and CPU-hours each day"), null, hourly),
  );
}

/** @param {UsageRow[]} days */
const dayTable = (days) =>
  table(
    [
      [t("Day"), (row) => row.day],
      [t("Jobs"), (row) => number(row.jobs), "number"],
      [t("GPUs, summed"), (row) => count(row.summed_gpus), "number"],
      [t("GPUs, peak"), (row) => count(row.peak_gpus), "number"],
      [t("CPUs, summed"), (row) => count(row.summed_cpus), "number"],
      [t("CPUs, peak"), (row) => count(row.peak_cpus), "number"],
      [t("GPU-hours"), (row) => markedHours(row, "gpu_hours"), "number"],
      [t("CPU-hours"), (row) => markedHours(row, "cpu_hours"), "number"],
    ],
    [...days].reverse(),
  );

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} choices the first of which holds if none is chosen
 * @param {() => void} reload
 */
const choice = (label, name, choices, reload) =>
  field(
    label,
    select(name, choices, chosen(name), (value) => {
      remember({ [name]: value });
      reload();
    }),
  );

/**
 * @param {Query} query
 * @param {Session} session
 * @param {() => void} reload
 * @param {AbortSignal} signal
 */
async function jobList(query, session, reload, signal) {
  /** @type {[string, string][]} */
  const orders = [
    ["", t("Do not list them")],
    ["-start", t("Latest first")],
    ["gpu-hours", t("GPU-hours")],
    ["cost", t("Cost")],
    ["wait", t("Waited")],
    ["idle", t("Idle GPU-hours")],
  ];
  const listed = { ...query, jobs: true, sort: chosen("sort") };
  const draw = (/** @type {Usage} */ report) => [runTable(report.jobs, session), moreJobs(report, reload)];
  const list = chosen("sort") && (await get("usage", { ...listed, top: chosen("top") || firstJobs }, signal).then(draw, problem));
  return card(t("Jobs"), h("div", { class: "filters" }, choice(t("Order"), "sort", orders, reload), csvLink("usage", listed)), list);
}

/** @param {Page} page */
export async function showUsage(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const results = h("div", { class: "stack" });
  /** @type {() => Promise<void>} */
  const load = loader(results, page.signal, async (signal) => {
    const query = { ...chosenQuery(session), all_jobs: chosen("jobs") === "all" };
    const [byDay, byKey] = [
      { ...query, by: "day", peak: true },
      { ...query, by: [chosen("by") || "user", chosen("then")].filter(Boolean).join() },
    ];
    /** @type {[Usage, Usage, Content]} */
    const [days, ranked, jobs] = await Promise.all([
      get("usage", byDay, signal),
      get("usage", byKey, signal),
      jobList(query, session, load, signal),
    ]);
    const { total, currency } = days;
    const warnings = cautions([...days.warnings, ...ranked.warnings]);
    if (total.jobs === 0) {
      const text = total.lower_bound
        ? t("The history of this time is missing.")
        : query.all_jobs
          ? t("No jobs ran in this time.")
          : t("No GPU jobs ran in this time.");
      return [limitNotice(days), nothing(text), warnings];
    }
    const by = [choice(t("Group by"), "by", usageKeys(), load), choice(t("Then by"), "then", [["", t("(none)")], ...usageKeys()], load)];
    return [
      limitNotice(days),
      tiles([
        [t("GPU-hours"), markedHours(total, "gpu_hours"), total.provisional ? t("running jobs count up to now") : ""],
        [t("CPU-hours"), markedHours(total, "cpu_hours")],
        currency !== undefined && [costTitle(currency), markedCost(total)],
        [t("Jobs"), number(total.jobs)],
        [
          t("Mean utilisation"),
          markedMeasure(total, "utilisation"),
          t("{0} of the time was measured", percent(100 * total.measured_share)),
        ],
      ]),
      // A build without Chart.js has the table of days alone.
      typeof Chart === "function" ? charts(days.rows, signal) : null,
      card(t("Who used it"), h("div", { class: "filters" }, by, csvLink("usage", byKey)), ranking(ranked, session, usualFigures())),
      card(t("Day by day"), csvLink("usage", byDay), dayTable(days.rows)),
      jobs,
      budgetsCard(days.budgets ?? []),
      warnings,
    ];
  });
  const jobs = toggle(
    "jobs",
    t("Jobs"),
    [
      ["", t("GPU jobs")],
      ["all", t("All jobs")],
    ],
    chosen("jobs"),
    (value) => {
      remember({ jobs: value }, true);
      load();
    },
  );
  const fields = [clusterField(names, session), whoFields(names, session, load), timeFields(session, load), jobs];
  fill(root, h("h1", {}, t("Usage")), h("div", { class: "filters" }, fields, jobFields(names, load)), results);
  await load();
}
