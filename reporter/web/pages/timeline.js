import { chosen, remember } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { clusterField, csvLink, loadNames } from "./filters.js";
import { clockIn, moment, shifted, today, unknown } from "./format.js";
import { endOf } from "./job_list.js";
import { t } from "./language.js";
import { jobAddress, jobLink, recordedOn } from "./links.js";
import { picker } from "./picker.js";
import { card, cautions, field, loader, nothing, table, toggle } from "./widgets.js";

const hour = 3600e3;
const colours = 10;

/** @type {(session: Session) => Column<Holder>[]} */
const columns = (session) => [
  [t("Index"), (holder) => String(holder.index ?? unknown)],
  [t("Job"), (holder) => jobLink(holder.display_id, recordedOn(holder.cluster, session))],
  [t("User"), (holder) => holder.user],
  [t("Start"), (holder) => moment(holder.start)],
  [t("End"), endOf],
  [t("Name"), (holder) => holder.name ?? unknown, "text"],
];

/** @param {Holder} holder */
const endTime = (holder) => Date.parse(holder.counted_until ?? holder.end ?? "") || Date.now();

/**
 * Gives each job a colour that the jobs before, after, above and below it do not have.
 * @param {Holder[][]} lanes
 */
function inksOf(lanes) {
  /** @type {Map<string, Set<string>>} */
  const neighbours = new Map(lanes.flat().map((holder) => [holder.display_id, new Set()]));
  const join = (/** @type {Holder} */ a, /** @type {Holder | undefined} */ b) => {
    if (b) {
      neighbours.get(a.display_id)?.add(b.display_id);
      neighbours.get(b.display_id)?.add(a.display_id);
    }
  };
  lanes.forEach((lane, row) => {
    const below = lanes[row + 1] ?? [];
    let first = 0;
    lane.forEach((holder, place) => {
      join(holder, lane[place + 1]);
      while (first < below.length && endTime(below[first]) < Date.parse(holder.start)) {
        ++first;
      }
      for (let i = first; i < below.length && Date.parse(below[i].start) <= endTime(holder); ++i) {
        join(holder, below[i]);
      }
    });
  });
  /** @type {Map<string, number>} */
  const inks = new Map();
  // Those with the most neighbours choose first, while all colours are still to be had.
  for (const [id, others] of [...neighbours].sort(([, a], [, b]) => b.size - a.size)) {
    const taken = new Set([...others].map((other) => inks.get(other)));
    const all = Array.from({ length: colours }, (_, i) => (inks.size + i) % colours);
    inks.set(id, all.find((ink) => !taken.has(ink)) ?? all[0]);
  }
  return inks;
}

/**
 * Jobs that share a GPU, or whose GPU is unknown, overlap. Each gets the first lane that is free.
 * @param {Holder[]} holders in order of start
 */
function lanesOf(holders) {
  /** @type {Holder[][]} */
  const lanes = [[]];
  for (const holder of holders) {
    const isFree = (/** @type {Holder[]} */ lane) => lane.length === 0 || endTime(lane[lane.length - 1]) <= Date.parse(holder.start);
    (lanes.find(isFree) ?? lanes[lanes.push([]) - 1]).push(holder);
  }
  return lanes;
}

/**
 * @param {number} from
 * @param {number} to
 * @param {string} zone
 * @returns {[time: number, label: string][]}
 */
function ticksOf(from, to, zone) {
  const isOneDay = to - from < 2 * 24 * hour;
  const clock = clockIn(zone, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }, "en");
  const date = clockIn(zone, { weekday: "short", month: "short", day: "numeric" });
  const times = Array.from({ length: Math.ceil((to - from) / hour) }, (_, i) => from + i * hour);
  const marks = times.filter((time) => parseInt(clock.format(time), 10) % (isOneDay ? 3 : 24) === 0);
  const step = Math.ceil(marks.length / 8);
  return marks.filter((_, i) => i % step === 0).map((time) => [time, (isOneDay ? clock : date).format(time)]);
}

/**
 * @param {{from: string, to: string, timezone: string, holders: Holder[]}} reply
 * @param {number} gpus
 * @param {Session} session
 */
