import { viewName } from "./address.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { t } from "./language.js";

/**
 * @param {string} title
 * @param {Content} tools
 * @param {Content[]} content
 */
export const card = (title, tools, ...content) => h("section", { class: "card" }, h("header", {}, h("h2", {}, title), tools), content);

/** @param {([label: string, value: string, detail?: string] | false)[]} items */
export const tiles = (items) =>
  h(
    "dl",
    { class: "tiles" },
    items.map(
      (item) => item && h("div", { class: "card" }, h("dt", {}, item[0]), h("dd", {}, item[1], item[2] && h("small", {}, item[2]))),
    ),
  );

/** @param {string} text */
export const nothing = (text) => h("p", { class: "nothing" }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, error instanceof Error ? error.message : String(error));

/** @param {string[]} warnings one that is only for a terminal comes empty */
export const cautions = (warnings) => [...new Set(warnings)].map((text) => text && h("p", { class: "notice" }, text));

/**
 * It stands above the figures, which must not pass for everyone's.
 * @param {{limited_to?: string}} report
 */
export const limitNotice = ({ limited_to: whose }) =>
  whose &&
  h(
    "p",
    { class: "notice limited" },
    h("b", {}, t("Only yours.")),
    " ",
    t("Jobs are private here, so these figures count only those of {0}.", whose),
  );

export const stalePill = () => h("span", { class: "pill bad" }, t("stale"));

/** @type {Map<string, number>} */
const rowsWanted = new Map();

/**
 * A long table begins with its first rows, and has a button for more. On a phone, a row of many cells is stacked, with those of the
 * kind "answer" first.
 * @template Row
 * @param {(Column<Row> | false)[]} given
 * @param {Row[]} rows
 */
export function table(given, rows, firstRows = 20) {
  const columns = given.flatMap((column) => (column ? [column] : []));
  const key = `${viewName()} ${columns.map(([title]) => title)}`;
  const head = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const [body, count] = [h("tbody"), h("span", { class: "faint" })];
  const show = (/** @type {number} */ most) => {
    rows.slice(body.rows.length, most).forEach((row) =>
      body.append(
        h(
          "tr",
          { class: /** @type {{stale?: boolean}} */ (row).stale && "stale" },
          columns.map(([title, cell, kind]) => h("td", { class: kind, "data-label": title }, cell(row))),
        ),
      ),
    );
    count.textContent = t("{0} of {1} are shown.", number(body.rows.length), number(rows.length));
    more.hidden = body.rows.length === rows.length;
  };
  const onclick = () => {
    rowsWanted.set(key, body.rows.length + 500);
    show(body.rows.length + 500);
  };
  /** @type {HTMLElement} */
  const more = h("p", { class: "tools" }, h("button", { "data-key": key, onclick }, t("Show more")), count);
  show(rowsWanted.get(key) ?? firstRows);
  return h(
    "div",
    {},
    h(
      "div",
      { class: "scrolls" },
      h("table", { class: columns.filter(([title]) => title).length > 3 && "stacks" }, h("thead", {}, h("tr", {}, head)), body),
    ),
    !more.hidden && more,
  );
}

/** @param {string} line */
export function command(line) {
  // A line breaks between words, and not after the dashes of a flag.
  const code = h(
    "code",
    {},
    line.split(/( )/).map((word) => (word === " " ? word : h("span", {}, word))),
  );
  const copy = () => {
    // navigator.clipboard is missing on plain http, where many sidecars are.
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? t("Copied") : t("Copy");
  };
  /** @type {HTMLElement} */
  const button = h("button", { type: "button", "data-key": line, onclick: copy }, t("Copy"));
  return h("div", { class: "command" }, code, button);
}

/**
 * Returns a function that draws its data, unless that is what it drew last.
 * @template Data
 * @param {(data: Data) => void} draw
 */
export function drawer(draw) {
  let drawn = "";
  return (/** @type {Data} */ data) => drawn !== (drawn = JSON.stringify(data)) && draw(data);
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
    parts.map(([kind, amount]) => amount > 0 && h("i", { class: kind, style: { width: `${(100 * amount) / whole}%` } })),
  );

/** @param {[kind: string, label: string][]} items */
export const legend = (items) =>
  h(
    "ul",
    { class: "legend" },
    items.map(([kind, label]) => h("li", {}, h("i", { class: `cell ${kind}` }), label)),
  );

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
    choices.map(([own, label]) => h("option", { value: own, selected: own === value }, label)),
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
 * It is a step in the browser's history, so that Back closes it.
 * @param {string} title
 * @param {Content[]} content
 */
export function dialog(title, ...content) {
  const opener = document.activeElement?.getAttribute("data-key");
  const gone = new AbortController();
  const onclose = () => {
    gone.abort();
    box.remove();
    if (history.state?.hasDialog && !document.querySelector("dialog[open]")) {
      history.back();
    }
    // What opened it may have been drawn anew.
    const again = [...document.querySelectorAll("[data-key]")].find((element) => element.getAttribute("data-key") === opener);
    if (again instanceof HTMLElement) {
      again.focus({ preventScroll: true });
    }
  };
  const close = h("button", { onclick: () => box.close() }, t("Close"));
  /** @type {HTMLDialogElement} */
  const box = h("dialog", { "aria-label": title, onclose }, card(title, close, content));
  if (!history.state?.hasDialog) {
    history.pushState({ hasDialog: true }, "");
  }
  addEventListener("popstate", () => history.state?.hasDialog || box.close(), { signal: gone.signal });
  addEventListener("moved", () => gone.abort(), { signal: gone.signal });
  // A stray click must not cost what was typed.
  box.addEventListener("click", (event) => event.target === box && !box.querySelector("input") && box.close());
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
  let drawn = "";
  viewSignal.addEventListener("abort", () => [shown, latest].forEach((load) => load.abort()));
  return async (isRefresh = false) => {
    if (latest !== shown) {
      latest.abort();
    }
    const { signal } = (latest = new AbortController());
    if (isRefresh !== true) {
      element.setAttribute("aria-busy", "true");
    }
    const content = await make(signal).catch(problem);
    if (!signal.aborted) {
      const fresh = h("div", {}, content);
      // Drawing the same again would cost the user a selection, or a click that is under way.
      if (fresh.innerHTML !== drawn || fresh.querySelector("canvas")) {
        drawn = fresh.innerHTML;
        fill(element, [...fresh.childNodes]);
      }
      shown.abort();
      shown = latest;
      element.removeAttribute("aria-busy");
    }
  };
}
