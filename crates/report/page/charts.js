// The heap over time, and a block's accesses by offset.

import { el, legend, svg } from "./dom.js";
import { amount, exact, ticks } from "./words.js";

/** @import { Timeline, Unit } from "./document.d.ts" */

const CHART = { width: 1200, left: 72, right: 30, top: 10, bottom: 24 };

/**
 * Axes from 0, and the way from values to the picture's coordinates.
 * @param {number} height
 * @param {[most: number, unit: Unit]} across
 * @param {[most: number, unit: Unit]} up
 */
function axes(height, [mostX, unitX], [mostY, unitY]) {
  const { width, left, right, top, bottom } = CHART;
  /** @param {number} value */
  const x = (value) => left + (value / Math.max(mostX, 1)) * (width - left - right);
  /** @param {number} value */
  const y = (value) => height - bottom - (value / Math.max(mostY, 1)) * (height - top - bottom);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "chart", role: "img" });
  for (const value of ticks(mostY)) {
    picture.append(svg("line", { class: "rule", x1: left, x2: width - right, y1: y(value), y2: y(value) }));
    picture.append(svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, amount(value, unitY)));
  }
  for (const value of ticks(mostX)) {
    picture.append(svg("text", { x: x(value), y: height - 6, "text-anchor": "middle" }, amount(value, unitX)));
  }
  return { picture, x, y };
}

/** @param {Timeline} timeline */
export function timelineView({ points }) {
  const height = 220;
  const end = points[points.length - 1][0];
  const most = points.reduce((most, [, live, resident]) => Math.max(most, live, resident), 0);
  const { picture, x, y } = axes(height, [end, "nanoseconds"], [most, "bytes"]);
  /** @param {1 | 2} series */
  const path = (series) => points.map((point) => `${x(point[0]).toFixed(1)},${y(point[series]).toFixed(1)}`).join(" ");
  const cursor = svg("line", { class: "cursor", y1: CHART.top, y2: y(0) });
  picture.append(svg("polygon", { class: "live", points: `${x(points[0][0])},${y(0)} ${path(1)} ${x(end)},${y(0)}` }));
  picture.append(svg("polyline", { class: "resident", points: path(2) }), cursor);
  picture.setAttribute("aria-label", "Live heap and resident size over time. The arrow keys move the cursor.");
  picture.setAttribute("tabindex", "0");

  const status = el("p", { class: "status", "aria-live": "polite" });
  const peak = points.reduce((best, point, index) => (point[1] > points[best][1] ? index : best), 0);
  let at = peak;
  /** @param {number} index */
  function moveTo(index) {
    at = Math.min(Math.max(index, 0), points.length - 1);
    const [time, live, resident] = points[at];
    ["x1", "x2"].forEach((end) => cursor.setAttribute(end, String(x(time))));
    const when = `${at === peak ? "At the peak, " : "At "}${amount(time, "nanoseconds")}`;
    status.textContent = `${when}: ${amount(live, "bytes")} live, ${amount(resident, "bytes")} resident`;
  }
  picture.addEventListener("mousemove", (event) => {
    const box = picture.getBoundingClientRect();
    const pointer = ((event.clientX - box.left) / box.width) * CHART.width;
    moveTo(points.findLastIndex(([time]) => x(time) <= pointer));
  });
  picture.addEventListener("mouseleave", () => moveTo(peak));
  picture.addEventListener("keydown", ({ key }) => {
    const step = Math.ceil(points.length / 100);
    if (key === "ArrowLeft" || key === "ArrowRight") moveTo(at + (key === "ArrowLeft" ? -step : step));
  });
  moveTo(peak);
  return el("div", {}, picture, el("div", { class: "tools" }, legend([["live", "live heap"], ["resident", "resident"]]), status));
}

/** @param {[offset: number, length: number, reads: number, writes: number][]} runs */
export function histogramView(runs) {
  const size = runs.reduce((end, [offset, length]) => Math.max(end, offset + length), 0);
  const most = runs.reduce((most, [, , reads, writes]) => Math.max(most, reads + writes), 0);
  const { picture, x, y } = axes(150, [size, "number"], [most, "count"]);
  picture.setAttribute("aria-label", "Reads and writes by offset in the block");
  for (const [offset, length, reads, writes] of runs) {
    const place = { x: x(offset), width: Math.max(x(offset + length) - x(offset) - 1, 1) };
    const title = svg("title", {}, `${length} bytes at ${offset}: ${exact(reads)} reads, ${exact(writes)} writes`);
    const read = svg("rect", { class: "reads", ...place, y: y(reads + writes), height: y(0) - y(reads) });
    const written = svg("rect", { class: "writes", ...place, y: y(writes), height: y(0) - y(writes) });
    picture.append(svg("g", {}, title, read, written));
  }
  return el("div", {}, picture, legend([["reads", "reads of each byte, by offset"], ["writes", "writes"]]));
}
