// Links to jobs and nodes. Two clusters can have the same ids and names, so each link says which is meant.

import { chosen, viewLink } from "./address.js";
import { link } from "./api.js";
import { h } from "./dom.js";

/**
 * A peer's history has the peer's own names for its clusters, which need not be the name that it has here.
 * @param {string} cluster as a reply about the history names it
 * @param {Session} session
 * @returns {Place}
 */
export const recordedOn = (cluster, session) =>
  session.peers.includes(chosen("cluster")) ? { cluster: chosen("cluster"), of: cluster } : { cluster };

/**
 * @param {string} id as squeue prints it
 * @param {Place} place
 */
export const jobAddress = (id, place) => link("job", { id: id.replace(/_\[.*/, ""), ...place });

/**
 * @param {string} id
 * @param {Place} place
 */
export const jobLink = (id, place) => h("a", { href: jobAddress(id, place), "data-key": `job ${place.cluster} ${id}` }, id);

/**
 * @param {string} node
 * @param {Place} place
 * @param {string} [day]
 */
export const timelineAddress = (node, place, day) => viewLink("timeline", { of: "", ...place, node, day, days: "" });
