// An admin's first page: how much of each type of GPU is used, now and over time.

import { only } from "./address.js";
import { get } from "./api.js";
import { chartByType, costTitle, ranking, wasteFigures } from "./breakdown.js";
import { fill, h } from "./dom.js";
import { chosenQuery, clusterField, csvLink, loadNames, summaryLinks, timeFields } from "./filters.js";
import { markedCost, markedHours, markedMeasure, number, percent } from "./format.js";
import { clusterCards } from "./free.js";
import { t } from "./language.js";
import { chosenCluster, liveView } from "./live.js";
import { card, cautions, drawer, limitNotice, loader, nothing, tiles } from "./widgets.js";

/**
 * @param {Session} session
 * @param {HTMLElement} top gets what must be read first
 * @param {AbortSignal} signal
 */
async function useOf(session, top, signal) {
  const query = chosenQuery(session, []);
  /** @type {Usage[]} */
  const [types, days, accounts] = await Promise.all(["type", "day,type", "account"].map((by) => get("usage", { ...query, by }, signal)));
  const { total, currency, warnings } = types;
  fill(top, limitNotice(types));
  if (total.jobs === 0) {
    return [
      nothing(total.lower_bound ? t("The history of this time is missing.") : t("No GPU jobs ran in this time.")),
      cautions(warnings),
    ];
  }
  const full =
    !types.limited_to &&
    chartByType(days.rows, "%", (row) => (typeof row.capacity_share === "number" ? 100 * row.capacity_share : null), true, signal);
  const held = chartByType(days.rows, t("GPU-hours"), (row) => row.gpu_hours, false, signal);
  return [
    tiles([
      [t("GPU-hours"), markedHours(total, "gpu_hours")],
      currency !== undefined && [costTitle(currency), markedCost(total)],
      [t("Jobs"), number(total.jobs)],
      [t("Mean utilisation"), markedMeasure(total, "utilisation"), t("{0} of the time was measured", percent(100 * total.measured_share))],
    ]),
    !types.limited_to && summaryLinks(query),
    card(
      types.limited_to ? t("By type") : t("Use against capacity"),
      csvLink("usage", { ...query, by: "type" }),
      ranking(types, session, wasteFigures(), only({})),
    ),
    h("div", { class: "pair" }, full && card(t("Share of capacity each day"), null, full), held && card(t("Day by day"), null, held)),
    card(t("By account"), csvLink("usage", { ...query, by: "account" }), ranking(accounts, session, wasteFigures(), only({}))),
    cautions(warnings),
  ];
}

/** @param {Page} page */
export async function showCluster(page) {
  const { session, signal } = page;
  const [top, filters, now, results] = ["stack", "filters", "clusters", "stack"].map((kind) => h("div", { class: kind }));
  const draw = drawer((/** @type {LiveCluster[]} */ clusters) => fill(now, clusterCards(clusters)));
  liveView(page, t("The cluster"), [top, filters, now, results], async (_, clusters) => {
    const reply = await get("free", { cluster: chosenCluster(clusters)?.name ?? "all", summary: true }, signal);
    draw(reply.clusters);
    return reply;
  });
  const load = loader(results, signal, (own) => useOf(session, top, own));
  const offer = (/** @type {Pick<Names, "clusters">} */ names) => fill(filters, clusterField(names, session), timeFields(session, load));
  await Promise.all([load(), loadNames(page).then(offer, () => offer({ clusters: [] }))]);
}
