import { h } from "./dom.js";
import { locale } from "./language.js";
import { t } from "./language.js";

/** @typedef {{label: string, values: (number | null)[]}} Series */

const colour = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(name).trim();

/**
 * @param {string} label
 * @param {string} position
 * @param {string} color
 */
const axis = (label, position, color) => ({
  position,
  beginAtZero: true,
  title: { display: true, text: label, color },
  ticks: { color: colour("--faint"), maxTicksLimit: 6, precision: label === t("Jobs") ? 0 : undefined },
  grid: { color: colour("--line"), drawBorder: false, drawOnChartArea: position === "left", drawTicks: false },
});

/**
 * @param {string} description
 * @param {string[]} labels
 * @param {object[]} datasets
 * @param {Record<string, object>} axes
 * @param {AbortSignal} signal
 */
function plot(description, labels, datasets, axes, signal) {
  const text = colour("--faint");
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const frame = h("div", { class: "chart" }, canvas);
  const chart = new Chart(canvas, {
    type: "bar",
    data: { labels, datasets },
    options: {
      locale,
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { align: "end", reverse: true, labels: { color: text, boxWidth: 10, boxHeight: 10 } } },
      scales: { ...axes, x: { grid: { display: false }, ticks: { color: text, maxRotation: 0, autoSkipPadding: 24 }, ...axes.x } },
    },
  });
  signal.addEventListener("abort", () => chart.destroy());
  return frame;
}

const barLook = { maxBarThickness: 36, borderRadius: 2, order: 1 };

/**
 * @param {string} color
 * @param {number} points
 */
const lineLook = (color, points) => ({
  type: "line",
  borderColor: color,
  backgroundColor: color,
  borderWidth: points > 100 ? 1 : 2,
  pointRadius: points > 35 ? 0 : 2,
});

/**
 * GPUs as bars on the left axis, and CPUs, which are many times more, as a line on the right.
 * @param {string} description
 * @param {string[]} days
 * @param {Series} gpus
 * @param {Series} cpus
 * @param {AbortSignal} signal
 */
export function dailyChart(description, days, gpus, cpus, signal) {
  const [gpuColour, cpuColour] = ["--used", "--cpu"].map(colour);
  const datasets = [
    { label: gpus.label, data: gpus.values, backgroundColor: gpuColour, ...barLook },
    { label: cpus.label, data: cpus.values, yAxisID: "cpu", ...lineLook(cpuColour, days.length) },
  ];
  return plot(description, days, datasets, { y: axis(gpus.label, "left", gpuColour), cpu: axis(cpus.label, "right", cpuColour) }, signal);
}

/**
 * Bars that stand on each other, and lines, all in one unit. Nothing in a build without Chart.js.
 * @param {string} description
 * @param {string} unit
 * @param {string[]} labels
 * @param {(Series & {colour: string, isLine?: boolean})[]} series
 * @param {AbortSignal} signal
 */
export function stackedChart(description, unit, labels, series, signal) {
  const datasets = series.map((one) => ({
    label: one.label,
    data: one.values,
    ...(one.isLine
      ? { stack: one.label, ...lineLook(colour(one.colour), labels.length) }
      : { backgroundColor: colour(one.colour), ...barLook }),
  }));
  const axes = { x: { stacked: true }, y: { stacked: true, ...axis(unit, "left", colour("--faint")) } };
  return typeof Chart === "function" && plot(description, labels, datasets, axes, signal);
}

/**
 * A mean as bars, and its parts as lines, from 0 to 100%. Nothing in a build without Chart.js.
 * @param {string} description
 * @param {string[]} labels
 * @param {Series} mean
 * @param {Series[]} parts
 * @param {AbortSignal} signal
 */
export function percentChart(description, labels, mean, parts, signal) {
  const datasets = [
    { label: mean.label, data: mean.values, backgroundColor: colour(parts.length ? "--line" : "--used"), ...barLook },
    ...parts.map((part, place) => ({
      label: part.label,
      data: part.values,
      ...lineLook(`hsl(${210 + 45 * place} 65% 50%)`, labels.length),
    })),
  ];
  return (
    typeof Chart === "function" && plot(description, labels, datasets, { y: { ...axis("%", "left", colour("--faint")), max: 100 } }, signal)
  );
}
