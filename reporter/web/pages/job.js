// One job: why it waits, how it ended, what it held, and what it made of that.

import { activityColumns } from "./activity.js";
import { chosen } from "./address.js";
import { get, repeat } from "./api.js";
import { percentChart } from "./charts.js";
import { fill, h } from "./dom.js";
import { clockIn, duration, hours, markedCost, memory, moment, number, percent, stateName, typeName, unknown } from "./format.js";
import { endOf, runTable } from "./job_list.js";
import { t } from "./language.js";
import { recordedOn, timelineAddress } from "./links.js";
import { pendingTable } from "./pending.js";
import { card, cautions, command, loader, nothing, table, tiles } from "./widgets.js";

const mostRunsInFull = 4;
const mostCurves = 8;

/**
 * @param {NonNullable<JudgedRun["use_over_time"]>} use
 * @param {Session} session
 * @param {AbortSignal} signal
 */
function plotOf({ start, step_seconds: step, utilisation, gpus }, session, signal) {
  const clock = clockIn(
    session.timezone,
    step * utilisation.length > 86400 ? { dateStyle: "short", timeStyle: "short" } : { timeStyle: step < 60 ? "medium" : "short" },
    "sv",
  );
  const times = utilisation.map((_, place) => clock.format(Date.parse(start) + 1000 * step * place));
  const each = gpus.flatMap((gpu) => (gpu.utilisation ? [{ label: `${gpu.node}:${gpu.index}`, values: gpu.utilisation }] : []));
  // More lines than that cannot be told apart, so those of the least busy GPUs stand for all.
  const sum = (/** @type {(number | null)[]} */ values) => values.reduce((/** @type {number} */ all, value) => all + (value ?? 0), 0);
  const shown = each.length > mostCurves ? each.sort((a, b) => sum(a.values) - sum(b.values)).slice(0, mostCurves) : each;
  return percentChart(t("Use over time"), times, { label: t("Utilisation"), values: utilisation }, shown.length > 1 ? shown : [], signal);
}

/** @param {number} seconds as sbatch takes it */
const timeLimit = (seconds) => `${Math.floor(seconds / 3600)}:${`${Math.floor(seconds / 60) % 60}`.padStart(2, "0")}:00`;

