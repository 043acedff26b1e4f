// What failures cost, and where they come from.

import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { chosenQuery, clusterField, csvLink, jobFields, loadNames, timeFields, whoFields } from "./filters.js";
import { hours, marked, markFor, number, percent, unknown } from "./format.js";
import { t } from "./language.js";
import { recordedOn, timelineAddress } from "./links.js";
import { bar, card, cautions, field, limitNotice, loader, nothing, select, table } from "./widgets.js";

/** @returns {Record<string, string>} */
export const causeNames = () => ({
  completed: t("Completed"),
  time_limit: t("Out of time"),
  host_memory: t("Out of host memory"),
  gpu_memory: t("Probably out of GPU memory"),
  gpu_fault: t("Probably a GPU fault"),
  node_failure: t("Node failure"),
  preempted: t("Preempted"),
  cancelled: t("Cancelled"),
  launch_failed: t("Launch failed"),
  error: t("The program's own error"),
});

/**
 * @param {Suspect[]} suspects
 * @param {Session} session
 */
export function suspectsCard(suspects, session) {
  /** @type {Column<Suspect>[]} */
  const columns = [
    [
      t("GPU"),
      (one) =>
        h(
          "a",
          { href: timelineAddress(one.node, recordedOn(one.cluster, session)) },
          `${one.cluster} ${one.node}${one.index === null ? "" : `:${one.index}`}`,
        ),
    ],
    [t("Failed"), (one) => number(one.failed), "number"],
    [t("Expected"), (one) => number(one.expected_failed, 1), "number"],
    [t("Jobs"), (one) => number(one.jobs), "number"],
    [t("Users"), (one) => number(one.users), "number"],
    ["UUID", (one) => one.uuid ?? ""],
  ];
  const method = h("p", { class: "faint" }, t("The jobs of several users fail here more often than their like jobs do elsewhere."));
  return card(t("Suspects"), null, suspects.length ? [method, table(columns, suspects)] : nothing(t("No card or node stands out.")));
}

/** @param {Failures} report */
function causesOf({ causes, running, unknown: unexplained }) {
  const rows = [
    ...causes.map((row) => ({ ...row, name: causeNames()[row.cause] })),
    { ...running, cause: "", name: t("Still running") },
    { ...unexplained, cause: "", name: t("unknown") },
  ].filter((row) => row.jobs > 0);
  const all = rows.reduce((sum, row) => sum + (row.gpu_hours ?? 0), 0);
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    [t("End"), (row) => row.name],
    [t("GPU-hours"), (row) => marked(markFor(row.lower_bound, false), hours(row.gpu_hours)), "number"],
    [t("Jobs"), (row) => number(row.jobs), "number"],
    [t("Share"), (row) => (all > 0 && row.gpu_hours !== null ? percent((100 * row.gpu_hours) / all) : unknown), "number"],
    ["", (row) => bar([["used", row.gpu_hours ?? 0]], all), "wide"],
  ];
  return rows.length ? table(columns, rows) : nothing(t("No GPU jobs ran in this time."));
}

/**
 * @param {Failures["rows"]} rows
 * @param {[key: "user" | "account" | "type" | "node", label: string]} by
 */
function groupsOf(rows, [key, label]) {
  const died = (/** @type {Failures["rows"][number]} */ row) =>
    row.causes
      .filter(({ cause }) => cause !== "completed" && cause !== "cancelled")
      .map(({ cause, jobs }) => `${causeNames()[cause]}: ${number(jobs)}`)
      .join(" · ");
  return table(
    [
      [label, (row) => row[key] ?? unknown],
      [t("GPU-hours lost"), (row) => hours(row.lost_gpu_hours), "number"],
      [t("Jobs"), died, "text"],
    ],
    rows,
  );
}

/** @param {Failures["interruptions"]} sizes */
const interruptionsOf = (sizes) =>
  table(
    [
      [t("GPUs"), (size) => (size.min_gpus === size.max_gpus ? `${size.max_gpus}` : `${size.min_gpus}–${size.max_gpus}`)],
      [t("Mean hours between"), (size) => hours(size.mean_hours_between), "number"],
      [t("Interruptions"), (size) => number(size.interruptions), "number"],
      [t("Hours run"), (size) => hours(size.hours), "number"],
    ],
    sizes,
  );

/** @param {Page} page */
export async function showFailures(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const results = h("div", { class: "stack" });
  /** @type {[key: "user" | "account" | "type" | "node", label: string][]} */
  const keys = [
    ["user", t("User")],
    ["account", t("Account")],
    ["type", t("Type")],
    ["node", t("Node")],
  ];
  const chosenKey = () => keys.find(([key]) => key === chosen("lost_by")) ?? keys[0];
  const load = loader(results, page.signal, async (signal) => {
    const query = { ...chosenQuery(session), by: chosenKey()[0] };
    /** @type {Failures} */
    const report = await get("failures", query, signal);
    return [
      limitNotice(report),
      cautions(report.warnings),
      card(t("How jobs ended"), h("div", { class: "tools" }, csvLink("failures", query)), causesOf(report)),
      report.suspects && suspectsCard(report.suspects, session),
      report.rows.length > 0 && card(t("GPU-hours lost"), null, groupsOf(report.rows, chosenKey())),
      report.interruptions.length > 0 && card(t("Interruptions by hardware"), null, interruptionsOf(report.interruptions)),
    ];
  });
  const groupBy = select("lost_by", keys, chosenKey()[0], (key) => {
    remember({ lost_by: key }, true);
    load();
  });
  const fields = [
    clusterField(names, session),
    whoFields(names, session, load),
    timeFields(session, load),
    field(t("Group by"), groupBy),
    jobFields(names, load),
  ];
  fill(root, h("h1", {}, t("Failures")), h("div", { class: "filters" }, fields), results);
  await load();
}
