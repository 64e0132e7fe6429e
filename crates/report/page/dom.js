// Elements. Text only ever enters the page as a text node or an attribute's value.

/** @import { Name } from "./document.d.ts" */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(key, String(value));
  }
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Name} name */
export function whole(name) {
  return name[1] ?? name[0];
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
  const element = el("button", { type: "button", class: "plain" }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} label
 * @param {string[]} options
 * @param {number} first
 * @param {(index: number) => void} choose
 */
export function choice(label, options, first, choose) {
  const buttons = options.map((option, index) =>
    button(option, () => {
      press(index);
      choose(index);
    }),
  );
  /** @param {number} index */
  const press = (index) => buttons.forEach((each, at) => each.setAttribute("aria-pressed", String(at === index)));
  press(first);
  return el("div", { class: "choice", role: "group", "aria-label": label }, el("span", {}, label), ...buttons);
}

/**
 * @param {string} label
 * @param {(text: string) => void} search Gets the text in lower case.
 */
export function searchBox(label, search) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: false });
  input.addEventListener("input", () => search(input.value.trim().toLowerCase()));
  return input;
}

/**
 * Makes a group one stop for the Tab key, in which the arrow keys move.
 * @param {HTMLElement} group
 * @param {string} selector
 */
export function roving(group, selector) {
  const items = () => /** @type {HTMLElement[]} */ ([...group.querySelectorAll(selector)]);
  group.addEventListener("focusin", (event) => {
    if (!items().some((item) => item === event.target)) return;
    items().forEach((item) => (item.tabIndex = item === event.target ? 0 : -1));
  });
  group.addEventListener("keydown", (event) => {
    const all = items();
    const at = all.findIndex((item) => item === event.target);
    /** @type {Record<string, number>} */
    const moves = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 };
    if (at < 0 || !(event.key in moves)) return;
    event.preventDefault();
    all[moves[event.key]]?.focus();
  });
}

/** @param {[swatch: string, label: string][]} entries */
export function legend(entries) {
  const keys = entries.map(([swatch, label]) => el("span", {}, el("i", { class: swatch }), label));
  return el("div", { class: "legend" }, ...keys);
}
