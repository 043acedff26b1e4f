// A group leader's first page: what an account has spent, whether its budget will last, and its statements.

import { chosen, only, redraw, viewLink } from "./address.js";
import { apiLink, get } from "./api.js";
import { chartByType, costTitle, ranking, wasteFigures } from "./breakdown.js";
import { budgetCard } from "./budgets.js";
import { fill, h } from "./dom.js";
import { chosenTime, clusterField, csvLink, loadNames, nameField, summaryLinks, timeFields } from "./filters.js";
import { hours, lastMonths, markedCost, markedHours, markedMeasure, markFor, money, number, percent } from "./format.js";
import { t } from "./language.js";
import { card, cautions, loader, nothing, problem, table, tiles } from "./widgets.js";

/** @param {Query} query */
const downloads = (query) =>
  h(
    "span",
    { class: "tools row-tools" },
    h("a", { href: apiLink("bill", { ...query, format: "html" }), target: "_blank" }, t("Open")),
    ["html", "csv"].map((format) => h("a", { href: apiLink("bill", { ...query, format }), download: true }, format.toUpperCase())),
  );

/**
 * @param {Bill} bill
 * @param {Query} query
 */
function statementOf({ period, closed, currency, statements: [statement], warnings }, query) {
  const isUse = (/** @type {BillLine} */ line) => line.kind !== "credit" && line.kind !== "adjustment";
  const lines = table(
    [
      [
        t("Item"),
        (line) => [line.account !== statement.account && `${line.account}: `, line.item, line.note && h("small", {}, ` ${line.note}`)],
        "text",
      ],
      [t("Quantity"), (line) => isUse(line) && number(line.quantity, 2), "number"],
      [
        t("Rate"),
        (line) => isUse(line) && (line.rate === null ? "?" : number(line.rate, Math.max(2, String(line.rate).split(".")[1]?.length ?? 0))),
        "number",
      ],
      [t("Amount"), (line) => money(line.amount), "number answer"],
    ],
    statement.lines,
    Infinity,
  );
  /** @type {Record<string, string>} */
  const reasons = { "failed launch": t("failed launch"), "requeued for an unknown cause": t("requeued for an unknown cause") };
  const spared = statement.not_charged.map(({ reason, gpu_hours: held }) =>
    h("p", { class: "faint" }, t("Not charged: {0} GPU-hours ({1}).", hours(held), reasons[reason] ?? reason)),
  );
  const state = h("span", { class: closed ? "pill good" : "pill" }, closed ? t("closed") : t("draft"));
  const total = h(
    "p",
    { class: "total", id: "total" },
    `${t("Total")} `,
    h(
      "b",
      {},
      (closed || statement.total === null ? "" : markFor(!statement.complete, statement.estimate)) + money(statement.total, currency),
    ),
  );
  return card(
    `${t("Statement")} ${period}`,
    h("div", { class: "tools" }, state, downloads({ ...query, period })),
    statement.lines.length > 0 && lines,
    total,
    spared,
    cautions(closed ? statement.problems : warnings),
  );
}

/**
 * The last months, but a period that was closed stands for those that it touches, which have no bill of their own.
 * @param {ClosedPeriod[]} closed
 * @param {string} zone
 */
function billedPeriods(closed, zone) {
  const touches = (/** @type {ClosedPeriod} */ one, /** @type {string} */ month) =>
    one.first_day.slice(0, 7) <= month && month <= one.last_day.slice(0, 7);
  const open = lastMonths(zone).filter((month) => !closed.some((one) => touches(one, month)));
  return [
    ...open.map((month) => ({ period: month, first_day: `${month}-01`, isClosed: false })),
    ...closed.map((one) => ({ ...one, isClosed: true })),
  ].sort((a, b) => b.first_day.localeCompare(a.first_day));
}

/**
 * @param {string} account
 * @param {Names} names
 * @param {Session} session
 * @param {AbortSignal} signal
 */
