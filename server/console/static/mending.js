import { call, watch } from "./api.js";
import { action, badge, card, confirmed, el, field, fill, problemCard, quiet, row, table } from "./dom.js";
import { count, moment } from "./units.js";

/**
 * @typedef {{kind: string, key: Record<string, unknown> | unknown[] | string | null, count: number, columns?: string[]}} Difference
 * @typedef {{table: string, state: string, reason?: string, rows: number, missing: number, extra: number, different: number, differences: Difference[] | null}} Verdict
 * @typedef {{state: string, started: string, error?: string, result: {tables: Verdict[] | null, after_repair?: Verdict[], gap?: string} | null}} Job
 */

/** @param {unknown} value */
const spellValue = (value) => typeof value === "string" ? value : JSON.stringify(value);

/** A changefeed's key is a list, and one that an option hides is a word. @param {Difference["key"]} key */
function spellKey(key) {
  if (key === null || typeof key !== "object" || Array.isArray(key)) return spellValue(key);
  return Object.entries(key).map(([name, value]) => `${name}=${spellValue(value)}`).join(", ");
}

/** @param {Verdict} v */
function verdictRow(v) {
  const named = v.differences?.map((d) => `${d.kind} ${spellKey(d.key)}${d.count > 1 ? ` × ${d.count}` : ""} ${d.columns?.join(", ") ?? ""}`).join("\n");
  return row(el("div", {}, el("code", {}, v.table), v.reason && el("p", { class: "quiet" }, v.reason), named && el("pre", {}, named)),
    badge(v.state), count(v.rows), count(v.missing), count(v.extra), count(v.different));
}

/** @param {Verdict[]} verdicts */
const verdictTable = (verdicts) => table(["Table", "State", "Rows", "Missing", "Extra", "Different"], verdicts.map(verdictRow));

/** @param {AbortSignal} signal @param {string} path */
function verification(signal, path) {
  const outcome = el("div"), report = el("div", { id: "verification" });
  /** @param {string} method @param {object} [body] */
  const ask = (method, body) => call(method, path, body).then(refresh);
  const repair = async () => await confirmed("Repair", el("p", {}, "Write the missing and different rows to the sink, and delete its extra ones?")) && ask("POST", { repair: true });
  const refresh = watch(signal, path, (/** @type {Job} */ job) => fill(report,
    el("div", { class: "bar" }, badge(job.state), quiet(`started ${moment(job.started)}`), job.state === "running" && action("Cancel", outcome, () => ask("DELETE"))),
    job.error && problemCard({ level: "error", cause: job.error }),
    job.result?.gap && problemCard({ level: "warning", cause: job.result.gap }),
    job.result?.tables && verdictTable(job.result.tables),
    job.result?.after_repair && el("div", {}, el("h2", {}, "After the repair"), verdictTable(job.result.after_repair))), () => fill(report));
  return card(el("h2", {}, "Verify"),
    el("div", { class: "bar" }, quiet("Compares a database or Kafka with the source, while writes go on."), el("span", { class: "end" }),
      action("Verify", outcome, () => ask("POST", {}), "primary"), action("Verify and repair", outcome, repair)),
    outcome, report);
}

/** @param {string} path */
function recopying(path) {
  const name = el("input", { name: "table", placeholder: "schema.table" }), where = el("input", { name: "where", placeholder: "id > 1000" }), outcome = el("div");
  async function recopy() {
    const condition = where.value.trim() || undefined;
    if (!condition && !await confirmed("Recopy", el("p", {}, `Copy all of ${name.value} again? The sink's table may be emptied first.`))) return;
    /** @type {{tables: string[]}} */
    const receipt = await call("POST", path, { table: name.value.trim(), where: condition });
    fill(outcome, el("p", { role: "status" }, `Asked the feed to copy ${receipt.tables.join(", ")}. The overview follows it.`));
  }
  return card(el("h2", {}, "Recopy"), el("div", { class: "grid wide" }, field("Table", "", name), field("Only the rows where", "optional", where)),
    el("div", { class: "bar" }, action("Recopy", outcome, recopy)), outcome);
}

/** @type {import("./feed.js").Tab} */
export function showMending(body, signal, path) {
  fill(body, verification(signal, `${path}/verify`), recopying(`${path}/recopy`));
}
