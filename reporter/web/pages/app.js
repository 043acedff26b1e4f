// The frame around the views, and the choice of view by URL.

import { go, noteChoices, setHome, viewLink, viewName } from "./address.js";
import { showAllocation } from "./allocation.js";
import { get, post } from "./api.js";
import { showCluster } from "./cluster.js";
import { showDemand } from "./demand.js";
import { fill, h } from "./dom.js";
import { showEnvironments } from "./environments.js";
import { showFailures } from "./failures.js";
import { showFaults } from "./faults.js";
import { showFree } from "./free.js";
import { showGroup } from "./group.js";
import { showJob } from "./job.js";
import { language, locale, nextLanguage, t, useLabels, wantedLanguage } from "./language.js";
import { loginForm, takesPasswords } from "./login.js";
import { showMine } from "./mine.js";
import { showPending } from "./pending.js";
import { showQueue } from "./queue.js";
import { showServers } from "./servers.js";
import { showTimeline } from "./timeline.js";
import { showUsage } from "./usage.js";
import { showWaste } from "./waste.js";
import { dialog, problem } from "./widgets.js";

const darkByDefault = matchMedia("(prefers-color-scheme: dark)");
let leaving = new AbortController();
let drawnView = "";
/** @type {Session | null} */
let session = null;

const firstViews = () => [
  { name: "mine", title: t("Mine"), show: showMine },
  { name: "group", title: t("My group"), show: showGroup },
  { name: "cluster", title: t("The cluster"), show: showCluster },
];

const personalViews = () => [
  { name: "servers", title: t("Servers"), show: showServers },
  { name: "environments", title: t("Environments"), show: showEnvironments },
  { name: "queue", title: t("Queue"), show: showQueue },
];

/** @returns {{name: string, title: string, show: (page: Page) => Promise<void> | void}[]} */
const views = () => [
  ...(session?.login === "link" ? [] : firstViews()),
  { name: "free", title: t("Free now"), show: showFree },
  { name: "pending", title: t("Pending"), show: showPending },
  { name: "allocation", title: t("Allocation"), show: showAllocation },
  { name: "usage", title: t("Usage"), show: showUsage },
  { name: "demand", title: t("Demand"), show: showDemand },
  { name: "timeline", title: t("Timeline"), show: showTimeline },
  { name: "waste", title: t("Waste"), show: showWaste },
  { name: "failures", title: t("Failures"), show: showFailures },
  { name: "faults", title: t("Faults"), show: showFaults },
  ...(session?.login === "link" ? personalViews() : []),
];

const theme = () => localStorage.getItem("theme") ?? (darkByDefault.matches ? "dark" : "light");

async function loadLabels() {
  if (!language) {
    useLabels(await get("labels"));
  }
  if (wantedLanguage() !== language) {
    useLabels(await get("labels", { lang: wantedLanguage() }));
  }
}

// If the server does not answer, the language stays, and the view says why.
function switchLanguage() {
  localStorage.setItem("language", nextLanguage().code);
  return loadLabels().catch(() => {});
}

/** @param {Session} own */
function accountTools(own) {
  if (!own.user) {
    const onclick = () => dialog("gpu-report", loginForm(own, start));
    return own.admitted && takesPasswords(own) && h("button", { onclick }, t("Log in"));
  }
  const logOut = () => post("logout").finally(() => (own.logout_url ? location.assign(own.logout_url) : start()));
  const canLogOut = takesPasswords(own) || own.logout_url;
  return [h("span", { id: "user" }, own.user), canLogOut && h("button", { id: "logout", onclick: logOut }, t("Log out"))];
}

/** @param {Session} own */
function header(own) {
  const links = views().map(({ name, title }) =>
    h("a", { href: viewLink(name), "data-key": name, "aria-current": name === viewName() && "page" }, title),
  );
  /**
   * @param {string} id
   * @param {string} label
   * @param {() => Promise<void> | void} change
   */
  const setting = (id, label, change) =>
    h("button", { id, "data-key": id, class: "quiet", onclick: async () => (await change(), draw()) }, label);
  const otherTheme = theme() === "dark" ? "light" : "dark";
  return h(
    "header",
    { class: "top" },
    h("a", { href: "./", class: "brand" }, h("img", { src: "static/icon.svg", alt: "" }), "gpu-report"),
    h("nav", {}, own.admitted && links),
    h(
      "div",
      { class: "tools" },
      setting("language", nextLanguage().name, switchLanguage),
      setting("theme", otherTheme === "dark" ? t("Dark") : t("Light"), () => localStorage.setItem("theme", otherTheme)),
      accountTools(own),
    ),
  );
}

async function draw() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  document.documentElement.lang = locale;
  document.documentElement.dataset.theme = theme();
  if (!session) {
    return;
  }
  const view = [...views(), { name: "job", title: t("Job"), show: showJob }].find(({ name }) => name === viewName()) ?? views()[0];
  // While the same view loads anew, the page keeps its height, and so its place.
  const height = drawnView === (drawnView = view.name) ? document.querySelector("main")?.offsetHeight : 0;
  const root = h("main", { tabindex: -1, style: { "min-height": `${height}px` } });
  noteChoices();
  document.title = `${view.title} · gpu-report`;
  fill(
    document.body,
    h("button", { class: "skip", onclick: () => root.focus() }, t("Skip to content")),
    header(session),
    session.banner && h("p", { class: "banner" }, session.banner),
    root,
    h("footer", {}, `gpu-report ${session.version} · ${t("Times are in {0}.", session.timezone)}`),
  );
  if (!session.admitted) {
    fill(root, loginForm(session, start));
    root.querySelector("input")?.focus();
    return;
  }
  try {
    await view.show({ root, session, signal });
  } catch (error) {
    fill(root, h("h1", {}, view.title), problem(error));
  }
}

async function start() {
  try {
    await loadLabels();
    session = await get("session");
    setHome(session?.user && session.login !== "link" ? "mine" : "free");
  } catch (error) {
    fill(document.body, h("main", {}, problem(error)));
  }
  await draw();
}

document.addEventListener("click", (event) => {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (anchor && !anchor.hasAttribute("download") && !anchor.target && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(anchor.href);
  }
});
addEventListener("popstate", draw);
addEventListener("chosen", () =>
  document.querySelectorAll("nav a").forEach((anchor) => anchor.setAttribute("href", viewLink(anchor.getAttribute("data-key") ?? ""))),
);
addEventListener("logged-out", () => {
  if (session?.admitted) {
    session = { ...session, user: null, admitted: false };
    draw();
  }
});
darkByDefault.addEventListener("change", draw);
start();
