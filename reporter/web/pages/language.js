// Texts are written in English where they are used, and looked up by that for another language.

import { messages, texts } from "./chinese.js";

const preferred = navigator.languages.find((tag) => /^(en|zh)/i.test(tag)) ?? "en";
export let language = localStorage.getItem("language") ?? (/^zh/i.test(preferred) ? "zh-CN" : "en");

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

/**
 * A reason, warning or error from the server. What Slurm, ssh or an admin wrote stays as it is.
 * @param {string} message
 */
export function fromServer(message) {
  return language === "en" ? message : messages.reduce((text, [from, to]) => text.replace(from, to), message);
}