function chart({ holders, timezone, ...bounds }, gpus, session) {
  const [from, to] = [Date.parse(bounds.from), Date.parse(bounds.to)];
  const place = (/** @type {number} */ time) => (100 * (Math.min(Math.max(time, from), to) - from)) / (to - from);
  const rows = holders.reduce((most, holder) => Math.max(most, (holder.index ?? -1) + 1), gpus);
  const indices = [...Array(rows).keys(), ...(holders.some((holder) => holder.index === null) ? [null] : [])];
  const lanes = indices.map((index) => lanesOf(holders.filter((holder) => holder.index === index)));
  const inks = inksOf(lanes.flat());
  const barOf = (/** @type {Holder} */ holder) => {
    const [left, right] = [place(Date.parse(holder.start)), place(endTime(holder))];
    const title = [`${holder.display_id} ${holder.name ?? ""}`, holder.user, `${moment(holder.start)} – ${endOf(holder)}`].join("\n");
    const attributes = {
      class: `job ink${inks.get(holder.display_id)}${holder.end_lost ? " lost" : ""}`,
      style: { left: `${left}%`, width: `${right - left}%` },
    };
    const href = jobAddress(holder.display_id, recordedOn(holder.cluster, session));
    return h("a", { ...attributes, href, title, "aria-label": title }, h("span", {}, holder.user), h("small", {}, holder.display_id));
  };
  const ticks = ticksOf(from, to, timezone).map(([time, label]) => h("span", { style: { left: `${place(time)}%` } }, label));
  const future = h("i", { class: "future", style: { left: `${place(Date.now())}%` } });
  const grid = h(
    "div",
    { class: "timeline" },
    h("div", { class: "ticks", "aria-hidden": "true" }, ticks, future),
    indices.map((index, row) =>
      h(
        "div",
        { class: "row" },
        h("b", {}, `${t("GPU")} ${index ?? unknown}`),
        h(
          "div",
          {},
          lanes[row].map((lane) => h("div", { class: "lane" }, lane.map(barOf))),
        ),
      ),
    ),
  );
  // It begins at its right end, where the latest day is.
  return h("div", { class: "scrolls from-right" }, grid);
}

/** @param {Page} page */
export async function showTimeline(page) {
  const { root, session } = page;
  const names = await loadNames(page);
  /** @type {Server[]} */
  const servers = session.login === "link" ? (await get("hosts/servers", {}, page.signal)).servers : [];
  names.nodes.push(
    ...servers.filter(({ alias }) => names.clusters.includes(alias)).map(({ alias }) => ({ cluster: alias, name: alias, gpus: 0 })),
  );
  // Two clusters can each have a gpu01.
  const known = () =>
    names.nodes.find(({ name, cluster }) => (!chosen("node") || name === chosen("node")) && (!chosen("of") || cluster === chosen("of")));
  const isPeer = session.peers.includes(chosen("cluster"));
  if (chosen("cluster") && !isPeer) {
    names.nodes = names.nodes.filter(({ cluster }) => cluster.toLowerCase() === chosen("cluster").toLowerCase());
    remember({ of: "" });
  }
  const isOfSeveral = names.nodes.some(({ cluster }) => cluster !== names.nodes[0].cluster);
  const days = () => (["1", "7", "30"].includes(chosen("days")) ? Number(chosen("days")) : chosen("day") ? 1 : 7);
  const [node, lastDay] = [() => chosen("node"), () => chosen("day")];
  remember({
    node: node() || known()?.name,
    of: chosen("of") || (isOfSeveral && known()?.cluster),
    days: days(),
    day: lastDay() || today(session.timezone),
  });
  const results = h("div", { class: "stack" });
  const load = loader(results, page.signal, async (signal) => {
    if (!node()) {
      return nothing(t("No node is recorded yet."));
    }
    const [since, until] = [1 - days(), 1].map((later) => shifted(lastDay(), { days: later }));
    const query = { cluster: chosen("cluster") || chosen("of") || known()?.cluster, who: node(), since, until };
    const reply = await get("who", query, signal);
    /** @type {Holder[]} */
    const holders = reply.holders.filter((/** @type {Holder} */ holder) => !chosen("of") || holder.cluster === chosen("of"));
    const dates = h("span", { class: "faint" }, `${days() > 1 ? `${since} – ` : ""}${lastDay()} (${reply.timezone})`);
    return [
      card([query.cluster, node()].filter(Boolean).join(" · "), dates, chart({ ...reply, holders }, known()?.gpus ?? 0, session)),
      holders.length === 0
        ? nothing(t("No recorded job held a GPU of this node in this time."))
        : card(t("Jobs"), csvLink("who", query), table(columns(session), holders)),
      cautions(reply.warnings),
    ];
  });
  const change = (/** @type {Query} */ changes) => {
    remember({ days: days(), ...changes }, true);
    if (date !== document.activeElement) {
      date.value = lastDay();
    }
    load();
  };
  const date = h("input", { type: "date", name: "day", min: "1971-01-01", value: lastDay() });
  date.addEventListener("change", () => date.validity.valid && date.value && change({ day: date.value }));
  const step = (/** @type {number} */ way, /** @type {string} */ label) =>
    h("button", { onclick: () => change({ day: shifted(lastDay(), { days: way * days() }) }) }, label);
  const nodes = names.nodes.map(({ name, cluster }, place) => ({
    value: String(place),
    label: name,
    hint: isOfSeveral ? cluster : undefined,
  }));
  const chooseNode = (/** @type {string} */ place) =>
    change({ node: names.nodes[Number(place)].name, of: isOfSeveral && names.nodes[Number(place)].cluster });
  const fields = [
    clusterField(names, session),
    field(t("Node"), picker("node", nodes, { value: String(names.nodes.findIndex((one) => one === known())), label: node() }, chooseNode)),
    field(t("Last day"), date),
    toggle(
      "days",
      t("Time"),
      [
        ["1", t("Day")],
        ["7", t("Week")],
        ["30", t("Month")],
      ],
      String(days()),
      (value) => change({ days: value }),
    ),
    step(-1, t("← Earlier")),
    step(1, t("Later →")),
  ];
  fill(root, h("h1", {}, t("Timeline")), h("div", { class: "filters" }, fields), results);
  await load();
}
