// The choices that the views of history share: cluster, people, time and kind of job.

import { chosen, go, jobFilters, remember, viewLink, viewName } from "./address.js";
import { apiLink, get } from "./api.js";
import { h } from "./dom.js";
import { lastMonths, shifted, stateName, today } from "./format.js";
import { t } from "./language.js";
import { picker } from "./picker.js";
import { field, select } from "./widgets.js";

const noTime = { months: "", since: "", period: "", from: "", to: "" };

/**
 * @param {Page} page
 * @returns {Promise<Names>}
 */
export async function loadNames({ session, signal }) {
  const cluster = chosen("cluster");
  const none = { own_accounts: [], led_accounts: [], closed_periods: [], partitions: [], qos: [], states: [], types: [], groups: [] };
  const names = { ...none, ...(await get("names", { cluster }, signal)) };
  return session.peers.includes(cluster) ? { ...names, clusters: [] } : names;
}

/**
 * What the address has chosen is always among them, so that it can be seen and undone.
 * @param {string} name
 * @param {string[]} values
 * @param {string} none
 * @returns {[string, string][]}
 */
const choicesFor = (name, values, none) =>
  [...new Set(["", ...values, chosen(name)])].map((value) => [value, (name === "state" ? stateName(value) : value) || none]);

/**
 * @param {Pick<Names, "clusters">} names
 * @param {Session} session
 */
export function clusterField(names, session) {
  const isOnly = names.clusters.length === 1;
  const choices = choicesFor("cluster", [...names.clusters, ...session.peers], isOnly ? names.clusters[0] : t("All recorded here")).filter(
    ([value]) => !isOnly || value !== names.clusters[0],
  );
  const onChange = (/** @type {string} */ cluster) => go(viewLink(viewName(), { cluster, node: "", of: "" }));
  return choices.length > 1 && field(t("Cluster"), select("cluster", choices, chosen("cluster"), onChange));
}

/**
 * @param {"user" | "account"} name
 * @param {string[]} values
 * @param {string[]} own which come first
 * @param {{value: string, label: string}} usual what holds if none is chosen
 * @param {() => void} onChange
 */
export function nameField(name, values, own, usual, onChange) {
  const choices = [...new Set([...own.filter((value) => values.includes(value)), ...values])].map((value) => ({
    value,
    label: value,
    hint: own.includes(value) ? (name === "user" ? t("you") : t("yours")) : undefined,
  }));
  const choose = (/** @type {string} */ value) => {
    remember({ [name]: value }, true);
    onChange();
  };
  const first = chosen(name) ? { value: chosen(name), label: chosen(name) } : usual;
  return field(name === "user" ? t("User") : t("Account"), picker(name, usual.value ? choices : [usual, ...choices], first, choose));
}

/**
 * @param {Names} names
 * @param {Session} session
 * @param {() => void} onChange
 */
export function whoFields(names, session, onChange) {
  const all = { value: "", label: session.private && !session.admin ? t("All that I may see") : t("All") };
  return [
    nameField("user", names.users, session.user ? [session.user] : [], all, onChange),
    (names.accounts.length > 0 || Boolean(chosen("account"))) && nameField("account", names.accounts, names.own_accounts, all, onChange),
  ];
}

/**
 * The server reads the time, as it does for the command line.
 * @param {Session} session
 * @param {string} usual the period if none is chosen; with none, it is the last 30 days
 * @returns {{since?: string, period?: string}}
 */
export function chosenTime(session, usual = "") {
  if (chosen("from") || chosen("to")) {
    const to = chosen("to") || today(session.timezone);
    return { period: `${chosen("from") || shifted(to, { months: -1 })}..${to}` };
  }
  const since = chosen("months") ? `${chosen("months")}mo` : chosen("since");
  return since ? { since } : { period: chosen("period") || usual || undefined };
}

/**
 * @param {Session} session
 * @param {() => void} onChange
 * @param {string} usual
 */
