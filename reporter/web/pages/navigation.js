// The views, under three homes.

import { viewLink, viewName } from "./address.js";
import { showAllocation } from "./allocation.js";
import { showCluster } from "./cluster.js";
import { showDemand } from "./demand.js";
import { h } from "./dom.js";
import { showEnvironments } from "./environments.js";
import { showFailures } from "./failures.js";
import { showFaults } from "./faults.js";
import { showFree } from "./free.js";
import { showGroup } from "./group.js";
import { showJob } from "./job.js";
import { t } from "./language.js";
import { showMine } from "./mine.js";
import { showPending } from "./pending.js";
import { showQueue } from "./queue.js";
import { showServers } from "./servers.js";
import { showTimeline } from "./timeline.js";
import { showUsage } from "./usage.js";
import { showWaste } from "./waste.js";

/** @returns {Record<string, [title: string, show: (page: Page) => Promise<void> | void]>} */
const views = () => ({
  mine: [t("Mine"), showMine],
  group: [t("My group"), showGroup],
  cluster: [t("The cluster"), showCluster],
  free: [t("Free now"), showFree],
  pending: [t("Pending"), showPending],
  allocation: [t("Allocation"), showAllocation],
  usage: [t("Usage"), showUsage],
  demand: [t("Demand"), showDemand],
  timeline: [t("Timeline"), showTimeline],
  waste: [t("Waste"), showWaste],
  failures: [t("Failures"), showFailures],
  faults: [t("Faults"), showFaults],
  servers: [t("Servers"), showServers],
  environments: [t("Environments"), showEnvironments],
  queue: [t("Queue"), showQueue],
  job: [t("Job"), showJob],
});

/** @param {Session} session */
const homesOf = (session) =>
  session.login === "link"
    ? [
        ["free", "pending", "allocation", "demand"],
        ["usage", "waste", "failures", "timeline"],
        ["servers", "queue", "environments", "faults"],
      ]
    : [
        ["mine", "free", "pending", "allocation"],
        ["group", "usage", "waste", "failures"],
        ["cluster", "demand", "timeline", "faults"],
      ];

/** @param {Session} session */
export function currentView(session) {
  const names = [...homesOf(session).flat(), "job"];
  const name = names.includes(viewName()) ? viewName() : names[0];
  const [title, show] = views()[name];
  return { name, title, show };
}

/**
 * The homes, and the pages of the one that is open.
 * @param {Session} session
 */
export function navigation(session) {
  const [homes, current] = [homesOf(session), currentView(session).name];
  const open = homes.find((names) => names.includes(current)) ?? homes[0];
  /** @type {(name: string, title: string, key: string, place: string | false) => HTMLElement} */
  const tab = (name, title, key, place) =>
    h("a", { href: viewLink(name), "data-view": name, "data-key": key, "aria-current": place }, title);
  return [
    h(
      "nav",
      { class: "homes" },
      homes.map(([name]) => tab(name, views()[name][0], `home ${name}`, name === open[0] && "true")),
    ),
    h(
      "nav",
      { class: "pages" },
      open.map((name, place) => tab(name, place === 0 ? t("Overview") : views()[name][0], name, name === current && "page")),
    ),
  ];
}

export const renewLinks = () =>
  document.querySelectorAll("nav a").forEach((anchor) => anchor.setAttribute("href", viewLink(anchor.getAttribute("data-view") ?? "")));
