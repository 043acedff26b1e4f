import { language, t } from "./language.js";

// A server that hangs must not leave an old answer standing for long.
const patience = 60e3;

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} [code]
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/**
 * Relative, so that a proxy can serve the dashboard below a path. Empty parameters are left out.
 * @param {string} path
 * @param {Query} query
 */
export function link(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return path + (given.length ? "?" + new URLSearchParams(given.map(([name, value]) => [name, String(value)])) : "");
}

/**
 * The address of a route, whose reply is worded for this page's reader.
 * @param {string} route
 * @param {Query} query
 */
export const apiLink = (route, query = {}) => link(`api/v1/${route}`, { lang: language, reader: "page", ...query });

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function answerAt(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(0, t("The server does not answer."));
  });
  if (response.ok) {
    return response;
  }
  const reply = await response.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (response.status === 401 && !url.startsWith("api/v1/login")) {
    dispatchEvent(new Event("logged-out"));
  }
  throw new ApiError(response.status, reply?.error ?? t("The server does not answer."), reply?.code);
}

/**
 * @param {string} route
 * @param {Query | undefined} query
 * @param {RequestInit} options
 * @returns {Promise<any>} the reply, and in `age` how many seconds old its live data is
 */
async function request(route, query, options) {
  const response = await answerAt(apiLink(route, query), options);
  const reply = await response.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (!reply) {
    throw new ApiError(response.status, t("The server does not answer."));
  }
  return { age: Number(response.headers.get("X-Data-Age")), ...reply };
}

/**
 * Saves it under the name that the server gives. A browser's own download would not show why it fails.
 * @param {string} url
 */
export async function download(url) {
  const response = await answerAt(url);
  const anchor = document.createElement("a");
  anchor.download = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
  anchor.href = URL.createObjectURL(await response.blob());
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), patience);
}

/**
 * @param {string} route
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export function get(route, query, signal) {
  const either = new AbortController();
  const giveUp = () => either.abort(signal?.reason);
  const timer = setTimeout(() => either.abort(new ApiError(0, t("The server does not answer."))), patience);
  signal?.aborted ? giveUp() : signal?.addEventListener("abort", giveUp);
  return request(route, query, { signal: either.signal }).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", giveUp);
  });
}

/**
 * @param {string} route
 * @param {object} body
 */
export const post = (route, body = {}) =>
  request(route, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/**
 * Does the work now and then again after each pause, while the tab is visible and the view is not left.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {() => Promise<unknown> | void} work
 */
export async function repeat(signal, seconds, work) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) {
      await work();
    }
    await new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        document.removeEventListener("visibilitychange", wake);
        resolve(null);
      };
      const timer = setTimeout(wake, seconds * 1000);
      document.addEventListener("visibilitychange", wake);
    });
  }
}
