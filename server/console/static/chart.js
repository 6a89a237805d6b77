import { svg } from "./dom.js";
import { clock } from "./units.js";

/** @typedef {{time: number, value: number}} Point */

/** Returns the least round number that is no smaller. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {Point[]} points @param {number} top @param {{x: number, y: number, width: number, height: number}} box */
function coordinates(points, top, box) {
  const first = points[0].time, span = Math.max(1, points[points.length - 1].time - first);
  return points.map((p) => `${(box.x + box.width * (p.time - first) / span).toFixed(1)},${(box.y + box.height * (1 - p.value / top)).toFixed(1)}`).join(" ");
}

/**
 * Draws values over time, from 0 up to at least `least`.
 * @param {string} title @param {Point[]} points @param {number} least @param {(value: number) => string} spell
 */
export function chart(title, points, least, spell) {
  const box = { x: 56, y: 8, width: 468, height: 104 }, right = box.x + box.width, bottom = box.y + box.height;
  const top = roundUp(Math.max(least, ...points.map((p) => p.value)));
  const drawing = svg("svg", { class: "chart", viewBox: "0 0 530 132", role: "img", "aria-label": title });
  for (const share of [0, 0.5, 1]) {
    const y = bottom - share * box.height;
    drawing.append(svg("line", { x1: box.x, x2: right, y1: y, y2: y }), svg("text", { x: box.x - 6, y: y + 4, "text-anchor": "end" }, spell(share * top)));
  }
  if (points.length > 1) {
    const trace = coordinates(points, top, box);
    drawing.append(
      svg("polygon", { class: "area", points: `${box.x},${bottom} ${trace} ${right},${bottom}` }),
      svg("polyline", { class: "trace", points: trace }),
      svg("text", { x: box.x, y: bottom + 16 }, clock(points[0].time)),
      svg("text", { x: right, y: bottom + 16, "text-anchor": "end" }, clock(points[points.length - 1].time)));
  }
  return drawing;
}

/** @param {Point[]} points */
export function sparkline(points) {
  const trace = coordinates(points, Math.max(1, ...points.map((p) => p.value)), { x: 1, y: 1, width: 108, height: 20 });
  return svg("svg", { class: "spark", viewBox: "0 0 110 22", "aria-hidden": "true" }, svg("polyline", { class: "trace", points: trace }));
}
