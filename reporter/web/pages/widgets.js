import { fill, h } from "./dom.js";
import { fromServer, t } from "./language.js";

/**
 * @param {string} title
 * @param {Content} tools
 * @param {Content[]} content
 */
export const card = (title, tools, ...content) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), tools), content);

/** @param {[label: string, value: string, detail?: string][]} items */
export const tiles = (items) =>
  h(
    "dl",
    { class: "tiles" },
    items.map(([label, value, detail]) =>
      h("div", { class: "card" }, h("dt", {}, label), h("dd", {}, value, detail && h("small", {}, detail)))
    )
  );

/** @param {string} text */
export const nothing = (text) => h("p", { class: "nothing" }, text);

/** @param {unknown} error */
export const problem = (error) =>
  h("p", { class: "notice bad", role: "alert" }, fromServer(error instanceof Error ? error.message : String(error)));

/** @param {string[]} warnings */
export const cautions = (warnings) => warnings.map((text) => h("p", { class: "notice" }, fromServer(text)));

/**
 * @template Row
 * @param {[title: string, cell: (row: Row) => Content, kind?: string][]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const head = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const body = rows.map((row) => h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))));
  return h("div", { class: "scrolls" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Its figures must also stand beside it as text.
 * @param {[kind: string, amount: number][]} parts
 * @param {number} whole
 */
export const bar = (parts, whole) =>
  h(
    "div",
    { class: "bar", "aria-hidden": "true" },
    parts.map(([kind, amount]) => amount > 0 && h("i", { class: kind, style: { width: `${(100 * amount) / whole}%` } }))
  );

/** @param {[kind: string, label: string][]} items */
export const legend = (items) =>
  h("ul", { class: "legend" }, items.map(([kind, label]) => h("li", {}, h("i", { class: `cell ${kind}` }), label)));

/**
 * @param {string} label
 * @param {Content} control
 */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/**
 * @param {string} name
 * @param {[value: string, label: string][]} choices
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export const select = (name, choices, value, onChange = () => {}) =>
  h(
    "select",
    { name, "data-key": name, onchange: (event) => onChange(event.target.value) },
    choices.map(([own, label]) => h("option", { value: own, selected: own === value }, label))
  );

/**
 * A few choices, all in sight.
 * @param {string} name
 * @param {string} label
 * @param {[value: string, label: string][]} choices
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export function toggle(name, label, choices, value, onChange) {
  const buttons = choices.map(([own, text]) => {
    const attributes = { type: "radio", name, value: own, checked: own === value, "data-key": name + own };
    return h("label", {}, h("input", { ...attributes, onchange: () => onChange(own) }), h("span", {}, text));
  });
  return h("div", { class: "toggle", role: "radiogroup", "aria-label": label }, buttons);
}

/**
 * @param {string} title
 * @param {Content[]} content
 */
export function dialog(title, ...content) {
  const close = h("button", { onclick: () => box.close() }, t("Close"));
  /** @type {HTMLDialogElement} */
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, card(title, close, content));
  box.addEventListener("click", (event) => event.target === box && box.close());
  document.body.append(box);
  box.showModal();
  return box;
}

/**
 * Returns a function that draws the element anew. Of several calls, the last one wins. The signal that `make` gets
 * fires once its content is no longer wanted: when overtaken while loading, or when replaced on the page.
 * @param {HTMLElement} element
 * @param {AbortSignal} viewSignal
 * @param {(signal: AbortSignal) => Promise<Content>} make
 */
export function loader(element, viewSignal, make) {
  let shown = new AbortController();
  let latest = shown;
  viewSignal.addEventListener("abort", () => [shown, latest].forEach((load) => load.abort()));
  return async () => {
    if (latest !== shown) {
      latest.abort();
    }
    const { signal } = (latest = new AbortController());
    element.setAttribute("aria-busy", "true");
    const content = await make(signal).catch(problem);
    if (!signal.aborted) {
      fill(element, content);
      shown.abort();
      shown = latest;
      element.removeAttribute("aria-busy");
    }
  };
}
