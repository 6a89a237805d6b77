const unknown = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const rate = (n) => `${compact.format(n)}/s`;

/** @param {number | null} n */
export function bytes(n) {
  if (n === null) return unknown;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return unknown;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 360) / 10} h`;
}

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** @param {string} time */
export const moment = (time) => new Date(time).toLocaleString(undefined, { hourCycle: "h23" });
