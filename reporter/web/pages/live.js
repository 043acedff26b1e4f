// What the views of the present share: they refresh themselves, and never let old data pass for current.

import { chosen, go, viewLink, viewName } from "./address.js";
import { get, repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { age } from "./format.js";
import { t } from "./language.js";
import { cautions, drawer, field, problem, select } from "./widgets.js";

const longestPause = 5;
// Limits are read at every fourth poll.
const pollsUntilOld = 6;

/** @param {LiveCluster} cluster */
export const isConnecting = ({ error_code: code }) => code === "no_answer_yet";

/** @param {LiveCluster[]} clusters */
export const chosenCluster = (clusters) => clusters.find(({ name }) => name.toLowerCase() === chosen("cluster").toLowerCase());

/**
 * Fills the view, and keeps it fresh. `update` draws `content` for the chosen clusters, and returns the reply that it drew.
 * @param {Page} page
 * @param {string} title
 * @param {Content} content
 * @param {(cluster: string, clusters: LiveCluster[]) => Promise<LiveReply>} update gets what to ask for, and those that it stands for
 * @param {HTMLElement} [choice] gets the field that chooses a cluster
 */
export function liveView({ root, session, signal }, title, content, update, choice) {
  const freshness = h("span", { class: "pill", id: "age" }, t("Loading…"));
  const [trouble, warnings] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const offer = drawer((/** @type {string[]} */ names) => choice && fill(choice, liveClusterField(names)));
  fill(root, h("div", { class: "title" }, h("h1", {}, title), freshness), h("div", { class: "stack" }, trouble, content, warnings));

  /** @type {LiveCluster[]} */
  let all = [];
  let takenAt = NaN;
  let answeredAt = Date.now();
  let isStale = false;
  let isPartlyStale = false;
  let hasFailed = false;
  const showAge = () => {
    const seconds = (Date.now() - takenAt) / 1000;
    const isSilent = hasFailed || Date.now() - answeredAt > 3000 * longestPause;
    const isOld = isStale || isSilent || seconds > pollsUntilOld * session.poll_seconds + 10;
    freshness.className = `pill ${isPartlyStale && !isSilent ? "caution" : isOld ? "bad" : "good"}`;
    freshness.hidden = Number.isNaN(seconds);
    freshness.textContent =
      isPartlyStale && !isSilent ? t("Partly stale") : isOld ? t("Stale: {0} old", age(seconds)) : t("Live: {0} old", age(seconds));
    // Where one cluster is stale, its own parts say so.
    root.classList.toggle("outdated", isSilent || (isOld && !isStale));
  };
  const refresh = async () => {
    try {
      // Where this is refused or fails, the view's own question tells what matters.
      all = (await get("free", { cluster: "all", summary: true }, signal).catch(() => ({ clusters: all }))).clusters;
      offer(all.map(({ name }) => name).sort());
      // One that is only in the history chooses nothing here.
      const one = choice && chosenCluster(all);
      const reply = await update(one?.name ?? "all", one ? [one] : all);
      [takenAt, answeredAt, hasFailed] = [Date.now() - 1000 * reply.age, Date.now(), false];
      const ofOldData = reply.warnings.filter((_, place) => reply.warning_codes[place] === "this_stale_data_from");
      isStale = ofOldData.length > 0;
      isPartlyStale = isStale && (reply.clusters ?? (one ? [one] : all)).some(({ stale, error }) => !stale && error === null);
      fill(trouble, ofOldData.map(problem));
      fill(warnings, cautions(reply.warnings.filter((warning) => !ofOldData.includes(warning))));
    } catch (error) {
      hasFailed = true;
      fill(trouble, problem(error), session.login === "link" && h("a", { href: "servers" }, t("Add a server")));
    }
    showAge();
  };
  repeat(signal, Math.min(session.poll_seconds, longestPause), refresh).catch(reportError);
  const ticker = setInterval(showAge, 1000);
  signal.addEventListener("abort", () => clearInterval(ticker));
  return refresh;
}

/** @param {string[]} names */
function liveClusterField(names) {
  const current = names.find((name) => name.toLowerCase() === chosen("cluster").toLowerCase()) ?? "";
  const choices = ["", ...names].map((name) => /** @type {[string, string]} */ ([name, name || t("All")]));
  return (
    names.length > 1 &&
    field(
      t("Cluster"),
      select("cluster", choices, current, (cluster) => go(viewLink(viewName(), { cluster }))),
    )
  );
}
