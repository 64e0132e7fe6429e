// Uses two exported pages as a reader would, by keyboard: `node drive.mjs SHOP.html DEMO.html HOSTILE_NAME`.

import assert from "node:assert/strict";
import { launch } from "./browser.mjs";

const [shop, demo, hostileName] = process.argv.slice(2);
const tab = await launch();

/** The rows of the first table, as text. @returns {Promise<string[]>} */
const rows = () =>
  tab.evaluate("[...document.querySelector('tbody').rows].map((row) => row.innerText.trim().replace(/\\s+/g, ' '))");

/** An element's left edge and width, in 64ths of its parent's width. */
const span = (/** @type {string} */ selector) =>
  tab.evaluate(`(() => {
    const element = document.querySelector(${JSON.stringify(selector)});
    const [box, parent] = [element, element.parentElement].map((each) => each.getBoundingClientRect());
    return [box.left - parent.left, box.width].map((length) => Math.round((64 * length) / parent.width));
  })()`);

async function findingsComeFirst() {
  assert.ok((await tab.texts(".findings h3")).includes("Temporaries"));
  await tab.follow(".findings a", "Leaks");
  assert.deepEqual(await tab.texts(".figures dd"), ["1.6 kB", "320 B", "160 B", "320 B"]);
}

async function typesAreGrids() {
  await tab.follow("nav a", "Types");
  assert.deepEqual(await tab.texts(".offset"), ["0", "64", "128"]);
  assert.deepEqual(await span(".piece.shade5[title^='price']"), [8, 8]);
  assert.match((await tab.texts(".chosen"))[0], /price.*accesses: 201,000.*total\(\) shop\.c:20/);
  await tab.evaluate("document.querySelector('.piece[aria-pressed=true]').focus()");
  await tab.press("ArrowLeft");
  await tab.press("Enter");
  assert.match((await tab.texts(".chosen"))[0], /^id.*false sharing.*fill\(\) shop\.c:10/);
  await tab.use(".choice button", "writes");
  assert.deepEqual(await tab.texts(".piece.shade5 b"), ["id", "price"]);
}

async function namesStayText() {
  await tab.type(".index input", "SCRIPT");
  await tab.use(".entries button:not([hidden])");
  assert.equal((await tab.texts(".open h3"))[0], hostileName);
  assert.equal(await tab.evaluate("document.images.length"), 0);
}

async function tablesSortSearchAndOpen() {
  await tab.follow("nav a", "Members");
  assert.match((await rows())[0], /^order::price 201\.0K/);
  await tab.use("th button", "member");
  assert.match((await rows()).at(-1) ?? "", /^ticks 500/);
  await tab.press("/");
  await tab.send("Input.insertText", { text: "slots" });
  await tab.use(".opener button");
  assert.match((await rows()).join("\n"), /^book::slots\.price 400 .*\n.*total\(\) shop\.c:21 400 [^\n]*$/);
}

async function flamesZoom() {
  await tab.follow("nav a", "Heap");
  assert.deepEqual(await tab.texts(".status").then((texts) => texts[0]), "At the peak, 900.0 µs: 160.0 kB live, 1.2 MB resident");
  assert.deepEqual(await tab.texts(".frame[aria-label^=warehouse]"), ["load_orders()"]);
  await tab.use(".frame", "load_orders");
  assert.deepEqual(await tab.texts(".frame"), ["all", "main()", "warehouse::inventory::load_orders()", "xmalloc()"]);
  assert.deepEqual(await span(".frame:last-child"), [0, 64]);
  await tab.press("Escape");
  assert.deepEqual(await span(".frame:last-child"), [57, 7]);
  await tab.use(".choice button", "innermost");
  await tab.type(".flame input", "parse");
  assert.deepEqual(await tab.texts(".flame .status"), ["Matches: 1.3 MB, 88.9%"]);
  assert.deepEqual((await tab.texts(".frame")).slice(0, 3), ["all", "xmalloc()", "parse()"]);
}

async function threadsHaveLanes() {
  await tab.follow("nav a", "Locks");
  assert.deepEqual(await span(".wait"), [0, 29]);
  await tab.use(".wait");
  assert.deepEqual(await tab.texts(".threads .status"), ["thread 101 waited 900.0 µs for book::mutex, from 5.0 µs"]);
  assert.deepEqual(await span(".wait"), [0, 43]);
}

async function themesSwitch() {
  const background = () => tab.evaluate("getComputedStyle(document.body).backgroundColor");
  const before = await background();
  await tab.use(".theme");
  assert.notEqual(await background(), before);
}

async function adviceStandsBeside() {
  await tab.follow(".findings a[href$='=flow']");
  assert.deepEqual((await tab.texts("figcaption")).map((title) => title.split(/[:,]/)[0]), ["Now", "Advised"]);
  assert.equal((await tab.texts("figure:first-child .line:has(.shade5)")).length, 3);
  assert.equal((await tab.texts("figure:last-child .line:has(.shade5)")).length, 1);
}

/** Presses the first two of each kind of button in every section. */
async function tour() {
  for (const title of await tab.texts("nav a").then((titles) => titles.reverse())) {
    await tab.follow("nav a", title);
    assert.deepEqual(await tab.texts("h2"), [title]);
    await tab.evaluate(`[".entries button", ".piece", ".frame", ".wait", "th button", ".opener button", ".choice button"]
      .forEach((kind) => [0, 1].forEach((index) => document.querySelectorAll(kind)[index]?.click()))`);
    assert.doesNotMatch((await tab.texts("main"))[0], /NaN|undefined/);
  }
}

try {
  await tab.open(shop);
  for (const step of [findingsComeFirst, typesAreGrids, namesStayText, tablesSortSearchAndOpen]) await step();
  for (const step of [flamesZoom, threadsHaveLanes, themesSwitch, tour]) await step();
  await tab.open(demo);
  await adviceStandsBeside();
  await tour();
} finally {
  tab.complaints.forEach((complaint) => console.error(complaint));
  await tab.close();
}
assert.equal(tab.complaints.length, 0);
