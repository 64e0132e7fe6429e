// Tables that sort, search, and open a row's details.

import { button, el, searchBox, whole } from "./dom.js";
import { amount, exact } from "./words.js";

/** @import { Block, Cell, Row, Table, Unit } from "./document.d.ts" */
/** @typedef {(blocks: Block[]) => Node[]} Render */

const FIRST_ROWS = 15;
/** A table with no more rows than this is shown whole. */
const WHOLE_ROWS = 25;
const MORE_ROWS = 100;
/** A table with no more rows than this is read at a glance. */
const FEW_ROWS = 8;

/** @param {Unit} unit */
const isText = (unit) => unit === "text" || unit === "code";

/**
 * @param {Cell} a
 * @param {Cell} b
 */
function compareCells(a, b) {
  if (Array.isArray(a) && Array.isArray(b)) return a[0].localeCompare(b[0], "en", { numeric: true });
  if (typeof a === "number" && typeof b === "number") return a - b;
  return Number(a !== null) - Number(b !== null);
}

/**
 * A long name wraps between its parts.
 * @param {string} name
 */
const breakable = (name) => name.split(/(?<=::|<|\.(?=\w{4}))/).flatMap((part) => [part, el("wbr")]);

/**
 * @param {Cell} cell
 * @param {Unit} unit
 * @param {number} most What a full bar stands for, or 0 for no bar.
 */
function tableCell(cell, unit, most) {
  if (cell === null) return el("td");
  if (Array.isArray(cell)) return el("td", { class: unit, title: cell[1] }, ...breakable(cell[0]));
  const isNone = cell === 0 && unit !== "number";
  const title = unit === "share" || unit === "number" ? undefined : exact(cell);
  const element = el("td", { class: isNone ? "figure faint" : "figure", title }, isNone ? "·" : amount(cell, unit));
  if (most > 0) element.style.setProperty("--bar", `${(100 * cell) / most}%`);
  return element;
}

/**
 * @param {Row} row
 * @param {HTMLTableCellElement[]} cells
 * @param {Render} render
 */
function openableRow(row, cells, render) {
  const line = el("tr", {}, el("td", { class: "opener" }), ...cells);
  const blocks = row.details;
  if (!blocks) return line;
  const opener = el("button", { type: "button", "aria-expanded": false, "aria-label": "Details" });
  const details = el("tr", { class: "details" });
  line.cells[0].append(opener);
  line.classList.add("openable");
  line.addEventListener("click", (event) => {
    if (event.target !== opener && getSelection()?.isCollapsed === false) return;
    opener.setAttribute("aria-expanded", String(!details.isConnected));
    if (details.isConnected) return details.remove();
    details.replaceChildren(el("td"), el("td", { colspan: cells.length }, ...render(blocks)));
    line.after(details);
  });
  return line;
}

/**
 * @param {Table} table
 * @param {Render} render
 * @param {(row: Row) => string} textOf What a search looks in, beside the cells.
 */
export function tableView(table, render, textOf) {
  const { columns } = table;
  /** @param {number} column */
  const startsDescending = (column) => !isText(columns[column][1]) && columns[column][1] !== "number";
  let sortedBy = table.sorted_by;
  let descending = sortedBy !== null && startsDescending(sortedBy);
  let [shown, sought] = [table.rows.length > WHOLE_ROWS ? FIRST_ROWS : WHOLE_ROWS, ""];
  const [body, footer] = [el("tbody"), el("p", { class: "note" })];

  const headers = columns.map(([title, unit], column) => {
    const sorter = button(title, () => {
      descending = sortedBy === column ? !descending : startsDescending(column);
      sortedBy = column;
      draw();
    });
    return el("th", { scope: "col", class: isText(unit) ? undefined : "figure" }, sorter);
  });

  /** @param {Row} row */
  const matches = (row) =>
    [textOf(row), ...row.cells.filter((cell) => Array.isArray(cell)).map(whole)].join("\n").toLowerCase().includes(sought);

  function draw() {
    const column = sortedBy;
    const rows = sought ? table.rows.filter(matches) : [...table.rows];
    if (column !== null) rows.sort((a, b) => compareCells(a.cells[column], b.cells[column]) * (descending ? -1 : 1));
    const hasBar = column !== null && startsDescending(column);
    const most = hasBar ? Math.max(0, ...rows.map((row) => Number(row.cells[column]))) : 0;
    const direction = descending ? "descending" : "ascending";
    headers.forEach((header, at) => header.setAttribute("aria-sort", at === column ? direction : "none"));
    /** @param {Row} row */
    const cellsOf = (row) => row.cells.map((cell, at) => tableCell(cell, columns[at][1], at === column ? most : 0));
    body.replaceChildren(...rows.slice(0, shown).map((row) => openableRow(row, cellsOf(row), render)));
    footer.replaceChildren();
    if (rows.length === 0) footer.append("Nothing matches. ");
    if (rows.length > shown) footer.append(button("Show more", showMore), ` ${exact(shown)} of ${exact(rows.length)}. `);
    if (table.left_out > 0) footer.append(`The page leaves out the ${exact(table.left_out)} smallest ${table.noun}.`);
  }

  function showMore() {
    const firstNew = shown;
    shown += MORE_ROWS;
    draw();
    (body.rows[firstNew].querySelector("button") ?? footer.querySelector("button"))?.focus();
  }

  const search = searchBox(`Search ${table.noun}`, (text) => {
    sought = text;
    draw();
  });
  draw();
  const grid = el("table", {}, el("thead", {}, el("tr", {}, el("td"), ...headers)), body);
  const tools = table.rows.length > FEW_ROWS ? [search] : [];
  return el("div", { class: "table" }, ...tools, el("div", { class: "scrolls" }, grid), footer);
}
