// Jobs of the history, as several views list them.

import { chosen, remember } from "./address.js";
import { h } from "./dom.js";
import { hours, markedCost, moment, number, percent, stateName, unknown } from "./format.js";
import { t } from "./language.js";
import { jobLink, recordedOn } from "./links.js";
import { table } from "./widgets.js";

/** @param {Ending} job */
export const endOf = ({ end, end_estimated: isEstimated, end_lost: isLost }) =>
  isLost ? t("not recorded") : end === null ? t("running") : isEstimated ? t("by {0}", moment(end)) : moment(end);

/**
 * @param {JobRun[]} jobs
 * @param {Session} session
 * @returns {Column<JobRun>[]}
 */
export function jobColumns(jobs, session) {
  const isOfSeveral = jobs.some((job) => job.cluster !== jobs[0].cluster);
  return [
    [t("Job"), (job) => [isOfSeveral && `${job.cluster} `, jobLink(job.display_id, recordedOn(job.cluster, session))]],
    [t("User"), (job) => job.user],
    [t("Name"), (job) => job.name ?? unknown, "text"],
    [t("Start"), (job) => moment(job.start)],
  ];
}

/**
 * @param {JobRun[]} jobs
 * @param {Session} session
 */
export const runTable = (jobs, session) =>
  table(
    [
      ...jobColumns(jobs, session),
      [t("End"), endOf],
      [t("State"), (job) => (job.state ? stateName(job.state) : unknown)],
      [t("GPU-hours"), (job) => hours(job.gpu_hours), "number"],
      jobs[0]?.cost !== undefined && [t("Cost"), (job) => markedCost(job), "number"],
      [t("Utilisation"), (job) => percent(job.utilisation), "number"],
    ],
    jobs,
    Infinity,
  );

/**
 * Asks the server for more of a list that it has cut.
 * @param {Usage} report
 * @param {() => void} reload
 */
export function moreJobs({ jobs, jobs_left_out: left }, reload) {
  const onclick = () => {
    remember({ top: Math.max(jobs.length, Number(chosen("top"))) + 500 });
    reload();
  };
  const count = t("{0} of {1} are shown.", number(jobs.length), number(jobs.length + left));
  return (
    left > 0 &&
    h("p", { class: "tools" }, h("button", { "data-key": "more jobs", onclick }, t("Show more")), h("span", { class: "faint" }, count))
  );
}