async function groupOf(account, names, session, signal) {
  const cluster = chosen("cluster");
  const time = chosenTime(session, "this-month");
  const query = { cluster, account, all_jobs: true, ...time };
  // Budgets and bills are of a whole ledger.
  const ofLedger = { cluster: session.peers.includes(cluster) && cluster, account };
  /** @type {Promise<{budgets: Budget[], warnings: string[]}>} */
  const asked = get("budgets", { ...ofLedger, period: time.period }, signal).catch((error) => ({ budgets: [], warnings: [error.message] }));
  /** @type {Usage[]} */
  const [members, types, days] = await Promise.all(["user", "type", "day,type"].map((by) => get("usage", { ...query, by }, signal)));
  const { total, currency } = members;
  const isPriced = currency !== undefined;
  const period = time.period ?? "this-month";
  const statement = isPriced && (await get("bill", { ...ofLedger, period }, signal).then((bill) => statementOf(bill, ofLedger), problem));
  const { budgets, warnings } = await asked;
  const showsCost = isPriced && total.cost !== null;
  const chart = chartByType(
    days.rows,
    showsCost ? costTitle(currency) : t("GPU-hours"),
    (row) => (showsCost ? (row.cost ?? null) : row.gpu_hours),
    false,
    signal,
  );
  const months = table(
    [
      [
        t("Period"),
        ({ period: name, isClosed }) => [
          h("a", { href: viewLink("group", { period: name, since: "", months: "", from: "", to: "" }) }, name),
          isClosed && [" ", h("span", { class: "pill good" }, t("closed"))],
        ],
      ],
      ["", ({ period: name }) => downloads({ ...ofLedger, period: name })],
    ],
    billedPeriods(names.closed_periods ?? [], session.timezone),
  );
  const same = only({ account, ...time, jobs: "all" });
  return [
    tiles([
      isPriced && [
        t("Cost of jobs") + (currency ? ` (${currency})` : ""),
        markedCost(total),
        total.provisional ? t("running jobs count up to now") : "",
      ],
      [t("GPU-hours"), markedHours(total, "gpu_hours")],
      [t("Idle GPU-hours"), markedMeasure(total, "idle_gpu_hours"), t("{0} of the time was measured", percent(100 * total.measured_share))],
      [t("Members with jobs"), number(members.rows.length)],
    ]),
    summaryLinks(query),
    budgets.length === 0 && warnings.length === 0 && h("p", { class: "faint" }, t("No budget is set for this account.")),
    h(
      "div",
      { class: "pair" },
      budgets.map((budget) => budgetCard(budget, signal)),
      chart && card(t("Day by day"), null, chart),
    ),
    total.jobs === 0
      ? nothing(total.lower_bound ? t("The history of this time is missing.") : t("No jobs ran in this time."))
      : h(
          "div",
          { class: "pair" },
          card(
            t("By member"),
            h(
              "div",
              { class: "tools" },
              h("a", { href: viewLink("waste", only({ account, ...time })) }, t("Waste")),
              csvLink("usage", { ...query, by: "user" }),
            ),
            ranking(members, session, wasteFigures(), same),
          ),
          card(t("By type"), null, ranking(types, session, [], same)),
        ),
    isPriced && h("div", { class: "pair" }, statement, card(t("Statements"), null, months)),
    cautions([...members.warnings, ...warnings]),
  ];
}

/**
 * @param {Names} names
 * @param {Session} session
 */
function whyNoAccount(names, session) {
  if (session.private && !session.admin) {
    return names.led_accounts === null
      ? t("Slurm does not answer, so it is unknown which accounts you coordinate.")
      : t("Jobs are private here, so only an account's coordinators see this page.");
  }
  return names.accounts.length > 0 ? t("Choose an account.") : t("No job has run under an account yet.");
}

/** @param {Page} page */
export async function showGroup(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const own = [...(names.led_accounts ?? []), ...names.own_accounts].filter((name) => names.accounts.includes(name));
  const named = names.accounts.filter((name) => name !== "root");
  const account = chosen("account") || own[0] || (named.length === 1 ? named[0] : "");
  const results = h("div", { class: "stack" }, !account && nothing(whyNoAccount(names, session)));
  const load = loader(results, page.signal, (signal) => groupOf(chosen("account") || account, names, session, signal));
  const fields = [
    clusterField(names, session),
    names.accounts.length > 0 &&
      nameField("account", names.accounts, own, { value: account, label: account || "…" }, account ? load : redraw),
    account && timeFields(session, load, "this-month"),
  ];
  fill(root, h("h1", {}, t("My group")), h("div", { class: "filters" }, fields), results);
  await (account && load());
}