/** @param {JudgedRun} run */
function factsOf(run) {
  /** @type {[string, Content][]} */
  const facts = [
    [t("Name"), run.name],
    [t("Cluster"), run.cluster],
    [t("User"), run.user],
    [t("Account"), run.account],
    [t("Partition"), run.partition],
    ["QOS", run.qos],
    [t("State"), run.state ? stateName(run.state) : t("unknown")],
    [t("Waited"), run.wait_seconds !== null && duration(run.wait_seconds)],
    [t("Start"), moment(run.start)],
    [t("End"), endOf(run)],
    [t("Time limit"), typeof run.time_limit_seconds === "number" && timeLimit(run.time_limit_seconds)],
    [t("Exit code"), typeof run.exit_code === "number" && `${run.exit_code}`],
  ];
  return h(
    "dl",
    { class: "facts" },
    facts.map(([label, value]) => value && h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  );
}

/** @param {JudgedRun} run */
function endCard({ summary, evidence = [], next_time: options, next_time_reason: reason, next_time_checked: isChecked }) {
  const unchecked = options && !isChecked && h("small", { class: "faint" }, ` ${t("Not checked against the cluster.")}`);
  return (
    summary &&
    card(
      summary,
      null,
      evidence.length > 0 &&
        h(
          "ul",
          { id: "evidence" },
          evidence.map((text) => h("li", {}, text)),
        ),
      reason && h("p", {}, t("Next time: {0}.", reason), unchecked),
      options && command(`sbatch ${options}`),
    )
  );
}

/** @param {NonNullable<JudgedRun["now"]>["gpus"]} gpus */
const readingsOf = (gpus) =>
  table(
    [
      [t("GPU"), (gpu) => `${gpu.node}:${gpu.index ?? unknown}`],
      [t("Utilisation"), (gpu) => percent(gpu.utilisation), "number"],
      [t("Memory"), (gpu) => memory(gpu.memory_used_mib), "number"],
      [t("Power"), (gpu) => (gpu.power_watts === null ? unknown : `${number(gpu.power_watts)} W`), "number"],
      [t("Temperature"), (gpu) => (gpu.temperature === null ? unknown : `${number(gpu.temperature)} °C`), "number"],
    ],
    gpus,
  );

/**
 * @param {JudgedRun} run
 * @param {Session} session
 * @param {AbortSignal} signal
 */
function runOf(run, session, signal) {
  const findings = run.findings?.length
    ? h(
        "ul",
        { id: "findings" },
        run.findings.map(({ text }) => h("li", {}, text)),
      )
    : h("p", { class: "faint" }, run.findings ? t("Nothing stands out.") : t("Too little was measured to tell."));
  const gpus = run.nodes.flatMap(({ name, devices }) => devices.map((device) => ({ node: name ?? "", ...device })));
  const place = recordedOn(run.cluster, session);
  /** @type {Column<(typeof gpus)[number]>[]} */
  const columns = [
    [t("GPU"), (gpu) => h("a", { href: timelineAddress(gpu.node, place, run.start?.slice(0, 10)) }, `${gpu.node}:${gpu.index}`)],
    [t("Type"), (gpu) => typeName(gpu.type)],
    [t("Utilisation"), (gpu) => percent(gpu.utilisation), "number"],
    ...activityColumns(gpus),
    [t("Peak memory"), (gpu) => memory(gpu.peak_memory_mib), "number"],
  ];
  return [
    endCard(run),
    run.now && run.now.gpus.length > 0 && card(t("Now"), null, readingsOf(run.now.gpus)),
    card(run.display_id, null, factsOf(run)),
    tiles([
      [t("GPU-hours held"), hours(run.gpu_hours)],
      run.cost !== undefined && [t("Cost"), markedCost(run)],
      [t("Mean utilisation"), percent(run.utilisation), `${t("Measured")} ${percent(100 * run.measured_share)}`],
      [t("Idle GPU-hours"), hours(run.idle_gpu_hours)],
      [
        t("Energy"),
        run.energy_kwh === null ? unknown : `${number(run.energy_kwh, 3)} kWh`,
        `${t("Measured")} ${percent(100 * run.energy_measured_share)}`,
      ],
      typeof run.cpu_efficiency === "number" && [t("CPU use"), percent(100 * run.cpu_efficiency)],
      typeof run.peak_host_memory_mib === "number" && [
        t("Peak host memory"),
        memory(run.peak_host_memory_mib),
        t("of {0}", memory(run.host_memory_mib ?? null)),
      ],
    ]),
    // Of a job that died, "nothing stands out" would read as if all were well.
    (Boolean(run.findings?.length) || !run.cause || run.cause === "completed") && card(t("Findings"), null, findings),
    run.use_over_time && card(t("Use over time"), null, plotOf(run.use_over_time, session, signal)),
    gpus.length > 0 && card(t("GPUs held"), null, table(columns, gpus)),
  ];
}

/** @param {Page} page */
export async function showJob({ root, session, signal: viewSignal }) {
  const results = h("div", { class: "stack" });
  let isOver = false;
  const load = loader(results, viewSignal, async (signal) => {
    /** @type {{jobs: JudgedRun[], pending?: PendingJob[], arrays?: {summary: string}[], warnings: string[]}} */
    const {
      jobs,
      pending = [],
      arrays = [],
      warnings,
    } = await get("job", { job: chosen("id"), now: 1, cluster: chosen("cluster") }, signal);
    const runs = jobs.filter((run) => !chosen("of") || run.cluster === chosen("of"));
    isOver = pending.length === 0 && runs.every((run) => run.end !== null);
    const isArray = runs.some((run) => run.display_id !== runs[0].display_id);
    return [
      arrays.map(({ summary }) => card(summary, null)),
      pending.length > 0 && card(t("Pending"), null, pendingTable(pending)),
      isArray && runs.length > mostRunsInFull
        ? card(t("Jobs"), null, runTable(runs, session))
        : runs.map((run) => runOf(run, session, signal)),
      runs.length + pending.length === 0 && nothing(t("It has not started yet.")),
      cautions(warnings),
    ];
  });
  fill(root, h("h1", {}, `${t("Job")} ${chosen("id")}`), results);
  await repeat(viewSignal, session.poll_seconds, () => (isOver ? undefined : load(true)));
}
