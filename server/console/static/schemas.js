import { watch } from "./api.js";
import { badge, card, el, fill, quiet, row, table } from "./dom.js";
import { moment } from "./units.js";

/**
 * @typedef {{name: string, type: string, nullable: boolean, key?: boolean}} Column
 * @typedef {{table: string, time: string, kind: string, statement?: string, columns: Column[]}} Version
 */

/** @param {Column} c */
const declaration = (c) => `${c.type}${c.nullable ? "" : " not null"}${c.key ? ", key" : ""}`;

/** @param {Version} version @param {Version} [earlier] */
function columnRows(version, earlier) {
  const old = new Map(earlier?.columns.map((c) => [c.name, declaration(c)]));
  const rows = version.columns.map((c) => {
    const was = old.get(c.name);
    old.delete(c.name);
    const note = was === undefined ? earlier && el("span", { class: "created" }, "added") : was !== declaration(c) && el("span", { class: "altered" }, `was ${was}`);
    return row(c.name, declaration(c), note);
  });
  return [...rows, ...[...old].map(([name, was]) => row(name, was, el("span", { class: "dropped" }, "gone")))];
}

/** @type {import("./feed.js").Tab} */
export function showSchemas(body, signal, path) {
  watch(signal, `${path}/schemas`, (/** @type {Version[]} */ versions) => {
    /** @type {Map<string, Version>} */
    const latest = new Map();
    const cards = versions.map((version) => {
      const rows = columnRows(version, latest.get(version.table));
      latest.set(version.table, version);
      return el("section", { class: "card change fixed" },
        el("div", { class: "bar" }, badge(version.kind), el("strong", {}, version.table), quiet(moment(version.time))),
        version.statement && el("pre", {}, version.statement), table(["Column", "Type", ""], rows));
    });
    fill(body, ...cards.reverse(), cards.length === 0 && card(quiet("A table shows here with its first change.")));
  }, () => {});
}
