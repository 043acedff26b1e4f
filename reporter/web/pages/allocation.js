// What Slurm will still let a user or an account use.

import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { budgetsCard } from "./budgets.js";
import { fill, h } from "./dom.js";
import { csvLink } from "./filters.js";
import { count, hours, number } from "./format.js";
import { t } from "./language.js";
import { liveView } from "./live.js";
import { bar, card, drawer, field, legend, nothing, table } from "./widgets.js";

/** @param {Allowance} row */
const holder = (row) =>
  [row.user, row.account && t("account {0}", row.account), row.qos && `QOS ${row.qos}`, row.type].filter(Boolean).join(", ");

/**
 * @param {Allowance[]} allocations
 * @param {Query} [query] if given, all limits are listed, and can be downloaded
 */
export function allowanceCards(allocations, query) {
  const isOfSeveral = allocations.some((row) => row.cluster !== allocations[0].cluster);
  /** @type {[string, (row: Allowance) => Content, string]} */
  const name = [t("Limit of"), (row) => (isOfSeveral ? `${row.cluster}: ` : "") + holder(row), "text"];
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
      [t("Left"), (row) => hours(row.left_gpu_hours), "number"],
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
      [t("Left"), (row) => count(row.left_gpus), "number"],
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
  const isOfSeveral = limits.some((row) => row.cluster !== limits[0].cluster);
  const all = table(
    [
      [t("Limit"), (row) => (isOfSeveral ? `${row.cluster}: ` : "") + row.description, "text"],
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
  const query = () => ({ cluster: "all", user: chosen("user"), account: chosen("account") });
  const draw = drawer(
    (
      /** @type {{allocations: Allowance[], others: OtherLimit[], budgets: Budget[], notes: string[]}} */ {
        allocations,
        others,
        budgets,
        notes,
      },
    ) =>
      fill(
        results,
        allowanceCards(allocations, query()),
        otherLimitsCard(others),
        budgetsCard(budgets),
        notes.map((note) => h("p", { class: "faint" }, note)),
      ),
  );
  const fields = [
    ["user", t("User")],
    ["account", t("Account")],
  ].map(([name, label]) => {
    const onchange = (/** @type {any} */ event) => {
      remember({ [name]: event.target.value.trim() }, true);
      draw({ allocations: [], others: [], budgets: [], notes: [] });
      refresh();
    };
    return field(label, h("input", { name, value: chosen(name), placeholder: page.session.user ? t("Mine") : "", onchange }));
  });
  /** @type {() => Promise<void>} */
  const refresh = liveView(page, t("Allocation"), [h("div", { class: "filters" }, fields), results], async () => {
    if (!page.session.user && !chosen("user") && !chosen("account")) {
      fill(results, nothing(t("Name a user or an account.")));
      return get("free", { cluster: "all", summary: true }, page.signal);
    }
    const asked = location.search;
    const reply = await get("allocation", query(), page.signal);
    if (asked === location.search) {
      draw({ allocations: reply.allocations, others: reply.other_limits, budgets: reply.budgets, notes: reply.notes });
    }
    return reply;
  });
}
