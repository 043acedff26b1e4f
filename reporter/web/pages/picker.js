// A list that can be searched, after ARIA's combobox pattern.

import { fill, h } from "./dom.js";
import { t } from "./language.js";

const listedAtOnce = 200;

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
  let isSearching = false;
  let listed = listedAtOnce;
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
    onclick: () => list.hidden && open(""),
    // A search replaces the name that is shown, wherever the caret is.
    onbeforeinput: () => {
      input.value = isSearching ? input.value : "";
      isSearching = true;
    },
    oninput: () => open(input.value),
    onblur: close,
    onkeydown: takeKey,
  });

  /** @param {string} search */
  function open(search) {
    const place = (/** @type {Choice} */ choice) => choice.label.toLowerCase().indexOf(search.trim().toLowerCase());
    const found = choices.filter((choice) => place(choice) >= 0);
    shown = found.sort((a, b) => place(a) - place(b));
    listed = listedAtOnce;
    list.scrollTop = 0;
    list.hidden = false;
    input.setAttribute("aria-expanded", "true");
    mark(
      search
        ? 0
        : Math.max(
            shown.findIndex((choice) => choice.value === current.value),
            0,
          ),
    );
  }

  /** @param {number} place */
  function mark(place) {
    active = place;
    listed = Math.max(listed, active + 1);
    draw()[active]?.scrollIntoView({ block: "nearest" });
  }

  function draw() {
    const items = shown.slice(0, listed).map((choice, i) => {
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
    return items;
  }

  function close() {
    list.hidden = true;
    input.value = current.label;
    isSearching = false;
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

  list.addEventListener("scroll", () => {
    if (listed < shown.length && list.scrollTop + 2 * list.clientHeight > list.scrollHeight) {
      listed *= 2;
      draw();
    }
  });
  list.addEventListener("mousedown", (event) => event.preventDefault());
  return h("div", { class: "picker" }, input, list);
}
