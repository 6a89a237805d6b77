import { watch } from "./api.js";
import { badge, card, el, fill, problemCard, quiet, row, table } from "./dom.js";
import { moment } from "./units.js";

/** @typedef {{time: string, level: string, message: string, details?: Record<string, string>, problem?: import("./api.js").Problem}} Line */

/** @param {Line} line */
function lineRow(line) {
  const details = Object.entries(line.details ?? {}).map(([key, value]) => `${key}=${value}`).join(" ");
  return row(quiet(moment(line.time)), badge(line.level), el("div", {}, line.message, " ", quiet(details), line.problem && problemCard(line.problem)));
}

/** @type {import("./feed.js").Tab} */
export function showLog(body, signal, path) {
  watch(signal, `${path}/events`, (/** @type {Line[]} */ lines) => fill(body, card(table(["Time", "Level", "Message"], lines.map(lineRow).reverse()))), () => {});
}
