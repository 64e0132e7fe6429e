// A lane for each thread, with its waits.

import { button, el, legend, roving, whole } from "./dom.js";
import { amount, exact, ticks } from "./words.js";

/** @import { Threads, Wait } from "./document.d.ts" */

/** A lane is drawn in this many slots, and of the short waits in one slot only the first. */
const LANE_SLOTS = 600;
const ZOOM_STEP = 4;
/** A time further along the axis has no room for its label. */
const LAST_LABEL = 0.92;

/** @param {Threads} threads */
export function threadsView({ end, locks, lanes }) {
  let [from, span] = [0, Math.max(end, 1)];
  /** @type {Wait | undefined} */
  let chosen;
  const picture = el("div", { class: "lanes" });
  const status = el("p", { class: "status", "aria-live": "polite" }, "A click or Enter zooms in on a wait, and Escape zooms out.");
  /** @param {number} time */
  const place = (time) => Math.min(Math.max((time - from) / span, 0), 1);
  /** @param {number} time */
  const duration = (time) => amount(time, "nanoseconds");

  /**
   * @param {string} thread
   * @param {Wait} wait
   */
  function waitButton(thread, wait) {
    const [start, length, lock, idle] = wait;
    const [left, right] = [place(start), place(start + length)];
    const text = `${thread} waited ${duration(length)} for ${whole(locks[lock])}, from ${duration(start)}`;
    const bar = button(right - left > 0.05 ? locks[lock][0] : "", () => {
      chosen = wait;
      zoomTo(start + length / 2, Math.max(span / ZOOM_STEP, length * 1.5));
      /** @type {HTMLElement | null} */ (picture.querySelector("[tabindex='0']"))?.focus();
    });
    bar.className = idle ? "wait idle" : "wait contended";
    bar.tabIndex = wait === chosen ? 0 : -1;
    bar.setAttribute("aria-label", text);
    bar.style.cssText = `left:${left * 100}%;width:${(right - left) * 100}%`;
    ["mouseenter", "focus"].forEach((event) => bar.addEventListener(event, () => (status.textContent = text)));
    return bar;
  }

  /** @param {Wait[]} waits In the order of their starts. */
  function drawnWaits(waits) {
    let lastSlot = -1;
    return waits.filter((wait) => {
      const [start, length] = wait;
      const slot = Math.floor(place(start + length) * LANE_SLOTS);
      if (start > from + span || start + length < from || (slot === lastSlot && wait !== chosen)) return false;
      lastSlot = slot;
      return true;
    });
  }

  function draw() {
    const marks = ticks(span).filter((time) => time < span * LAST_LABEL).map((time) => {
      const label = time === 0 || from === 0 ? duration(from + time) : `+${duration(time)}`;
      return el("span", { style: `left:${place(from + time) * 100}%` }, label);
    });
    picture.replaceChildren(el("span"), el("div", { class: "times" }, ...marks));
    for (const { name, waits } of lanes) {
      const bars = drawnWaits(waits).map((wait) => waitButton(name, wait));
      picture.append(el("span", { title: `${exact(waits.length)} waits` }, name), el("div", { class: "lane" }, ...bars));
    }
    if (!picture.querySelector("[tabindex='0']")) picture.querySelector(".wait")?.setAttribute("tabindex", "0");
  }

  /**
   * @param {number} middle
   * @param {number} width
   */
  function zoomTo(middle, width) {
    span = Math.max(Math.min(width, end), 100);
    from = Math.max(Math.min(middle - span / 2, end - span), 0);
    draw();
  }

  roving(picture, ".wait");
  picture.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    zoomTo(0, end);
    /** @type {HTMLElement | null} */ (picture.querySelector("[tabindex='0']"))?.focus();
  });
  draw();
  const moves = el(
    "div",
    { class: "choice" },
    button("Zoom in", () => zoomTo(from + span / 2, span / ZOOM_STEP)),
    button("Zoom out", () => zoomTo(from + span / 2, span * ZOOM_STEP)),
    button("Earlier", () => zoomTo(from, span)),
    button("Later", () => zoomTo(from + span, span)),
  );
  const key = legend([["contended", "waiting for a lock"], ["idle", "idle: a condition, a barrier or a join"]]);
  return el("div", { class: "threads" }, el("div", { class: "tools" }, moves, key), el("div", { class: "scrolls" }, picture), status);
}
