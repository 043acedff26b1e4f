import { get, post, repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { percent } from "./format.js";
import { actionButton, checkField, follower, form, noServers, textField } from "./forms.js";
import { t } from "./language.js";
import { bar, card, cautions, field, select, table } from "./widgets.js";

/** @param {Copy} copy */
function progressOf({ step, done, path, error, warnings }) {
  if (path || error) {
    return path
      ? [h("span", { class: "pill good" }, t("done")), " ", h("code", {}, path), cautions(warnings)]
      : [h("span", { class: "pill bad" }, t("failed")), " ", error];
  }
  const steps = {
    check: t("Checking both servers"),
    install: t("Installing conda-pack"),
    pack: t("Packing"),
    send: t("Sending"),
    unpack: t("Unpacking"),
    relocate: t("Running conda-unpack"),
  };
  return h("div", { class: "meter" }, `${steps[step]}…`, done !== null && [bar([["used", done]], 1), percent(100 * done)]);
}

/** @param {Page} page */
export async function showEnvironments({ root, signal }) {
  /** @type {[string, string][]} */
  const aliases = (await get("hosts/servers", {}, signal)).servers.map((/** @type {Server} */ { alias }) => [alias, alias]);
  const title = h("h1", {}, t("Environments"));
  if (aliases.length === 0) {
    fill(root, title, noServers());
    return;
  }
  const [list, message] = [h("div", { id: "copies" }), h("div")];
  /** @type {() => Promise<Copy[]>} */
  const load = async () => (await get("hosts/copies", {}, signal)).copies.reverse();
  /** @param {Copy} copy */
  const cancel = ({ id, path, error, error_code: code }) =>
    error
      ? code === "editable_packages" &&
        actionButton(t("Go on without them"), `retry ${id}`, message, () =>
          post("hosts/copies/without-editable", { id: String(id) }).then(refresh),
        )
      : !path && actionButton(t("Cancel"), `cancel ${id}`, message, () => post("hosts/copies/cancel", { id: String(id) }));
  /** @type {() => Promise<void>} */
  const refresh = follower(list, load, (copies) => {
    const rows = table(
      [
        [t("Environment"), (copy) => copy.title],
        [t("State"), progressOf, "text"],
        ["", cancel],
      ],
      copies,
    );
    return copies.length > 0 && card(t("Copies"), null, rows, message);
  });
  const request = form(
    "copy",
    t("Copy"),
    (values) => post("hosts/copies/start", values).then(refresh),
    field(t("From server"), select("source", aliases, aliases[0][0])),
    textField(t("Environment"), "env", { required: true, placeholder: t("name or path") }),
    field(t("To server"), select("target", aliases, (aliases[1] ?? aliases[0])[0])),
    textField(t("Name of the copy"), "name", { placeholder: t("unchanged") }),
    checkField(t("Replace one of that name"), "force"),
    checkField(t("Do not use the shared directory"), "stream"),
  );
  fill(root, title, h("div", { class: "stack" }, card(t("Copy a conda environment"), null, request), list));
  repeat(signal, 0.5, refresh).catch(reportError);
}
