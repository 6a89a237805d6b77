/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. A string is always text: no page sets HTML, since names and rows are anybody's.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, string>} attributes @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** Fills an element unless it has such a child already, whose text may be selected. @param {Element} element @param {Node} child */
export function update(element, child) {
  if (!child.isEqualNode(element.firstChild)) fill(element, child);
}

/** @param {Child[]} children */
export const card = (...children) => el("section", { class: "card" }, ...children);

/** @param {string} text */
export const quiet = (text) => el("span", { class: "quiet" }, text);

/** @param {string} word */
export const badge = (word) => el("span", { class: `badge ${word}` }, word);

/** @param {Child[]} cells */
export const row = (...cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, cell)));

/** @param {string[]} headings @param {HTMLElement[]} rows */
export function table(headings, rows) {
  return el("table", {}, el("thead", {}, el("tr", {}, ...headings.map((text) => el("th", {}, text)))), el("tbody", {}, ...rows));
}

/** @param {string} text @param {string} hint @param {HTMLElement} input */
export const field = (text, hint, input) => el("label", {}, text, quiet(hint), input);

/**
 * Makes a button that is disabled while it works, and shows its failure in the outcome.
 * @param {string} text @param {HTMLElement} outcome @param {() => unknown} work
 */
export function action(text, outcome, work, style = "") {
  const button = el("button", { type: "button", class: style }, text);
  button.onclick = async () => {
    button.disabled = true;
    fill(outcome);
    try {
      await work();
    } catch (error) {
      fill(outcome, problemCard({ level: "error", cause: /** @type {Error} */ (error).message }));
    }
    button.disabled = false;
  };
  return button;
}

/**
 * Asks before something that cannot be undone.
 * @param {string} verb @param {Child[]} explanation
 * @returns {Promise<boolean>}
 */
export function confirmed(verb, ...explanation) {
  const choices = el("form", { method: "dialog", class: "bar" }, el("button", { autofocus: "" }, "Cancel"), el("button", { value: "yes", class: "danger" }, verb));
  const dialog = document.body.appendChild(el("dialog", {}, ...explanation, choices));
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

/** @param {import("./api.js").Problem} p @param {Child} [note] */
export function problemCard(p, note) {
  return el("section", { class: "card problem", "data-level": p.level, role: "alert" },
    el("p", {}, badge(p.level), " ", p.part && quiet(`${p.part}: `), p.cause),
    p.sql && el("pre", {}, p.sql.map((statement) => `${statement};`).join("\n")),
    p.advice && el("p", {}, quiet(p.sql ? "" : "Fix: "), p.advice),
    p.rds && el("p", {}, quiet("On RDS: "), p.rds),
    p.cloud_sql && el("p", {}, quiet("On Cloud SQL: "), p.cloud_sql),
    note);
}

/** @param {import("./api.js").Check} check */
export function checkReport(check) {
  const verdict = check.ready ? card(badge("done"), " Nothing would stop the feed.") : undefined;
  return [verdict, ...check.problems.map((problem) => problemCard(problem))];
}
