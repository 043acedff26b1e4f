import { h } from "./dom.js";
import { language } from "./language.js";

/** @typedef {{label: string, values: (number | null)[]}} Series */

/**
 * GPUs as bars on the left axis, and CPUs, which are many times more, as a line on the right.
 * @param {string} description
 * @param {string[]} days
 * @param {Series} gpus
 * @param {Series} cpus
 * @param {AbortSignal} signal
 */
export function dailyChart(description, days, gpus, cpus, signal) {
  const colour = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(name).trim();
  const [gpuColour, cpuColour, text, line] = ["--used", "--cpu", "--faint", "--line"].map(colour);
  /**
   * @param {Series} series
   * @param {string} position
   * @param {string} color
   */
  const axis = (series, position, color) => ({
    position,
    beginAtZero: true,
    title: { display: true, text: series.label, color },
    ticks: { color: text, maxTicksLimit: 6 },
    grid: { color: line, drawBorder: false, drawOnChartArea: position === "left", drawTicks: false },
  });
  const cpuLook = { borderColor: cpuColour, backgroundColor: cpuColour, borderWidth: days.length > 100 ? 1 : 2 };
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const frame = h("div", { class: "chart" }, canvas);
  const chart = new Chart(canvas, {
    type: "bar",
    data: {
      labels: days,
      datasets: [
        { label: gpus.label, data: gpus.values, backgroundColor: gpuColour, maxBarThickness: 36, borderRadius: 2, order: 1 },
        { label: cpus.label, data: cpus.values, type: "line", yAxisID: "cpu", pointRadius: days.length > 35 ? 0 : 2, ...cpuLook },
      ],
    },
    options: {
      locale: language,
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { align: "end", reverse: true, labels: { color: text, boxWidth: 10, boxHeight: 10 } } },
      scales: {
        x: { grid: { display: false }, ticks: { color: text, maxRotation: 0, autoSkipPadding: 24 } },
        y: axis(gpus, "left", gpuColour),
        cpu: axis(cpus, "right", cpuColour),
      },
    },
  });
  signal.addEventListener("abort", () => chart.destroy());
  return frame;
}
