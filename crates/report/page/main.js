// The page: one section at a time, which the address names after its `#`.

import { histogramView, timelineView } from "./charts.js";
import { el, whole } from "./dom.js";
import { flamesView } from "./flame.js";
import { drawingsView } from "./grid.js";
import { layoutsView } from "./layouts.js";
import { tableView } from "./table.js";
import { threadsView } from "./threads.js";
import { exact } from "./words.js";

/** @import { Block, Finding, Report, Row } from "./document.d.ts" */

/** @type {Report} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The section and the type that the address names. */
function route() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const section = report.sections.find(({ id }) => parameters.has(id)) ?? report.sections[0];
  return { section, type: parameters.get(section.id) ?? "" };
}

/**
 * A sentence, with what stands in backticks as code.
 * @param {string} text
 */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

/** @param {Finding} finding */
function findingCard({ title, text, fix, command, section, type }) {
  const target = report.sections.find(({ id }) => id === section);
  const href = `#${type ? new URLSearchParams([[section, type]]) : section}`;
  const link = target ? [el("a", { href }, `Open in ${target.title}`)] : [];
  const more = el("p", { class: "more" }, ...link, el("code", {}, command));
  const remedy = el("p", {}, el("b", {}, "Fix: "), ...prose(fix));
  return el("li", {}, el("h3", {}, title), el("p", {}, ...prose(text)), remedy, more);
}

/**
 * @param {number[]} lines
 * @param {number} leftOut
 */
function stackView(lines, leftOut) {
  const items = lines.map((index) => el("li", { title: report.lines[index][1] }, report.lines[index][0]));
  if (leftOut > 0) items.push(el("li", { class: "faint" }, `… ${exact(leftOut)} more callers`));
  return el("ol", { class: "stack" }, ...items);
}

/** @param {Row} row */
function stackText(row) {
  const lines = (row.details ?? []).flatMap((block) => (block.kind === "stack" ? block.lines : []));
  return lines.map((index) => whole(report.lines[index])).join("\n");
}

/**
 * @param {Block} block
 * @returns {Node}
 */
function blockView(block) {
  switch (block.kind) {
    case "heading":
      return el("h3", {}, block.text);
    case "note":
    case "good":
    case "warning":
      return el("p", { class: block.kind }, ...prose(block.text));
    case "code":
      return el("pre", { tabindex: 0 }, block.text);
    case "findings":
      return el("ol", { class: "findings" }, ...block.findings.map(findingCard));
    case "figures": {
      const figures = block.figures.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value)));
      return el("dl", { class: "figures" }, ...figures);
    }
    case "stack":
      return stackView(block.lines, block.left_out);
    case "table":
      return tableView(block, blockViews, stackText);
    case "flames":
      return flamesView(block.graphs);
    case "timeline":
      return timelineView(block);
    case "histogram":
      return histogramView(block.runs);
    case "threads":
      return threadsView(block);
    case "layouts":
      return layoutsView(block, blockViews, route().type);
    case "drawings":
      return drawingsView(block, blockViews, { metric: 0 });
  }
}

/** @param {Block[]} blocks */
function blockViews(blocks) {
  return blocks.map(blockView);
}

function themeButton() {
  const toggle = el("button", { type: "button", class: "plain theme" }, "Light / dark");
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  toggle.addEventListener("click", () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  });
  return toggle;
}

const links = report.sections.map(({ id, title }) => el("a", { href: `#${id}` }, title));
const content = el("main", { tabindex: -1 });

function showSection() {
  const { section } = route();
  links.forEach((link, at) => link.setAttribute("aria-current", report.sections[at] === section ? "page" : "false"));
  content.replaceChildren(el("h2", {}, section.title), ...blockViews(section.blocks));
  scrollTo(0, 0);
}

document.title = `memops: ${report.command}`;
const heading = el("h1", {}, "memops ", el("code", { title: report.command }, report.command));
const masthead = el("div", { class: "masthead" }, heading, el("span", { class: "faint" }, report.facts), themeButton());
document.body.append(el("header", {}, masthead, el("nav", { "aria-label": "Sections" }, ...links)), content);
showSection();
addEventListener("hashchange", () => {
  showSection();
  content.focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  content.querySelector("input")?.focus();
});
