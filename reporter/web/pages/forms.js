// Forms that change something. A field's name is the key that the server reads.
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { dialog, field, nothing, problem } from "./widgets.js";

/** @type {Map<string, Record<string, string | boolean>>} */
const drafts = new Map();

/**
 * What is typed into a form and not yet sent comes back when a form with the same key is drawn.
 * @param {HTMLFormElement} element
 * @param {string} key
 */
export function keepTyping(element, key) {
  for (const [name, value] of Object.entries(drafts.get(key) ?? {})) {
    const control = /** @type {HTMLInputElement | null} */ (element.elements.namedItem(name));
    if (control) {
      typeof value === "boolean" ? (control.checked = value) : (control.value = value);
      control.dispatchEvent(new Event("change"));
    }
  }
  element.addEventListener("input", (/** @type {any} */ { target }) => {
    if (target.type !== "password") {
      drafts.set(key, { ...drafts.get(key), [target.name]: target.type === "checkbox" ? target.checked : target.value });
    }
  });
  return {
    valueOf: (/** @type {string} */ name) => drafts.get(key)?.[name]?.toString(),
    /** Forgets the draft, and keeps any later one under this key. */
    moveTo(/** @type {string} */ next) {
      drafts.delete(key);
      key = next;
    },
  };
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string | number | boolean | null | undefined>} attributes
 */
export const textField = (label, name, attributes = {}) =>
  field(label, h("input", { name, autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes }));

/**
 * @param {string} label
 * @param {string} name
 */
export const checkField = (label, name) => h("label", { class: "check" }, h("input", { type: "checkbox", name }), label);

// The first of a double click may have been answered by then.
const isSecondClick = (/** @type {MouseEvent} */ event) => event.detail > 1;

/**
 * @param {string} key which tells it from other forms; with none, what is typed and not sent is dropped
 * @param {string} submitLabel
 * @param {(values: Record<string, string>) => Promise<unknown>} send may give a text that confirms it
 * @param {Content[]} fields
 */
export function form(key, submitLabel, send, ...fields) {
  const message = h("div");
  const button = h("button", { class: "main", onclick: (event) => isSecondClick(event) && event.preventDefault() }, submitLabel);
  const element = h("form", { class: "stack", method: "post" }, h("div", { class: "fields" }, fields), h("div", {}, button, message));
  const typed = key ? keepTyping(element, key) : null;
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]));
    attempt(button, message, () => send(values).then((confirmation) => (typed?.moveTo(key), confirmation)));
  });
  return element;
}

/**
 * @param {HTMLButtonElement} button
 * @param {HTMLElement} message where a failure is shown
 * @param {() => Promise<unknown>} work
 */
async function attempt(button, message, work) {
  button.disabled = true;
  const confirm = (/** @type {unknown} */ text) => typeof text === "string" && h("p", { class: "notice good", role: "status" }, text);
  fill(message, await work().then(confirm, problem));
  button.disabled = false;
}

/**
 * @param {string} label
 * @param {string} key
 * @param {HTMLElement} message
 * @param {() => Promise<unknown>} work
 */
export const actionButton = (label, key, message, work) =>
  h("button", { "data-key": key, onclick: (event) => isSecondClick(event) || attempt(event.currentTarget, message, work) }, label);

/**
 * Returns a function that draws the element anew, but only if its data has changed.
 * @template Data
 * @param {HTMLElement} element
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Content} draw
 */
export function follower(element, load, draw) {
  let drawn = "";
  return async () => {
    try {
      const data = await load();
      if (drawn !== (drawn = JSON.stringify(data))) {
        fill(element, draw(data));
      }
    } catch (error) {
      drawn = "";
      fill(element, problem(error));
    }
  };
}

export const noServers = () => [nothing(t("No servers yet.")), h("p", {}, h("a", { href: "servers" }, t("Add a server")))];

/**
 * @param {string} title
 * @param {Content} question
 * @param {string} label
 * @param {() => Promise<unknown>} work
 */
export function ask(title, question, label, work) {
  const box = dialog(
    title,
    question,
    form("", label, () => work().then(() => box.close())),
  );
}
