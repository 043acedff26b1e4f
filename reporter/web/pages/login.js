import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { keepTyping } from "./forms.js";
import { t } from "./language.js";
import { card, field, nothing, problem } from "./widgets.js";

/** @param {Session} session */
export const takesPasswords = (session) => session.login === "pam" || session.login === "ssh";

/**
 * @param {Session} session
 * @param {() => void} onLogin
 */
export function loginForm(session, onLogin) {
  if (!takesPasswords(session)) {
    /** @type {Record<string, string>} */
    const advice = {
      proxy: t("Open this page through your site's login."),
      munge: t("This sidecar serves the command line only."),
      link: t("Open the link that gpu-report ui printed. It works once; for a new one, start the program again."),
    };
    return nothing(advice[session.login]);
  }
  // A password that the sidecar refuses has already been sent, so it is not asked for.
  if (session.exposed || !window.isSecureContext) {
    return nothing(t("This connection would show your password to the network. Open the page with HTTPS, or through an ssh tunnel."));
  }
  const user = h("input", { name: "user", autocomplete: "username", autocapitalize: "none", required: true, autofocus: true });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const button = h("button", { class: "main" }, t("Log in"));
  const message = h("div");
  const form = h("form", { class: "stack", method: "post" }, field(t("User name"), user), field(t("Password"), password), message, button);
  keepTyping(form, "login");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      await post("login", { user: user.value, password: password.value });
      onLogin();
    } catch (error) {
      fill(message, problem(error));
      password.select();
    }
    button.disabled = false;
  });
  return h("div", { class: "login" }, card(t("Log in with your cluster account"), null, form));
}
