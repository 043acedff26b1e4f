// A list that can be searched, after ARIA's combobox pattern.

import { fill, h } from "./dom.js";
import { t } from "./language.js";

const mostShown = 200;

/** @typedef {{value: string, label: string, hint?: string}} Choice */

/**
 * @param {string} name
 * @param {Choice[]} choices
 * @param {Choice} first the one chosen to begin with
 * @param {(value: string) => void} onChange
 */
export function picker(name, choices, first, onChange) {
  let current = first;
  let shown = choices;
  let active = 0;
  const list = h("ul", { role: "listbox", id: `${name}-list`, hidden: true, tabindex: -1 });
  /** @type {HTMLInputElement} */
  const input = h("input", {
    name,
    value: current.label,
    role: "combobox",
    autocomplete: "off",
    spellcheck: "false",
    placeholder: t("Search"),
    "data-key": name,
    "aria-controls": list.id,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    onfocus: () => input.select(),
    onclick: () => open(""),
    oninput: () => open(input.value),
    onblur: close,
    onkeydown: takeKey,
  });

  /** @param {string} search */
  function open(search) {
    const place = (/** @type {Choice} */ choice) => choice.label.toLowerCase().indexOf(search.trim().toLowerCase());
    const found = choices.filter((choice) => place(choice) >= 0);
    shown = found.sort((a, b) => place(a) - place(b)).slice(0, mostShown);
    list.hidden = false;
    input.setAttribute("aria-expanded", "true");
    mark(search ? 0 : Math.max(shown.findIndex((choice) => choice.value === current.value), 0));
  }

  /** @param {number} place */
  function mark(place) {
    active = place;
    const items = shown.map((choice, i) => {
      const attributes = { role: "option", id: `${name}-${i}`, "aria-selected": String(i === active) };
      const onclick = (/** @type {Event} */ event) => {
        // The label around the picker would pass the click on to the input, and open the list again.
        event.preventDefault();
        choose(choice);
      };
      return h("li", { ...attributes, onclick }, choice.label, choice.hint && h("small", {}, choice.hint));
    });
    fill(list, items.length ? items : h("li", { class: "faint" }, t("No match")));
    input.setAttribute("aria-activedescendant", `${name}-${active}`);
    items[active]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    list.hidden = true;
    input.value = current.label;
    input.setAttribute("aria-expanded", "false");
    input.removeAttribute("aria-activedescendant");
  }

  /** @param {Choice} choice */
  function choose(choice) {
    current = choice;
    close();
    onChange(choice.value);
  }

  /** @param {KeyboardEvent} event */
  function takeKey(event) {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      list.hidden ? open("") : mark((active + shown.length + (event.key === "ArrowUp" ? -1 : 1)) % shown.length);
    } else if (event.key === "Enter" && !list.hidden && shown[active]) {
      event.preventDefault();
      choose(shown[active]);
    } else if (event.key === "Escape") {
      close();
    }
  }

  list.addEventListener("mousedown", (event) => event.preventDefault());
  return h("div", { class: "picker" }, input, list);
}
