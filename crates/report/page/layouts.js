// The list of types, and the one that is open.

import { el, roving, searchBox, whole } from "./dom.js";
import { drawingsView } from "./grid.js";
import { amount, exact } from "./words.js";

/** @import { Block, Cell, Layout, Layouts, Piece, Unit } from "./document.d.ts" */
/** @import { Render } from "./table.js" */

/**
 * The members of the present layout as a table, which has room for every name.
 * @param {Layout} layout
 * @param {string[]} metrics
 * @returns {Block}
 */
function memberTable(layout, metrics) {
  const members = layout.drawings[0].pieces.filter((piece) => piece.counts.length > 0);
  /** @type {[title: string, unit: Unit, cell: (piece: Piece) => Cell][]} */
  const all = [
    ["member", "code", (piece) => [piece.path]],
    ["type", "code", (piece) => piece.type],
    ["offset", "number", (piece) => piece.offset],
    ["size", "number", (piece) => piece.size],
  ];
  metrics.forEach((metric, index) => all.push([metric, "count", (piece) => piece.counts[index]]));
  all.push(["note", "text", (piece) => (piece.mark ? [piece.mark] : null)]);
  const kept = all.filter(([, unit, cell]) => unit === "number" || members.some(cell));
  const rows = members.map((piece) => ({ cells: kept.map(([, , cell]) => cell(piece)), details: piece.details }));
  const sorted_by = kept.findIndex(([title]) => title === "offset");
  return { kind: "table", noun: "members", columns: kept.map(([title, unit]) => [title, unit]), rows, sorted_by, left_out: 0 };
}

/**
 * @param {Layouts} data
 * @param {Render} render
 * @param {string} wanted The name of the type to open first.
 */
export function layoutsView({ metrics, layouts, left_out }, render, wanted) {
  const open = el("div", { class: "open" });
  const state = { metric: 0 };
  const most = Math.max(1, ...layouts.map((layout) => layout.counts[0]));

  /** @param {Layout} layout */
  function show(layout) {
    entries.forEach((entry, at) => entry.setAttribute("aria-pressed", String(layouts[at] === layout)));
    entries.forEach((entry, at) => (entry.tabIndex = layouts[at] === layout ? 0 : -1));
    open.replaceChildren(
      el("h3", { class: "code", title: layout.name[1] }, layout.name[0]),
      el("p", { class: "note" }, layout.facts),
      drawingsView({ metrics, drawings: layout.drawings }, render, state),
      ...render(layout.notes),
      el("h3", {}, "Members"),
      ...render([memberTable(layout, metrics)]),
    );
  }

  const entries = layouts.map((layout) => {
    const [name, count] = [el("span", { class: "code" }, layout.name[0]), el("small", {}, amount(layout.counts[0], "count"))];
    const entry = el("button", { type: "button", title: whole(layout.name) }, name, count);
    entry.style.setProperty("--bar", `${(100 * layout.counts[0]) / most}%`);
    entry.addEventListener("click", () => show(layout));
    return entry;
  });
  const list = el("div", { class: "entries", role: "group", "aria-label": "Types" }, ...entries);
  roving(list, "button:not([hidden])");
  const search = searchBox("Search types", (text) => {
    entries.forEach((entry, at) => (entry.hidden = !whole(layouts[at].name).toLowerCase().includes(text)));
    const first = entries.find((entry) => !entry.hidden);
    entries.forEach((entry) => (entry.tabIndex = entry === first ? 0 : -1));
  });
  show(layouts.find((layout) => whole(layout.name) === wanted) ?? layouts[0]);
  const note = `The figures are ${metrics[0]}.${left_out > 0 ? ` The page leaves out ${exact(left_out)} colder types.` : ""}`;
  return el("div", { class: "layouts" }, el("div", { class: "index" }, search, list, el("p", { class: "note" }, note)), open);
}
