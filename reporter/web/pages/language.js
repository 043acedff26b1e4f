// Texts are written in English where they are used, and looked up by that in the server's catalogue. The server
// words its own sentences.

// As the server names it. Until it has told which it has, this is empty, which asks for its default.
export let language = "";
// As browsers name it.
export let locale = "en";
/** @type {Labels["languages"]} */
let languages = [];
/** @type {Map<string, string>} */
let labels = new Map();

/**
 * @param {string} text with {0}, {1} for the values
 * @param {(string | number)[]} values
 */
export const t = (text, ...values) => (labels.get(text) ?? text).replace(/\{(\d)\}/g, (_, place) => String(values[place]));

/** @param {string} code */
const tagOf = (code) => code.toLowerCase().replaceAll("_", "-");

/** @param {string} code which a site may have named as it likes */
function localeOf(code) {
  try {
    // Without a region, a browser may draw the characters of Simplified Chinese in their traditional shapes.
    return new Intl.Locale(code === "zh" ? "zh-CN" : tagOf(code)).toString();
  } catch {
    return "en";
  }
}

/** @param {Labels} reply */
export function useLabels(reply) {
  [language, locale, languages] = [reply.language, localeOf(reply.language), reply.languages];
  labels = new Map(Object.entries(reply.labels));
}

// The first that the server has, of the stored choice and the browser's. One with a region also stands for the plain one.
export function wantedLanguage() {
  const tags = [localStorage.getItem("language") ?? "", ...navigator.languages].map(tagOf).flatMap((tag) => [tag, tag.split("-")[0]]);
  return tags.flatMap((tag) => languages.filter(({ code }) => tagOf(code) === tag))[0]?.code ?? language;
}

export const nextLanguage = () => languages[(languages.findIndex(({ code }) => code === language) + 1) % languages.length];
