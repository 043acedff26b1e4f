// A view keeps all of its choices in the URL, so that it can be shared, reloaded and gone back to.

import { link } from "./api.js";

export const jobFilters = ["partition", "qos", "state", "type", "nodelist", "group"];
// These follow the user from view to view, even through one that has no use for them.
const sharedChoices = ["cluster", "user", "account", "months", "since", "period", "from", "to", ...jobFilters];
// The form of Free now asks about a new job under these names, and that filters nothing.
const isShared = (/** @type {string} */ view, /** @type {string} */ name) =>
  sharedChoices.includes(name) && !(view === "free" && ["account", "partition", "qos", "type"].includes(name));

/** @type {Map<string, Query>} */
const lastChoices = new Map();
/** @type {Query} */
const filters = {};
let home = "free";
let noted = "";

/** @param {string} name the view that the bare address shows */
export const setHome = (name) => (home = name);

export const viewName = () => location.pathname.split("/").pop() || home;

/** @param {string} name */
export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? "";

const choices = () => Object.fromEntries(new URLSearchParams(location.search));

/**
 * The address of a view, with the filters that are in force and the choices with which it was left.
 * @param {string} view
 * @param {Query} changes
 */
export function viewLink(view, changes = {}) {
  const shared = sharedChoices
    .filter((name) => isShared(view, name))
    .map((name) => [name, isShared(viewName(), name) ? chosen(name) : filters[name]]);
  return link(view, { ...(view === viewName() ? choices() : lastChoices.get(view)), ...Object.fromEntries(shared), ...changes });
}

/**
 * For a link to a figure, which no filter that its page does not show may change.
 * @param {Query} query
 * @returns {Query}
 */
export const only = (query) => ({ ...Object.fromEntries(["user", "account", "jobs", ...jobFilters].map((name) => [name, ""])), ...query });

const addressBehindDialog = () => link(viewName(), { ...choices(), show: "" });

export function noteChoices() {
  lastChoices.set(viewName(), { ...choices(), show: "" });
  sharedChoices.filter((name) => isShared(viewName(), name)).forEach((name) => (filters[name] = chosen(name)));
  noted = addressBehindDialog();
}

// After Back or Forward: whether that has only closed or opened a dialog.
export const isSamePage = () => noted === addressBehindDialog();

/**
 * @param {Query} changes
 * @param {boolean} isStep whether Back should undo it
 */
export function remember(changes, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](isStep ? null : history.state, "", viewLink(viewName(), changes));
  noteChoices();
  dispatchEvent(new Event("chosen"));
}

export const redraw = () => dispatchEvent(new Event("moved"));

/** @param {string} url */
export function go(url) {
  const before = viewName();
  history.pushState(null, "", url);
  redraw();
  if (viewName() !== before) {
    scrollTo(0, 0);
  }
}