export function timeFields(session, onChange, usual = "") {
  /** @type {[string, string][]} */
  const choices = [
    ["since=24h", t("Last 24 hours")],
    ["since=7d", t("Last {0} days", 7)],
    ["since=30d", t("Last {0} days", 30)],
    ...[3, 6, 12].map((months) => /** @type {[string, string]} */ ([`since=${months}mo`, t("Last {0} months", months)])),
    ["period=this-week", t("This week")],
    ["period=last-week", t("Last week")],
    ["period=this-month", t("This month")],
    ["period=last-month", t("Last month")],
    ["period=this-quarter", t("This quarter")],
    ["period=last-quarter", t("Last quarter")],
    ["period=this-year", t("This year")],
    ["period=last-year", t("Last year")],
    ...lastMonths(session.timezone).map((month) => /** @type {[string, string]} */ ([`period=${month}`, month])),
    ["custom", t("Custom dates")],
  ];
  const isCustom = Boolean(chosen("from") || chosen("to"));
  const { since, period } = chosenTime(session, usual);
  const current = isCustom ? "custom" : period ? `period=${period}` : `since=${since ?? "30d"}`;
  if (!choices.some(([value]) => value === current)) {
    choices.unshift([current, since ?? period ?? ""]);
  }
  const now = today(session.timezone);
  const [from, to] = ["from", "to"].map((name, i) => {
    const value = isCustom ? period?.split("..")[i] : shifted(now, { months: i - 1 });
    return h("input", {
      type: "date",
      name,
      value,
      min: "1971-01-01",
      onchange: (event) => event.target.validity.valid && event.target.value && change("custom"),
    });
  });
  const dates = [field(t("First day"), from), field(t("Last day"), to)];
  /** @type {(value: string) => void} */
  const change = (value) => {
    remember(
      { ...noTime, ...(value === "custom" ? { from: from.value, to: to.value } : Object.fromEntries(new URLSearchParams(value))) },
      true,
    );
    dates.forEach((date) => (date.hidden = value !== "custom"));
    onChange();
  };
  dates.forEach((date) => (date.hidden = !isCustom));
  return [field(t("Time"), select("time", choices, current, change)), dates];
}

/**
 * @param {Names} names
 * @param {() => void} onChange
 * @param {string[]} wanted
 */
export function jobFields(names, onChange, wanted = jobFilters) {
  const choose = (/** @type {string} */ name) => (/** @type {string} */ value) => {
    remember({ [name]: value.trim() }, true);
    onChange();
  };
  /** @type {[string, string, string[]][]} */
  const lists = [
    ["type", t("Type"), names.types],
    ["partition", t("Partition"), names.partitions],
    ["qos", "QOS", names.qos],
    ["state", t("State"), names.states],
    ["group", t("Unix group"), names.groups],
  ];
  const nodes = h("input", {
    name: "nodelist",
    value: chosen("nodelist"),
    placeholder: "gpu[01-04]",
    onchange: (event) => choose("nodelist")(event.target.value),
  });
  const fields = [
    lists
      .filter(([name]) => wanted.includes(name))
      .map(([name, label, values]) => field(label, select(name, choicesFor(name, values, t("All")), chosen(name), choose(name)))),
    wanted.includes("nodelist") && field(t("Nodes"), nodes),
  ];
  return h(
    "details",
    { class: "more", open: wanted.some(chosen) },
    h("summary", {}, t("More filters")),
    h("div", { class: "filters" }, fields),
  );
}

/**
 * @param {Session} session
 * @param {string[]} names the filters that the view shows
 * @returns {Query}
 */
export function chosenQuery(session, names = ["user", "account", ...jobFilters]) {
  const filters = names.map((name) => [name === "nodelist" ? "node" : name, chosen(name)]);
  return { cluster: chosen("cluster"), ...Object.fromEntries(filters), ...chosenTime(session) };
}

/**
 * @param {string} route
 * @param {Query} query
 */
export const csvLink = (route, query) =>
  h("a", { class: "button", href: apiLink(route, { ...query, format: "csv" }), download: true }, t("Download CSV"));

/**
 * The document of a group, or with no account that of the site.
 * @param {Query} query
 */
export const summaryLinks = ({ cluster, account, period, since }) => {
  const href = apiLink("summary", { cluster, account, period, since: since ?? (period ? undefined : "30d"), format: "html" });
  return h(
    "div",
    { class: "tools", id: "summary" },
    h("a", { class: "button", href, target: "_blank" }, t("Open the summary")),
    h("a", { class: "button", href, download: true }, t("Download the summary")),
  );
};
