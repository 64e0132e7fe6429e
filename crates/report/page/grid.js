// An object as rows of cache lines, with its members shaded by one of their counts.

import { choice, el, legend, roving, whole } from "./dom.js";
import { amount, exact } from "./words.js";

/** @import { Drawing, Drawings, Piece } from "./document.d.ts" */
/** @import { Render } from "./table.js" */
/** @typedef {{ piece: Piece, from: number, to: number, lane: number }} Part */

const LINE_BYTES = 64;
const SHADES = 5;
/** Each shade stands for this many times fewer than the next darker one. */
const SHADE_RATIO = 3;

/** @param {Piece} piece */
const endOf = (piece) => piece.offset + Math.max(piece.size, 1);

/** @param {Piece} piece */
const isUsed = (piece) => piece.counts.some((count) => count > 0);

/**
 * A small type is drawn larger, on a part of a line.
 * @param {Drawing[]} drawings
 */
function bytesAcross(drawings) {
  const ends = drawings.flatMap((drawing) => [drawing.size, ...drawing.pieces.map(endOf)]);
  return [16, 32].find((bytes) => ends.every((end) => end <= bytes)) ?? LINE_BYTES;
}

/**
 * The lines in which a member starts or ends. The lines between them are all alike.
 * @param {Drawing} drawing
 */
function drawnLines(drawing) {
  const edges = drawing.pieces.flatMap((piece) => [piece.offset, endOf(piece) - 1]);
  const lines = [0, Math.max(drawing.size - 1, 0), ...edges].map((offset) => Math.floor(offset / LINE_BYTES));
  return [...new Set(lines)].sort((a, b) => a - b);
}

/**
 * The members in one line. Those that overlap, as in a union, get lanes of their own, if they were used.
 * @param {Piece[]} pieces
 * @param {number} start
 */
function partsOfLine(pieces, start) {
  /** @type {number[]} */
  const laneEnds = [];
  const inLine = pieces.filter((piece) => piece.offset < start + LINE_BYTES && endOf(piece) > start);
  inLine.sort((a, b) => a.offset - b.offset);
  /** @param {Piece} piece */
  const isCovered = (piece) => inLine.some((other) => isUsed(other) && other.offset < endOf(piece) && endOf(other) > piece.offset);
  return inLine.filter((piece) => isUsed(piece) || !isCovered(piece)).map((piece) => {
    const [from, to] = [Math.max(piece.offset - start, 0), Math.min(endOf(piece) - start, LINE_BYTES)];
    const free = laneEnds.findIndex((end) => end <= from);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = to;
    return { piece, from, to, lane };
  });
}

/**
 * @param {number} value
 * @param {number} most
 */
function shadeOf(value, most) {
  return value === 0 ? 0 : Math.max(SHADES - Math.floor(Math.log(most / value) / Math.log(SHADE_RATIO)), 1);
}

/**
 * @param {number} most
 * @param {boolean} isLine
 */
function shadeLegend(most, isLine) {
  /** @type {[string, string][]} */
  const keys = [["shade0", "none"]];
  for (let shade = 1; shade <= SHADES; shade++) {
    const limit = Math.floor(most / SHADE_RATIO ** (SHADES - shade));
    if (limit > 0) keys.push([`shade${shade}`, `≤ ${amount(limit, "count")}`]);
  }
  return legend(isLine ? keys : [...keys, ["untouched", "never touched"], ["hole", "hole or padding"]]);
}

/**
 * @param {Drawing} drawing
 * @param {number} across
 * @param {(part: Part) => HTMLElement} drawPart
 */
function drawLines(drawing, across, drawPart) {
  const ruler = Array.from({ length: across / 8 }, (_, word) => el("span", {}, `+${word * 8}`));
  const rows = [el("span"), el("div", { class: "ruler", "aria-hidden": true }, ...ruler)];
  drawnLines(drawing).forEach((line, index, lines) => {
    const [start, skipped] = [line * LINE_BYTES, index === 0 ? 0 : line - lines[index - 1] - 1];
    const between = `⋮ ${exact(skipped)} more ${skipped === 1 ? "line" : "lines"}`;
    if (skipped > 0) rows.push(el("span"), el("div", { class: "skipped" }, between));
    const parts = partsOfLine(drawing.pieces, start);
    const lanes = Math.max(0, ...parts.map((part) => part.lane)) + 1;
    const filled = el("div", { class: drawing.is_line ? "elsewhere" : "hole" });
    filled.style.gridArea = `1 / 1 / span ${lanes} / span ${Math.min(Math.max(drawing.size - start, 1), LINE_BYTES)}`;
    const cells = parts.map((part) => {
      const cell = drawPart(part);
      const isAlone = parts.every((other) => other === part || other.to <= part.from || other.from >= part.to);
      cell.style.gridArea = `${part.lane + 1} / ${part.from + 1} / span ${isAlone ? lanes : 1} / ${part.to + 1}`;
      return cell;
    });
    rows.push(el("span", { class: "offset" }, String(start)), el("div", { class: "line" }, filled, ...cells));
  });
  return el("div", { class: "lines", style: `--across: ${across}` }, ...rows);
}

