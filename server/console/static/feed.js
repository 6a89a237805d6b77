import { call, feedPath, watch } from "./api.js";
import { action, card, checkReport, confirmed, el, fill, problemCard, quiet, row, table, update } from "./dom.js";
import { feedLink, stateBadge } from "./feeds.js";
import { showLog } from "./log.js";
import { showMending } from "./mending.js";
import { showOverview } from "./overview.js";
import { showSchemas } from "./schemas.js";
import { showTail } from "./tail.js";
import { clock } from "./units.js";

/**
 * @typedef {import("./api.js").Feed} Feed
 * @typedef {(body: HTMLElement, signal: AbortSignal, path: string) => ((feed: Feed) => void) | void} Tab
 *   It may return a function that hears each new status.
 */

/** @type {Tab} */
function showConfiguration(body) {
  return (feed) => {
    const settings = table(["Key", "Value"], Object.entries(feed.config).map(([key, value]) => row(el("code", {}, key), el("code", {}, value))));
    update(body, card(feed.file && el("p", {}, quiet("From the file "), feed.file), settings));
  };
}

/** @type {[id: string, title: string, show: Tab][]} */
const tabs = [
  ["", "Overview", showOverview], ["tail", "Live tail", showTail], ["schemas", "Schemas", showSchemas],
  ["mend", "Verify and recopy", showMending], ["log", "Log", showLog], ["configuration", "Configuration", showConfiguration],
];

/** @param {string} name @param {string} path */
async function remove(name, path) {
  const drop = el("input", { type: "checkbox" });
  const also = el("label", {}, drop, " Also remove its position and its slot. A slot that stays keeps WAL on the server.");
  if (await confirmed("Delete", el("p", {}, `Delete the feed ${name}? What it has delivered stays.`), also)) {
    await call("DELETE", `${path}?drop=${drop.checked}`);
    location.hash = "#/";
  }
}

/** @param {HTMLElement} page @param {AbortSignal} signal @param {string} name @param {string} tab */
export function showFeed(page, signal, name, tab) {
  const path = feedPath(name), [current, , showTab] = tabs.find(([id]) => id === tab) ?? tabs[0];
  const state = el("span", { id: "state" }), position = quiet(""), problems = el("div"), outcome = el("div"), body = el("div");
  /** @param {string} title */
  const verb = (title) => action(title, outcome, () => call("POST", `${path}/${title.toLowerCase()}`).then(refresh));
  const pause = verb("Pause"), resume = verb("Resume"), deletion = action("Delete", outcome, () => remove(name, path), "danger");
  const check = action("Check", outcome, async () => fill(outcome, ...checkReport(await call("POST", `${path}/check`))));
  pause.hidden = resume.hidden = true;
  fill(page,
    el("div", { class: "bar" }, el("h1", {}, name), state, position, el("span", { class: "end" }), pause, resume, verb("Restart"), check, deletion),
    problems, outcome,
    el("nav", {}, ...tabs.map(([id, title]) => el("a", { href: feedLink(name, id), ...id === current && { "aria-current": "page" } }, title))), body);

  const hear = showTab(body, signal, path);
  const refresh = watch(signal, path, (/** @type {Feed} */ feed) => {
    fill(state, stateBadge(feed));
    position.textContent = feed.position ? `at ${feed.position}` : "";
    [pause.hidden, resume.hidden, deletion.hidden] = [feed.wanted !== "running", feed.wanted === "running", Boolean(feed.file)];
    update(problems, el("div", {},
      feed.problem && problemCard(feed.problem, feed.retry_at && el("p", {}, quiet(`It is tried again at ${clock(feed.retry_at)}.`))),
      feed.file_fault && problemCard({ level: "warning", part: feed.file, cause: feed.file_fault })));
    hear?.(feed);
  }, (refusal) => fill(problems, problemCard({ level: "error", cause: refusal.message })));
}
