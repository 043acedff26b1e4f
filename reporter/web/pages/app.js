// The frame around the views, and the choice of view by URL.

import { chosen, go, isSamePage, noteChoices, setHome } from "./address.js";
import { download, get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { clusterField } from "./filters.js";
import { language, locale, nextLanguage, t, useLabels, wantedLanguage } from "./language.js";
import { loginForm, takesPasswords } from "./login.js";
import { currentView, navigation, renewLinks } from "./navigation.js";
import { dialog, problem } from "./widgets.js";

const darkByDefault = matchMedia("(prefers-color-scheme: dark)");
let leaving = new AbortController();
let drawnView = "";
/** @type {Session | null} */
let session = null;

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
  const logOut = () => post("logout").finally(() => location.assign(own.logout_url ?? "./"));
  const canLogOut = takesPasswords(own) || own.logout_url;
  return [h("span", { id: "user" }, own.user), canLogOut && h("button", { id: "logout", onclick: logOut }, t("Log out"))];
}

/** @param {Session} own */
function header(own) {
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
    own.admitted && navigation(own),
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
  const view = currentView(session);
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
    // The cluster that was chosen may be what does not answer.
    const wayBack = chosen("cluster") && h("div", { class: "filters" }, clusterField({ clusters: [] }, session));
    fill(root, h("h1", {}, view.title), wayBack, problem(error));
  }
}

/**
 * Than the last one in this tab, whose filters and typed text are not theirs.
 * @param {string} user
 */
function isAnotherUser(user) {
  const last = sessionStorage.getItem("user");
  sessionStorage.setItem("user", user);
  return last !== null && last !== user;
}

async function start() {
  try {
    await loadLabels();
    session = await get("session");
    if (session?.user && isAnotherUser(session.user)) {
      location.replace("./");
      return;
    }
    setHome(session?.user && session.login !== "link" ? "mine" : "free");
  } catch (error) {
    fill(document.body, h("main", {}, problem(error)));
  }
  await draw();
}

document.addEventListener("click", (event) => {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (anchor && !anchor.target && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    if (anchor.hasAttribute("download")) {
      download(anchor.href).catch((error) => session?.admitted && dialog(t("The download failed"), problem(error)));
    } else {
      go(anchor.href);
    }
  }
});
addEventListener("popstate", () => isSamePage() || draw());
addEventListener("moved", draw);
addEventListener("chosen", renewLinks);
addEventListener("logged-out", () => {
  if (session?.admitted) {
    session = { ...session, user: null, admitted: false };
    draw();
  }
});
darkByDefault.addEventListener("change", draw);
start();