/**
 * @param {Piece} piece
 * @param {string[]} metrics
 * @param {Render} render
 */
function pieceDetails(piece, metrics, render) {
  const counts = piece.counts.map((count, index) => `${metrics[index]}: ${exact(count)}`);
  const facts = [`offset ${piece.offset}`, `size ${piece.size}`, ...counts, ...(piece.mark ? [piece.mark] : [])];
  const type = el("span", { class: "faint", title: piece.type[1] }, piece.type[0]);
  const title = el("p", { class: "code" }, el("strong", {}, piece.path), " ", type);
  return [title, el("p", {}, facts.join(" · ")), ...render(piece.details ?? [])];
}

/**
 * Drawings side by side, on one scale.
 * @param {Drawings} data
 * @param {Render} render
 * @param {{ metric: number }} state The reader's choice, which outlives one type.
 */
export function drawingsView({ metrics, drawings }, render, state) {
  const [figures, key] = [el("div", { class: "drawings" }), el("div")];
  const chosen = el("div", { class: "chosen", "aria-live": "polite" });
  const pieces = drawings.flatMap((drawing) => drawing.pieces);
  /** @param {Piece} piece */
  const valueOf = (piece) => piece.counts[state.metric] ?? 0;
  const across = bytesAcross(drawings);
  const isLine = drawings[0].is_line;
  let selected = isLine ? undefined : pieces.toSorted((a, b) => valueOf(b) - valueOf(a))[0];
  /** @type {[HTMLElement, Piece][]} */
  let cells = [];

  /** @param {Piece} piece */
  function select(piece) {
    selected = piece;
    cells.forEach(([cell, of]) => cell.setAttribute("aria-pressed", String(of.path === piece.path)));
    chosen.replaceChildren(...pieceDetails(piece, metrics, render));
  }

  function draw() {
    const most = Math.max(0, ...pieces.map(valueOf));
    cells = [];
    /** @param {Part} part */
    function drawPart({ piece, from, to }) {
      const value = valueOf(piece) > 0 ? amount(valueOf(piece), "count") : "";
      const below = [value, piece.mark === "never touched" ? "" : (piece.mark ?? "")].filter(Boolean).join(", ");
      const look = piece.mark === "never touched" ? "untouched" : `shade${shadeOf(valueOf(piece), most)}`;
      const title = `${piece.path}: ${whole(piece.type)}\n${value || "no"} ${metrics[state.metric]}`;
      const attributes = { type: "button", class: `piece ${look}`, title, tabindex: cells.length === 0 ? 0 : -1 };
      const share = (to - from) / across / drawings.length;
      const label = share < 1 / 10 ? (piece.path.split(/\.|::/).at(-1) ?? "") : piece.path;
      const cell = el("button", attributes, el("b", {}, el("bdi", {}, label)), el("small", {}, below));
      cell.classList.toggle("narrow", share <= 1 / 32);
      cell.classList.toggle("path", /\.|::/.test(label));
      cell.addEventListener("click", () => select(piece));
      cells.push([cell, piece]);
      return cell;
    }
    /** @param {Drawing} drawing */
    const figure = (drawing) => el("figure", {}, el("figcaption", {}, drawing.title), drawLines(drawing, across, drawPart));
    figures.replaceChildren(...drawings.map(figure));
    key.replaceChildren(shadeLegend(most, isLine));
    if (selected) select(selected);
  }

  roving(figures, ".piece");
  draw();
  const metric = choice("Shade by", metrics, state.metric, (index) => {
    state.metric = index;
    draw();
  });
  return el("div", { class: "object" }, el("div", { class: "tools" }, metric, key), figures, chosen);
}
