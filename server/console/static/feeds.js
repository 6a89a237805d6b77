import { watch } from "./api.js";
import { sparkline } from "./chart.js";
import { badge, el, fill, quiet, row, table } from "./dom.js";
import { bytes, count, duration, rate } from "./units.js";

/** @typedef {import("./api.js").Feed} Feed */

const samplesKept = 60;

/** Each feed's rates since the page was loaded. @type {Map<string, import("./chart.js").Point[]>} */
const rates = new Map();

/** @param {string} name */
export const feedLink = (name, tab = "") => `#/feeds/${encodeURIComponent(name)}/${tab}`;

/** @param {Feed} feed */
const stateOf = (feed) => feed.stuck ? "stuck" : feed.state;

/** @param {Feed} feed */
export const stateBadge = (feed) => badge(stateOf(feed));

/** @param {Feed} feed */
function feedRow(feed) {
  const points = [...rates.get(feed.name) ?? [], { time: Date.now(), value: feed.changes_per_second }].slice(-samplesKept);
  rates.set(feed.name, points);
  const copying = feed.copying && `copying, ${count(feed.copying.left)} left`;
  const note = feed.problem?.cause ?? feed.file_fault ?? copying;
  return row(
    el("div", {}, el("a", { href: feedLink(feed.name) }, el("strong", {}, feed.name)), note && el("p", { class: "quiet" }, note)),
    stateBadge(feed), duration(feed.lag_seconds), bytes(feed.lag_bytes), rate(feed.changes_per_second), sparkline(points), quiet(feed.worker));
}

/** @param {HTMLElement} page @param {AbortSignal} signal */
export function showFeeds(page, signal) {
  const list = el("section", { class: "card feeds" }), filter = el("input", { type: "search", class: "end", placeholder: "Filter by name or state", "aria-label": "Filter" });
  /** @type {{feed: Feed, drawn: HTMLElement}[]} */
  let rows = [];
  filter.oninput = () => rows.forEach(({ feed, drawn }) => drawn.hidden = !`${feed.name} ${stateOf(feed)}`.toLowerCase().includes(filter.value.toLowerCase()));
  fill(page, el("div", { class: "bar" }, el("h1", {}, "Feeds"), filter), list);
  watch(signal, "feeds", (/** @type {Feed[]} */ feeds) => {
    rows = feeds.map((feed) => ({ feed, drawn: feedRow(feed) }));
    filter.dispatchEvent(new Event("input"));
    fill(list, rows.length > 0
      ? table(["Name", "State", "Lag", "Behind by", "Changes", "", "Node"], rows.map((r) => r.drawn))
      : el("p", {}, "There are no feeds yet. ", el("a", { href: "#/new" }, "Create one"), ", or post a connector to /connectors."));
  });
}
