// Each card's faults, and what they cost.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { suspectsCard } from "./failures.js";
import { chosenQuery, clusterField, csvLink, loadNames, timeFields } from "./filters.js";
import { hours, moment, number } from "./format.js";
import { t } from "./language.js";
import { jobLink, recordedOn } from "./links.js";
import { card, cautions, loader, nothing, table } from "./widgets.js";

/**
 * @param {CardFaults} one
 * @param {Session} session
 */
function cardOf(one, session) {
  const faults = table(
    [
      [t("Found"), (fault) => moment(fault.since)],
      [t("Gone"), (fault) => (fault.until ? moment(fault.until) : t("not yet"))],
      [t("GPU"), (fault) => `${fault.cluster} ${fault.node}${fault.slurm_index === null ? "" : `:${fault.slurm_index}`}`],
      [t("Fault"), (fault) => fault.text, "text"],
      [t("Jobs"), (fault) => fault.jobs.map((job) => [jobLink(job.display_id, recordedOn(fault.cluster, session)), " "]), "text"],
    ],
    one.faults,
  );
  return card(
    one.uuid ?? one.faults[0].node,
    null,
    h("p", {}, t("Hours out of service: {0}. Jobs hit: {1}.", hours(one.out_of_service_hours), number(one.jobs_hit))),
    faults,
  );
}

/** @param {Page} page */
export async function showFaults(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  const results = h("div", { class: "stack" });
  const load = loader(results, page.signal, async (signal) => {
    const query = chosenQuery(session, []);
    /** @type {{cards: CardFaults[], suspects?: Suspect[], warnings: string[]}} */
    const { cards, suspects = [], warnings } = await get("faults", query, signal);
    const download = h("div", { class: "tools" }, csvLink("faults", query));
    return [
      cards.length ? [cards.map((one) => cardOf(one, session)), download] : nothing(t("No fault was recorded in this time.")),
      suspects.length > 0 && suspectsCard(suspects, session),
      cautions(warnings),
    ];
  });
  fill(root, h("h1", {}, t("Faults")), h("div", { class: "filters" }, clusterField(names, session), timeFields(session, load)), results);
  await load();
}
