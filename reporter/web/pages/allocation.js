// What Slurm will still let a user or an account use.

import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { budgetsCard } from "./budgets.js";
import { h } from "./dom.js";
import { csvLink } from "./filters.js";
import { count, hours, number } from "./format.js";
import { t } from "./language.js";
import { liveView } from "./live.js";
import { bar, card, field, legend, loader, nothing, stalePill, table } from "./widgets.js";

/** @param {Allowance} row */
const holder = (row) =>
  [row.user, row.account && t("account {0}", row.account), row.qos && `QOS ${row.qos}`, row.type].filter(Boolean).join(", ");

/**
 * @template {{cluster: string}} Row
 * @param {Row[]} rows
 * @param {LiveCluster[]} clusters
 */
const withStaleness = (rows, clusters) =>
  rows.map((row) => ({ ...row, stale: clusters.some(({ name, stale }) => stale && name === row.cluster) }));

/**
 * @param {{cluster: string, stale?: boolean}} row
 * @param {string} text
 */
const onCluster = (row, text) => [h("span", { class: "faint" }, `${row.cluster}: `), text, row.stale && [" ", stalePill()]];

/**
 * @param {Allowance[]} given
 * @param {LiveCluster[]} clusters
 * @param {Query} [query] if given, all limits are listed, and can be downloaded
 */
export function allowanceCards(given, clusters, query) {
  const allocations = withStaleness(given, clusters);
  /** @type {[string, (row: Allowance) => Content, string]} */
  const name = [t("Limit of"), (row) => onCluster(row, holder(row)), "text"];
  const [inHours, atOnce] = [
    allocations.filter((row) => row.limit_gpu_hours !== null),
    allocations.filter((row) => row.limit_gpus !== null),
  ];
  const limit = (/** @type {number | null} */ most) => (most === null ? t("no limit") : count(most));
  const hourTable = table(
    [
      name,
      [
        "",
        (row) =>
          bar(
            [
              ["used", row.used_gpu_hours ?? 0],
              ["idle", row.committed_gpu_hours ?? 0],
              ["free", row.left_gpu_hours ?? 0],
            ],
            row.limit_gpu_hours ?? 0,
          ),
        "wide",
      ],
      [t("Limit"), (row) => hours(row.limit_gpu_hours), "number"],
      [t("Used"), (row) => hours(row.used_gpu_hours), "number"],
      [t("Committed"), (row) => hours(row.committed_gpu_hours), "number"],
      [t("Left"), (row) => hours(row.left_gpu_hours), "number answer"],
    ],
    inHours,
  );
  const gpuTable = table(
    [
      name,
      [
        "",
        (row) =>
          bar(
            [
              ["used", row.used_gpus ?? 0],
              ["free", row.left_gpus ?? 0],
            ],
            row.limit_gpus ?? 0,
          ),
        "wide",
      ],
      [t("Limit"), (row) => count(row.limit_gpus), "number"],
      [t("Held"), (row) => count(row.used_gpus), "number"],
      [t("Left"), (row) => count(row.left_gpus), "number answer"],
    ],
    atOnce,
  );
  const rest = table(
    [
      name,
      [t("GPUs a job"), (row) => limit(row.limit_gpus_per_job), "number"],
      [t("GPU-hours a job"), (row) => limit(row.limit_gpu_hours_per_job), "number"],
      [t("Fair-share"), (row) => (row.fair_share === null ? "" : number(row.fair_share, 2)), "number"],
    ],
    allocations,
  );
  return [
    inHours.length > 0 &&
      card(
        t("GPU-hours"),
        legend([
          ["used", t("Used")],
          ["committed", t("Committed")],
          ["free", t("Left")],
        ]),
        hourTable,
      ),
    atOnce.length > 0 && card(t("GPUs at once"), null, gpuTable),
    query && allocations.length > 0 && card(t("Accounts and QOS"), csvLink("allocation", query), rest),
  ];
}

/** @param {OtherLimit[]} limits */
function otherLimitsCard(limits) {
  const all = table(
    [
      [t("Limit"), (row) => onCluster(row, row.description), "text"],
      [t("Used"), (row) => (row.shared ? count(row.used) : ""), "number"],
      [t("Left"), (row) => (row.shared ? count(row.left) : ""), "number"],
    ],
    limits,
  );
  return limits.length > 0 && card(t("Other limits"), null, all);
}

/** @param {Page} page */
export function showAllocation(page) {
  const results = h("div", { class: "stack" });
  const choice = h("div", { class: "filters" });
  /** @type {Content} */
  let content = null;
  const load = loader(results, page.signal, async () => content);
  const fields = [
    ["user", t("User")],
    ["account", t("Account")],
  ].map(([name, label]) => {
    const onchange = (/** @type {any} */ event) => {
      remember({ [name]: event.target.value.trim() }, true);
      content = null;
      load(true);
      refresh();
    };
    return field(label, h("input", { name, value: chosen(name), placeholder: page.session.user ? t("Mine") : "", onchange }));
  });
  const update = async (/** @type {string} */ cluster, /** @type {LiveCluster[]} */ clusters) => {
    const [asked, query] = [location.search, { cluster, user: chosen("user"), account: chosen("account") }];
    const isNamed = page.session.user || query.user || query.account;
    const reply = await (isNamed ? get("allocation", query, page.signal) : get("free", { cluster, summary: true }, page.signal));
    if (asked === location.search) {
      content = isNamed
        ? [
            allowanceCards(reply.allocations, clusters, query),
            otherLimitsCard(withStaleness(reply.other_limits, clusters)),
            budgetsCard(reply.budgets),
            reply.notes.map((/** @type {string} */ note) => h("p", { class: "faint" }, note)),
          ]
        : nothing(t("Name a user or an account."));
      await load(true);
    }
    return reply;
  };
  /** @type {() => Promise<void>} */
  const refresh = liveView(page, t("Allocation"), [h("div", { class: "filters" }, choice, fields), results], update, choice);
}
