// Flame graphs, with the root at the top.

import { button, choice, el, roving, searchBox, whole } from "./dom.js";
import { amount, percent } from "./words.js";

/** @import { Flame, FlameNode, Name } from "./document.d.ts" */
/** @typedef {{ name: Name, total: number, depth: number, parent?: Branch, children: Branch[] }} Branch */

const FRAME_HEIGHT = 21;
/** A frame with less of the width than this is drawn only after a zoom. */
const NARROWEST_FRAME = 0.002;
const FRAME_TINTS = 4;
/** In pixels, of the font that frames have. */
const LETTER_WIDTH = 7;
/** A frame with room for fewer letters than this shows none. */
const FEWEST_LETTERS = 4;

/**
 * A name without as many of its leading scopes as it takes to fit, since its end tells functions apart.
 * @param {string} name
 * @param {number} letters
 */
function fitted(name, letters) {
  let [start, depth] = [0, 0];
  for (const { 0: mark, index } of name.matchAll(/[<(]|[>)]|::(?![{])/g)) {
    if (name.length - start <= letters) break;
    if (mark !== "::") depth += "<(".includes(mark) ? 1 : -1;
    else if (depth === 0) start = index + mark.length;
  }
  return letters < FEWEST_LETTERS ? "" : name.slice(start);
}

/**
 * @param {Flame} graph
 * @param {FlameNode[]} nodes
 */
function flameTree(graph, nodes) {
  /** @type {Branch[]} */
  const path = [{ name: ["all"], total: graph.total, depth: 0, children: [] }];
  for (const [depth, name, total] of nodes) {
    const parent = path[depth];
    path[depth + 1] = { name: graph.names[name], total, depth: depth + 1, parent, children: [] };
    parent.children.push(path[depth + 1]);
  }
  return path[0];
}

/**
 * The weight under the matching frames. A stack counts once.
 * @param {Branch} root
 * @param {(branch: Branch) => boolean} matches
 */
function matchedWeight(root, matches) {
  let sum = 0;
  for (let pending = [root], branch; (branch = pending.pop()); ) {
    if (matches(branch)) sum += branch.total;
    else pending.push(...branch.children);
  }
  return sum;
}

/**
 * What a zoom shows: each frame with its left edge and its width, as shares of the whole width.
 * @param {Branch} zoomed
 */
function visibleFrames(zoomed) {
  /** @type {[Branch, number, number][]} */
  const frames = [];
  for (let above = zoomed.parent; above; above = above.parent) frames.unshift([above, 0, 1]);
  /** @type {[Branch, number, number][]} */
  const pending = [[zoomed, 0, 1]];
  for (let frame; (frame = pending.pop()); ) {
    frames.push(frame);
    /** @type {[Branch, number, number][]} */
    const below = [];
    let left = frame[1];
    for (const child of frame[0].children) {
      const width = child.total / zoomed.total;
      if (width >= NARROWEST_FRAME) below.push([child, left, width]);
      left += width;
    }
    pending.push(...below.reverse());
  }
  return frames;
}

/** @param {Flame[]} graphs */
export function flamesView(graphs) {
  let [graph, fromCallers, sought] = [graphs[0], false, ""];
  let root = flameTree(graph, graph.top_down);
  let zoomed = root;
  const canvas = el("div", { class: "frames" });
  const status = el("p", { class: "status", "aria-live": "polite" });

  /** @param {Branch} branch */
  const weigh = ({ total }) => `${amount(total, graph.unit)}, ${percent(total / root.total)}`;
  /** @param {Branch} branch */
  const matches = (branch) => sought !== "" && branch !== root && whole(branch.name).toLowerCase().includes(sought);

  function summarise() {
    const matched = sought && weigh({ ...root, total: matchedWeight(root, matches) });
    status.textContent = matched ? `Matches: ${matched}` : "A click or Enter zooms in on a frame, and Escape zooms out.";
  }

  /**
   * @param {[Branch, number, number]} frame
   * @param {number} letters How many fit in the whole width.
   */
  function frameButton([branch, left, width], letters) {
    const frame = button(fitted(branch.name[0], width * letters - 1), () => zoom(branch));
    frame.ariaLabel = branch.name[0];
    const tint = [...branch.name[0]].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % FRAME_TINTS;
    frame.className = `frame tint${tint}`;
    frame.classList.toggle("above", branch.depth < zoomed.depth);
    frame.classList.toggle("match", matches(branch));
    frame.tabIndex = branch === zoomed ? 0 : -1;
    frame.style.cssText = `left:${left * 100}%;width:${width * 100}%;top:${branch.depth * FRAME_HEIGHT}px`;
    for (const event of ["mouseenter", "focus"]) {
      frame.addEventListener(event, () => (status.textContent = `${weigh(branch)}: ${whole(branch.name)}`));
    }
    return frame;
  }

  function draw() {
    const frames = visibleFrames(zoomed);
    // The first drawing is made before the graph is on the page.
    const letters = (canvas.clientWidth || (document.querySelector("main")?.clientWidth ?? 0)) / LETTER_WIDTH;
    canvas.replaceChildren();
    frames.forEach((frame) => canvas.append(frameButton(frame, letters)));
    canvas.style.height = `${(frames.reduce((most, [{ depth }]) => Math.max(most, depth), 0) + 1) * FRAME_HEIGHT}px`;
    summarise();
  }

  /** @param {Branch} branch */
  function zoom(branch) {
    zoomed = branch;
    draw();
    /** @type {HTMLElement} */ (canvas.children[branch.depth]).focus();
  }

  function rebuild() {
    zoomed = root = flameTree(graph, fromCallers ? graph.callers : graph.top_down);
    draw();
  }

  roving(canvas, ".frame");
  canvas.addEventListener("keydown", (event) => event.key === "Escape" && zoom(root));
  canvas.addEventListener("mouseleave", summarise);
  const weights = choice("Weigh by", graphs.map(({ title }) => title), 0, (index) => {
    graph = graphs[index];
    rebuild();
  });
  const directions = choice("Start at", ["the outermost frame", "the innermost frame"], 0, (index) => {
    fromCallers = index === 1;
    rebuild();
  });
  const search = searchBox("Search functions", (text) => {
    sought = text;
    draw();
  });
  draw();
  const tools = el("div", { class: "tools" }, ...(graphs.length > 1 ? [weights] : []), directions, search);
  return el("div", { class: "flame" }, tools, el("div", { class: "scrolls" }, canvas), status);
}
