// Texts are written in English where they are used, and looked up by that for another language. The server's
// sentences come with a code, by which messages.tsv has their words.

import { texts } from "./chinese.js";

const preferred = navigator.languages.find((tag) => /^(en|zh)/i.test(tag)) ?? "en";
export let language = localStorage.getItem("language") ?? (/^zh/i.test(preferred) ? "zh-CN" : "en");

const mostRemembered = 50000;
/** @type {Map<string, {english: string, chinese: string, reworded?: string}>} */
const wordings = new Map();
/** @type {Map<string, Message>} */
const messages = new Map();

export function switchLanguage() {
  language = language === "en" ? "zh-CN" : "en";
  localStorage.setItem("language", language);
}

/**
 * @param {string} text with {0}, {1} for the values
 * @param {(string | number)[]} values
 */
export function t(text, ...values) {
  const translated = language === "en" ? text : texts[text] ?? text;
  return translated.replace(/\{(\d)\}/g, (_, place) => String(values[place]));
}

export async function loadWordings() {
  const lines = (await (await fetch("static/messages.tsv")).text()).split("\n");
  for (const [code, pattern, chinese, reworded] of lines.map((line) => line.split("\t")).filter((fields) => fields.length > 2)) {
    let place = 0;
    wordings.set(code, { english: pattern.replace(/\{.?\}/g, () => `{${place++}}`), chinese, reworded });
  }
}

/** @param {Record<string, Message>} byText */
export function learnMessages(byText) {
  if (messages.size > mostRemembered) {
    messages.clear();
  }
  Object.entries(byText).forEach(([text, message]) => messages.set(text, message));
}

/**
 * The label of the field that stands for a flag.
 * @param {string} flag
 */
function fieldFor(flag) {
  /** @type {Record<string, string>} */
  const labels = { gpus: t("GPUs"), cpus: t("CPUs"), mem: t("Memory"), nodes: t("Nodes"), account: t("Account"), "min-vram": t("GPU memory"), qos: "QOS" };
  return labels[flag] ?? flag;
}

/**
 * @param {Message | string} message
 * @returns {Message[]}
 */
const partsOf = (message) => (typeof message === "string" ? [] : [message, ...message.arguments.flatMap(partsOf)]);

/**
 * @param {Message | string} message
 * @returns {string}
 */
function worded(message) {
  /** @type {Record<string, string>} */
  const marks = language === "en" ? {} : { "; ": "；", ". ": "。", ".": "。", ": ": "：", ", ": "，" };
  if (typeof message === "string") {
    return Object.hasOwn(marks, message) ? marks[message] : message;
  }
  const values = message.arguments.map(worded);
  const wording = wordings.get(message.code);
  if (!wording) {
    return values.join("");
  }
  const english = () => wording.reworded ?? wording.english.replace(/(ask)?\(s\)/, (_, verb = "") => verb + (/^1\b(?!,)/.test(values[0]) === Boolean(verb) ? "s" : ""));
  return (language === "en" ? english() : wording.chinese).replace(/\{(f?)(\d)\}/g, (_, isFlag, place) => (isFlag ? fieldFor(values[place]) : values[place]));
}

/**
 * A reason, warning or error from the server. What Slurm, ssh or an admin wrote stays as it is.
 * @param {string} text
 */
export function fromServer(text) {
  const message = messages.get(text);
  const needsWords = message && (language !== "en" || partsOf(message).some(({ code }) => wordings.get(code)?.reworded));
  return needsWords ? worded(message) : text;
}

/**
 * @param {string} text from the server
 * @param {string} code
 */
export const says = (text, code) => partsOf(messages.get(text) ?? "").some((part) => part.code === code);
