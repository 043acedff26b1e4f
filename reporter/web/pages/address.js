// A view keeps all of its choices in the URL, so that it can be shared, reloaded and gone back to.

import { link } from "./api.js";

export const viewName = () => location.pathname.split("/").pop() || "free";

/** @param {string} name */
export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? "";

/**
 * @param {Query} changes
 * @param {boolean} isStep whether Back should undo it
 */
export function remember(changes, isStep = false) {
  const url = link(viewName(), { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
  history[isStep ? "pushState" : "replaceState"](null, "", url);
}

/** @param {string} url */
export function go(url) {
  history.pushState(null, "", url);
  dispatchEvent(new Event("popstate"));
  scrollTo(0, 0);
}
