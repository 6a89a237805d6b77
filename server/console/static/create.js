import { call } from "./api.js";
import { action, card, checkReport, el, field, fill } from "./dom.js";
import { feedLink } from "./feeds.js";

const formats = ["json", "debezium", "ticdc", "canal", "cockroach", "cloudevents"];

/** @param {string} name @param {string} placeholder */
const input = (name, placeholder) => el("input", { name, placeholder, autocomplete: "off", spellcheck: "false" });

/**
 * Reads KEY=VALUE lines as the API takes them: a key alone is true, and one that is repeated is numbered.
 * @param {string} lines
 */
function options(lines) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return lines.split("\n").filter((line) => line.trim()).map((line) => {
    const [written, ...value] = line.split("="), key = written.trim(), turn = (seen.get(key) ?? 0) + 1;
    seen.set(key, turn);
    return [turn > 1 ? `${key}[${turn}]` : key, value.length > 0 ? value.join("=").trim() : "true"];
  });
}

/** @param {HTMLElement} page @param {string} defaultTo */
export function showCreate(page, defaultTo) {
  const name = input("name", "shop"), text = el("textarea", { name: "text", rows: "14", spellcheck: "false" }), outcome = el("div");
  const more = el("textarea", { name: "with", rows: "3", spellcheck: "false", placeholder: "decimal.handling.mode=string" });
  const from = input("from", "postgres://user:password@host:5432/db"), to = input("to", defaultTo || "kafka://host:9092");
  const tables = input("tables", "public.*,!public.tmp_*"), start = input("start", "snapshot");
  const format = el("select", { name: "format" }, ...formats.map((f) => el("option", { value: f === formats[0] ? "" : f }, f)));
  const form = el("div", {},
    field("From", "PostgreSQL, MySQL, MariaDB or Kafka", from), field("To", "Kafka, a database, a webhook, a bucket or NATS", to),
    el("div", { class: "grid" }, field("Tables", "default: all", tables), field("Format", "", format), field("Start", "snapshot, now or a time", start)),
    field("Options", "KEY=VALUE, one a line", more));
  const file = field("File", "a feed's YAML, or a Debezium connector's JSON or properties", text), pasting = el("input", { type: "checkbox" });
  file.hidden = true;
  pasting.onchange = () => [form.hidden, file.hidden] = [pasting.checked, !pasting.checked];

  function definition() {
    const given = [from, to, tables, format, start].map((part) => [part.name, part.value.trim()]).filter(([, value]) => value);
    const config = Object.fromEntries([["connector.class", "tailrace"], ...given, ...options(more.value)]);
    return { name: name.value.trim(), ...pasting.checked ? { text: text.value } : { config } };
  }
  /** @param {object} feed */
  async function check(feed) {
    /** @type {import("./api.js").Check} */
    const report = await call("POST", "check", feed);
    fill(outcome, ...checkReport(report));
    return report.ready;
  }
  async function create() {
    const feed = definition();
    if (!await check(feed)) return;
    /** @type {import("./api.js").Feed} */
    const made = await call("POST", "feeds", feed);
    location.hash = feedLink(made.name);
  }
  fill(page,
    el("div", { class: "bar" }, el("h1", {}, "New feed"), el("label", { class: "end" }, pasting, " Paste a file instead")),
    card(field("Name", "names the slot, the state and the topics", name), form, file,
      el("div", { class: "bar" }, action("Check", outcome, () => check(definition())), action("Check and create", outcome, create, "primary"))),
    outcome);
}
