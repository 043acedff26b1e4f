// The choices that the views of history share: cluster, person and time.

import { chosen, go, remember, viewName } from "./address.js";
import { get, link } from "./api.js";
import { h } from "./dom.js";
import { shifted, today } from "./format.js";
import { t } from "./language.js";
import { picker } from "./picker.js";
import { field, select } from "./widgets.js";

/**
 * @param {Page} page
 * @returns {Promise<Names>}
 */
export async function loadNames({ session, signal }) {
  const cluster = chosen("cluster");
  const names = await get("names", { cluster }, signal);
  return session.peers.includes(cluster) ? { ...names, clusters: [] } : names;
}

/**
 * @param {Names} names
 * @param {Session} session
 */
export function clusterField(names, session) {
  const others = [...(names.clusters.length > 1 ? names.clusters : []), ...session.peers];
  /** @type {[string, string][]} */
  const choices = others.map((name) => [name, name]);
  choices.unshift(["", names.clusters.length === 1 ? names.clusters[0] : t("All recorded here")]);
  const onChange = (/** @type {string} */ cluster) => go(link(viewName(), { cluster }));
  return others.length > 0 && field(t("Cluster"), select("cluster", choices, chosen("cluster"), onChange));
}

/**
 * @param {Names} names
 * @param {Session} session
 * @param {() => void} onChange
 */
export function whoField(names, session, onChange) {
  const everyone = { value: "", label: session.private && !session.admin ? t("All that I may see") : t("Everyone") };
  const users = [...names.users].sort((a, b) => Number(b === session.user) - Number(a === session.user));
  const choices = [
    everyone,
    ...users.map((user) => ({ value: `u${user}`, label: user, hint: user === session.user ? t("you") : t("user") })),
    ...names.accounts.map((account) => ({ value: `a${account}`, label: account, hint: t("account") })),
  ];
  const [user, account] = [chosen("user"), chosen("account")];
  const first = user || account ? { value: user ? `u${user}` : `a${account}`, label: user || account } : everyone;
  const choose = (/** @type {string} */ value) => {
    remember({ user: value[0] === "u" && value.slice(1), account: value[0] === "a" && value.slice(1) }, true);
    onChange();
  };
  return field(t("User or account"), picker("who", choices, first, choose));
}

/** @param {Session} session */
function chosenDays(session) {
  const now = today(session.timezone);
  const to = chosen("to") || now;
  return { from: chosen("from") || shifted(to, { months: -(Number(chosen("months")) || 1) }), to, now };
}

/**
 * @param {Session} session
 * @param {() => void} onChange
 */
export function timeFields(session, onChange) {
  const dates = () => remember({ months: "", from: from.value, to: to.value }, true);
  const dateInput = (/** @type {string} */ name) =>
    h("input", { type: "date", name, min: "1971-01-01", onchange: (event) => event.target.validity.valid && change(dates) });
  const [from, to] = [dateInput("from"), dateInput("to")];
  /** @type {[string, string][]} */
  const choices = Array.from({ length: 12 }, (_, i) => [`${i + 1}`, i ? t("Last {0} months", i + 1) : t("Last 1 month")]);
  const months = select("months", [...choices, ["custom", t("Custom dates")]], "", (value) =>
    change(value === "custom" ? dates : () => remember({ months: value, from: "", to: "" }, true))
  );
  const show = () => {
    const days = chosenDays(session);
    months.value = chosen("from") || chosen("to") ? "custom" : chosen("months") || "1";
    // Setting a date that is being typed would move the caret.
    [from, to].forEach((input, i) => input !== document.activeElement && (input.value = i ? days.to : days.from));
  };
  const change = (/** @type {() => void} */ apply) => {
    apply();
    show();
    onChange();
  };
  show();
  return [field(t("Time"), months), field(t("First day"), from), field(t("Last day"), to)];
}

/**
 * @param {Session} session
 * @returns {Query}
 */
export function chosenQuery(session) {
  const { from, to, now } = chosenDays(session);
  const until = to < now && shifted(to, { days: 1 });
  return { cluster: chosen("cluster"), user: chosen("user"), account: chosen("account"), since: from, until };
}

/**
 * @param {string} route
 * @param {Query} query
 */
export const csvLink = (route, query) =>
  h("a", { class: "button", href: link(`api/v1/${route}`, { ...query, format: "csv" }), download: true }, t("Download CSV"));
