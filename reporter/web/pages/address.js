// A view keeps all of its choices in the URL, so that it can be shared, reloaded and gone back to.

import { link } from "./api.js";

// These follow the user from view to view, even through one that has no use for them.
const sharedChoices = [
  "cluster",
  "user",
  "account",
  "months",
  "since",
  "period",
  "from",
  "to",
  "partition",
  "qos",
  "state",
  "type",
  "nodelist",
  "group",
];

/** @type {Map<string, Query>} */
const lastChoices = new Map();
let home = "free";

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
  const shared = Object.fromEntries(sharedChoices.map((name) => [name, chosen(name)]));
  return link(view, { ...(view === viewName() ? choices() : lastChoices.get(view)), ...shared, ...changes });
}

export const noteChoices = () => lastChoices.set(viewName(), { ...choices(), show: "" });

/**
 * @param {Query} changes
 * @param {boolean} isStep whether Back should undo it
 */
export function remember(changes, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](null, "", viewLink(viewName(), changes));
  noteChoices();
  dispatchEvent(new Event("chosen"));
}

/** @param {string} url */
export function go(url) {
  const before = viewName();
  history.pushState(null, "", url);
  dispatchEvent(new Event("popstate"));
  if (viewName() !== before) {
    scrollTo(0, 0);
  }
}
