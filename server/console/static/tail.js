import { apiURL } from "./api.js";
import { badge, el, fill, quiet, row, table } from "./dom.js";
import { clock, count } from "./units.js";

/**
 * @typedef {{name: string, key?: boolean, before?: string | null, after?: string | null}} Column
 * @typedef {{time: string, transaction: string, table: string, op: string, statement?: string, skipped: number, columns: Column[]}} Change
 */

const changesKept = 100, retryPause = 3000;

/** @param {string | null | undefined} value @param {boolean} expected whether the change has this image */
function cell(value, expected) {
  if (value === undefined) return expected && el("span", { class: "absent" }, "not logged");
  return value ? el("span", { class: "value" }, value) : el("span", { class: "absent" }, value === null ? "NULL" : "empty");
}

/** @param {Change} change */
function changeCard(change) {
  const rows = change.columns.map((c) => {
    const name = c.key ? el("strong", { title: "Part of the key" }, c.name) : c.name;
    const drawn = row(name, cell(c.before, change.op === "update" || change.op === "delete"), cell(c.after, change.op !== "delete"));
    drawn.classList.toggle("changed", c.before !== undefined && c.after !== undefined && c.before !== c.after);
    return drawn;
  });
  return el("section", { class: "card change fixed" },
    el("div", { class: "bar" }, badge(change.op), el("strong", {}, change.table), quiet(`${clock(change.time)} · ${change.transaction}`),
      change.skipped > 0 && el("span", { class: "quiet end" }, `${count(change.skipped)} before it are not shown`)),
    change.statement && el("pre", {}, change.statement),
    rows.length > 0 && table(["Column", "Before", "After"], rows));
}

/** @type {import("./feed.js").Tab} */
export function showTail(body, signal, path) {
  const only = el("input", { placeholder: "schema.table", "aria-label": "Only this table" }), hold = el("button", { type: "button" }, "Freeze");
  const status = el("span", { class: "quiet", role: "status" }), changes = el("div");
  /** @type {EventSource | undefined} */
  let source;
  let frozen = false, retry = 0;
  function connect() {
    source?.close();
    clearTimeout(retry);
    status.textContent = frozen ? "Frozen." : "Connecting…";
    if (frozen || signal.aborted || document.hidden) return;
    source = new EventSource(apiURL(`${path}/tail?table=${encodeURIComponent(only.value.trim())}`));
    source.onopen = () => status.textContent = "Watching: a sample of the changes, after filters and masks, the newest first.";
    // The browser gives up after a refusal, as when the feed is moving between nodes.
    source.onerror = () => {
      status.textContent = "Not connected. Trying again…";
      retry = setTimeout(connect, retryPause);
    };
    source.onmessage = (/** @type {MessageEvent<string>} */ event) => {
      changes.prepend(changeCard(JSON.parse(event.data)));
      changes.children[changesKept]?.remove();
    };
  }
  only.onchange = () => {
    fill(changes);
    connect();
  };
  hold.onclick = () => {
    frozen = !frozen;
    hold.textContent = frozen ? "Go on" : "Freeze";
    connect();
  };
  signal.addEventListener("abort", connect);
  document.addEventListener("visibilitychange", connect, { signal });
  fill(body, el("div", { class: "bar" }, only, hold, status), changes);
  connect();
}
