import { locale, t } from "./language.js";

export const unknown = "?";

/** @type {Record<string, Intl.NumberFormat>} */
const formats = {};

/**
 * @param {number | null} value
 * @param {number} digits
 */
export function number(value, digits = 0) {
  // Making a format takes far longer than using it.
  const format = (formats[locale + digits] ??= new Intl.NumberFormat(locale, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  }));
  return value === null ? unknown : format.format(value);
}

/** @param {number | null} value a number of GPUs or CPUs, which shards can make a fraction */
export const count = (value) => number(value, Number.isInteger(value) ? 0 : 2);

/** @param {number | null} value */
export function hours(value) {
  return value !== null && value > 0 && value < 0.05 ? "<0.1" : number(value, 1);
}

/** @param {number | null} value from 0 to 100 */
export const percent = (value) => (value === null ? unknown : value > 0 && value < 1 ? "<1%" : `${number(value)}%`);

/** @param {number | null} mib */
export const memory = (mib) => (mib === null ? unknown : `${number(mib / 1024, mib < 10240 ? 1 : 0)} GiB`);

/** @param {string | null} type */
export const typeName = (type) => type ?? t("untyped");

/** @param {string | null} iso shown on the cluster's clock, not the browser's */
export const moment = (iso) => (iso === null ? unknown : iso.slice(0, 16).replace("T", " "));

/** @param {number} seconds */
export function age(seconds) {
  return seconds < 120
    ? t("{0} s", Math.floor(seconds))
    : seconds < 7200
      ? t("{0} min", Math.floor(seconds / 60))
      : t("{0} h", Math.floor(seconds / 3600));
}

/** @param {number | null} seconds to two units, as in the terminal */
export function duration(seconds) {
  if (seconds === null) {
    return unknown;
  }
  const whole = Math.floor(seconds);
  const amounts = [Math.floor(whole / 86400), Math.floor(whole / 3600) % 24, Math.floor(whole / 60) % 60, whole % 60];
  const texts = [t("{0}d", amounts[0]), t("{0}h", amounts[1]), t("{0}min", amounts[2]), t("{0}s", amounts[3])];
  const first = whole > 0 ? amounts.findIndex(Boolean) : 3;
  return texts[first] + (amounts[first + 1] ? ` ${texts[first + 1]}` : "");
}

/** @param {string} state of a job or a server, as Slurm names it */
export function stateName(state) {
  /** @type {Record<string, string>} */
  const names = {
    RUNNING: t("RUNNING"),
    SUSPENDED: t("SUSPENDED"),
    COMPLETED: t("COMPLETED"),
    FAILED: t("FAILED"),
    CANCELLED: t("CANCELLED"),
    TIMEOUT: t("TIMEOUT"),
    NODE_FAIL: t("NODE_FAIL"),
    PREEMPTED: t("PREEMPTED"),
    REQUEUED: t("REQUEUED"),
    OUT_OF_MEMORY: t("OUT_OF_MEMORY"),
    idle: t("idle"),
    mixed: t("mixed"),
    allocated: t("allocated"),
  };
  return Object.hasOwn(names, state) ? names[state] : state;
}

/**
 * @param {string} zone
 * @param {Intl.DateTimeFormatOptions} options
 * @param {string} inLocale
 */
export function clockIn(zone, options, inLocale = locale) {
  try {
    return new Intl.DateTimeFormat(inLocale, { ...options, timeZone: zone });
  } catch {
    return new Intl.DateTimeFormat(inLocale, options);
  }
}

/** @param {string} zone */
export const today = (zone) => clockIn(zone, { dateStyle: "short" }, "sv").format(new Date());

/**
 * A date that the month lacks becomes its last. Text that is no date is left for the server to refuse.
 * @param {string} date as 2026-03-31
 * @param {{days?: number, months?: number}} later
 */
export function shifted(date, { days = 0, months = 0 }) {
  const [year, month, day] = date.split("-").map(Number);
  const last = new Date(Date.UTC(year, month + months, 0)).getUTCDate();
  const result = new Date(Date.UTC(year, month - 1 + months, Math.min(day, last) + days));
  return Number.isNaN(result.getTime()) ? date : result.toISOString().slice(0, 10);
}

/**
 * This month and the twelve before it, as 2026-03.
 * @param {string} zone
 */
export const lastMonths = (zone) => Array.from({ length: 13 }, (_, back) => shifted(today(zone), { months: -back }).slice(0, 7));

/**
 * @param {number | null | undefined} value
 * @param {string | null} [currency]
 */
export const money = (value, currency) => (typeof value === "number" ? number(value, 2) + (currency ? ` ${currency}` : "") : unknown);

/**
 * What stands before a figure that is not certain.
 * @param {boolean} isLowerBound
 * @param {boolean} isEstimate
 */
export const markFor = (isLowerBound, isEstimate) => (isEstimate ? "~" : isLowerBound ? "≥" : "");

/**
 * "Less than" has no meaning after another mark.
 * @param {string} mark
 * @param {string} figure
 */
export function marked(mark, figure) {
  if (!mark || !figure.startsWith("<")) {
    return mark + figure;
  }
  return mark === "≤" ? figure : figure.replace(/<[\d.]+/, mark === "~" ? "~0" : ">0");
}

/**
 * @param {Figures} row
 * @param {"gpu_hours" | "cpu_hours"} key
 */
export const markedHours = (row, key) =>
  marked(row[key] === null ? "" : markFor(row.lower_bound, row.doubts.includes("_ends")), hours(row[key]));

/** @param {Figures} row */
export const markedCost = (row) =>
  (typeof row.cost === "number" && !row.complete ? markFor(true, /_(ends|states|types)/.test(row.doubts)) : "") + money(row.cost);

/**
 * @param {Figures} row
 * @param {"utilisation" | "idle_gpu_hours"} key
 */
export const markedMeasure = (row, key) =>
  marked(markFor(false, row.measured_estimate && row[key] !== null), (key === "utilisation" ? percent : hours)(row[key]));
