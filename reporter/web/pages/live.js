// What the views of the present share: they refresh themselves, and never let old data pass for current.

import { chosen, go, viewLink, viewName } from "./address.js";
import { repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { age } from "./format.js";
import { t } from "./language.js";
import { cautions, field, problem, select } from "./widgets.js";

const longestPause = 5;

/** @param {LiveCluster} cluster */
export const isConnecting = ({ error_code: code }) => code === "no_answer_yet";

/**
 * Fills the view, and keeps it fresh. `update` draws `content`, and returns the reply that it drew.
 * @param {Page} page
 * @param {string} title
 * @param {Content} content
 * @param {() => Promise<LiveReply>} update
 */
export function liveView({ root, session, signal }, title, content, update) {
  const freshness = h("span", { class: "pill", id: "age" }, t("Loading…"));
  const [trouble, warnings] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  fill(root, h("div", { class: "title" }, h("h1", {}, title), freshness), h("div", { class: "stack" }, trouble, content, warnings));

  let takenAt = NaN;
  let answeredAt = Date.now();
  let isStale = false;
  let hasFailed = false;
  const showAge = () => {
    const seconds = (Date.now() - takenAt) / 1000;
    const isSilent = hasFailed || Date.now() - answeredAt > 3000 * longestPause;
    const isOld = isStale || isSilent || seconds > 3 * session.poll_seconds + 10;
    freshness.className = `pill ${isOld ? "bad" : "good"}`;
    freshness.hidden = Number.isNaN(seconds);
    freshness.textContent = isOld ? t("Stale: {0} old", age(seconds)) : t("Live: {0} old", age(seconds));
    // Where one cluster is stale, its own parts say so.
    root.classList.toggle("outdated", isSilent || (isOld && !isStale));
  };
  const refresh = async () => {
    try {
      const reply = await update();
      [takenAt, answeredAt, hasFailed] = [Date.now() - 1000 * reply.age, Date.now(), false];
      const ofOldData = reply.warnings.filter((_, place) => reply.warning_codes[place] === "this_stale_data_from");
      isStale = ofOldData.length > 0;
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

/**
 * The chosen cluster alone. One that is only in the history chooses nothing here.
 * @template {{name: string}} Named
 * @param {Named[]} clusters
 */
export function chosenAmong(clusters) {
  const found = clusters.filter(({ name }) => name.toLowerCase() === chosen("cluster").toLowerCase());
  return found.length ? found : clusters;
}

/** @param {{name: string}[]} clusters */
export function liveClusterField(clusters) {
  /** @type {[string, string][]} */
  const names = clusters
    .map(({ name }) => name)
    .sort()
    .map((name) => [name, name]);
  const shown = chosenAmong(clusters);
  const list = select("cluster", [["", t("All")], ...names], shown.length === 1 ? shown[0].name : "", (cluster) =>
    go(viewLink(viewName(), { cluster })),
  );
  return clusters.length > 1 && h("div", { class: "filters" }, field(t("Cluster"), list));
}
