import { watch } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, el, fill, quiet, row, table } from "./dom.js";
import { bytes, count, duration, rate } from "./units.js";

/**
 * @typedef {import("./api.js").Sample & {time: string}} TimedSample
 * @typedef {{table: string, rows: number, estimate?: number, done: boolean}} Copy
 */

const copiesShown = 100;

/** @param {string} title @param {string} value */
const figure = (title, value) => card(quiet(title), el("div", { class: "figure" }, value));

/** @param {TimedSample[]} samples @param {"lag_seconds" | "changes_per_second"} measure */
const pointsOf = (samples, measure) => samples.flatMap((s) => s[measure] === null ? [] : { time: Date.parse(s.time), value: s[measure] });

/** @param {Copy} copy */
function copyRow(copy) {
  const total = copy.done ? copy.rows : copy.estimate;
  const bar = el("progress", { "aria-label": copy.table, ...(copy.done || total) && { value: String(copy.done ? 1 : copy.rows / (total || 1)) } });
  return row(el("code", {}, copy.table), bar, count(copy.rows) + (total && !copy.done ? ` of about ${count(total)}` : ""), badge(copy.done ? "done" : "copying"));
}

/** @type {import("./feed.js").Tab} */
export function showOverview(body, signal, path) {
  const figures = el("div", { class: "grid" }), charts = el("div", { class: "grid wide" }), copies = el("div", { class: "fixed" });
  fill(body, figures, charts, copies);
  watch(signal, `${path}/history`, (/** @type {TimedSample[]} */ samples) => fill(charts,
    card(el("h2", {}, "Changes"), chart("Changes a second", pointsOf(samples, "changes_per_second"), 10, rate)),
    card(el("h2", {}, "Lag"), chart("Lag", pointsOf(samples, "lag_seconds"), 1, duration))), () => {});
  watch(signal, `${path}/copies`, (/** @type {Copy[]} */ all) => {
    const shown = all.toSorted((a, b) => Number(a.done) - Number(b.done)).slice(0, copiesShown);
    fill(copies, all.length > 0 && card(el("h2", {}, "Copies"), table(["Table", "Progress", "Rows", ""], shown.map(copyRow)),
      all.length > shown.length && quiet(`and ${count(all.length - shown.length)} more`)));
  }, () => {});
  return (feed) => fill(figures,
    figure("Changes", rate(feed.changes_per_second)), figure("Lag", duration(feed.lag_seconds)), figure("Behind by", bytes(feed.lag_bytes)),
    feed.retained_bytes !== null && figure("Log retained", bytes(feed.retained_bytes)), figure("Delivered", count(feed.totals.changes)),
    feed.copying && figure("Tables left to copy", count(feed.copying.left)), feed.dead_letters > 0 && figure("Dead letters", count(feed.dead_letters)));
}
