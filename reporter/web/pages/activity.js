// What a GPU's busy time was worth.

import { marked, markFor, percent } from "./format.js";
import { t } from "./language.js";

/**
 * Those that say something in any of the rows.
 * @template {Activity & {measured_estimate?: boolean}} Row
 * @param {Row[]} rows
 * @returns {[string, (row: Row) => Content, string][]}
 */
export function activityColumns(rows) {
  /** @type {[string, keyof Activity, number][]} */
  const figures = [
    [t("SM activity"), "sm_activity", 1],
    [t("Tensor activity"), "tensor_activity", 1],
    [t("Memory bandwidth"), "memory_activity", 1],
    [t("Power"), "power_share", 100],
    [t("Throttled"), "throttled_share", 100],
  ];
  return figures
    .filter(([, key]) => rows.some((row) => (key === "throttled_share" ? row[key] : row[key] !== null)))
    .map(([title, key, scale]) => [
      title,
      (row) => {
        const value = row[key] ?? null;
        return value === null ? percent(null) : marked(markFor(false, row.measured_estimate ?? false), percent(scale * value));
      },
      "number",
    ]);
}
