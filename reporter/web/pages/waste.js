import { activityColumns } from "./activity.js";
import { chosen, viewLink } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { chosenQuery, clusterField, csvLink, jobFields, loadNames, timeFields, whoFields } from "./filters.js";
import { hours, markedMeasure, memory, percent } from "./format.js";
import { jobColumns, moreJobs } from "./job_list.js";
import { t } from "./language.js";
import { bar, card, cautions, legend, limitNotice, loader, nothing, table, tiles } from "./widgets.js";

/**
 * @param {Figures[]} rows
 * @returns {[string, (row: Figures) => Content, string][]}
 */
function figureColumns(rows) {
  const most = rows.reduce((high, row) => Math.max(high, row.gpu_hours ?? 0), 0);
  const split = (/** @type {Figures} */ row) => {
    const [idle, measured] = [row.idle_gpu_hours ?? 0, row.measured_gpu_hours];
    return bar(
      [
        ["idle", idle],
        ["used", measured - idle],
        ["unmeasured", (row.gpu_hours ?? 0) - measured],
      ],
      most,
    );
  };
  return [
    ["", split, "wide"],
    [t("Idle GPU-hours"), (row) => h("strong", {}, markedMeasure(row, "idle_gpu_hours")), "number answer"],
    [t("GPU-hours held"), (row) => hours(row.gpu_hours), "number"],
    [t("Utilisation"), (row) => markedMeasure(row, "utilisation"), "number"],
    ...activityColumns(rows),
    [t("Measured"), (row) => percent(100 * row.measured_share), "number"],
  ];
}

/**
 * @param {Usage} report
 * @param {Usage} listed which has the jobs
 * @param {Query} query
 * @param {Session} session
 * @param {() => void} reload
 */
function wasteOf({ total, rows }, listed, query, session, reload) {
  const { jobs } = listed;
  if (total.jobs === 0) {
    return nothing(total.lower_bound ? t("The history of this time is missing.") : t("No GPU jobs ran in this time."));
  }
  if (total.idle_gpu_hours === null) {
    return nothing(t("None of this time was measured, so its waste is unknown. It is recorded where the nodes run gpu-report sample."));
  }
  const key = legend([
    ["committed", t("idle")],
    ["used", t("busy")],
    ["unmeasured", t("not measured")],
  ]);
  /** @type {Column<JobRun>[]} */
  const columns = [
    ...jobColumns(jobs, session),
    ...figureColumns(jobs),
    [t("Peak memory"), (job) => memory(job.peak_memory_mib), "number"],
  ];
  return [
    tiles([
      [t("Idle GPU-hours"), markedMeasure(total, "idle_gpu_hours"), t("held, and under {0} use", percent(session.idle_below))],
      [t("Idle share"), percent((100 * total.idle_gpu_hours) / total.measured_gpu_hours), t("of the measured time")],
      [t("Mean utilisation"), markedMeasure(total, "utilisation")],
      [t("Measured"), percent(100 * total.measured_share), t("the rest is unknown, not idle")],
    ]),
    card(
      t("By user"),
      h("div", { class: "tools" }, key, csvLink("waste", query)),
      table(
        [[t("User"), (row) => h("a", { href: viewLink("waste", { user: row.user, top: "" }) }, row.user)], ...figureColumns(rows)],
        rows,
      ),
    ),
    card(
      t("Jobs with the most idle time"),
      null,
      jobs.length ? [table(columns, jobs, Infinity), moreJobs(listed, reload)] : nothing(t("No job left a GPU idle.")),
    ),
  ];
}

/** @param {Page} page */
export async function showWaste(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const results = h("div", { class: "stack" });
  /** @type {() => Promise<void>} */
  const load = loader(results, page.signal, async (signal) => {
    const query = { ...chosenQuery(session), by: "user" };
    // A longer list of jobs is asked for by itself, because `top` would cut the users too.
    /** @type {Usage[]} */
    const [report, listed] = await Promise.all([
      get("waste", query, signal),
      chosen("top") && get("waste", { ...query, top: chosen("top") }, signal),
    ]);
    return [limitNotice(report), wasteOf(report, listed || report, query, session, load), cautions(report.warnings)];
  });
  const fields = [clusterField(names, session), whoFields(names, session, load), timeFields(session, load), jobFields(names, load)];
  fill(root, h("h1", {}, t("Waste")), h("div", { class: "filters" }, fields), results);
  await load();
}
