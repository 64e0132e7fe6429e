// One tab of headless Chromium, driven over the DevTools pipe so that the test needs no package.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const FLAGS = [
  ...["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"],
  ...["--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--window-size=1360,1000"],
  // Chromium does not start as root with its sandbox.
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

export async function launch() {
  const profile = mkdtempSync(join(tmpdir(), "memops-page-"));
  const child = spawn("chromium", [...FLAGS, `--user-data-dir=${profile}`], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  const [commands, answers] = /** @type {import("node:stream").Duplex[]} */ (child.stdio.slice(3));
  /** @type {Map<number | string, (message: any) => void>} */
  const waiting = new Map();
  /** Console messages, exceptions, and requests for anything but a page itself. @type {string[]} */
  const complaints = [];
  let [unread, lastId] = ["", 0];
  /** @type {string | undefined} */
  let sessionId = undefined;

  answers.setEncoding("utf8").on("data", (chunk) => {
    const texts = (unread + chunk).split("\0");
    unread = texts.pop() ?? "";
    for (const message of texts.map((text) => JSON.parse(text))) {
      const { id, method, params } = message;
      const isFetch = method === "Network.requestWillBeSent" && params.type !== "Document" && !params.request.url.startsWith("data:");
      if (isFetch || ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"].includes(method)) {
        complaints.push(JSON.stringify(params));
      }
      waiting.get(id ?? method)?.(message);
    }
  });

  /** @returns {Promise<any>} */
  async function send(/** @type {string} */ method, params = {}) {
    commands.write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`);
    const { result, error } = await new Promise((resolve) => waiting.set(lastId, resolve));
    if (error || result.exceptionDetails) throw new Error(JSON.stringify([params, error ?? result.exceptionDetails]));
    return result;
  }

  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  sessionId = (await send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
  await Promise.all(["Page", "Runtime", "Log", "Network"].map((domain) => send(`${domain}.enable`)));
  await send("Emulation.setFocusEmulationEnabled", { enabled: true });

  /** @param {string} expression */
  async function evaluate(expression) {
    return (await send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true })).result.value;
  }

  /** The first element that a selector matches, and that holds the text. */
  const find = (/** @type {string} */ selector, text = "") =>
    `[...document.querySelectorAll(${JSON.stringify(selector)})].find((e) => e.textContent.includes(${JSON.stringify(text)}))`;

  /** @param {string} key */
  async function press(key) {
    await send("Input.dispatchKeyEvent", { type: "keyDown", key, text: key === "Enter" ? "\r" : undefined });
    await send("Input.dispatchKeyEvent", { type: "keyUp", key });
  }

  return {
    complaints,
    send,
    evaluate,
    press,
    /** @param {string} path */
    async open(path) {
      const loaded = new Promise((resolve) => waiting.set("Page.loadEventFired", resolve));
      await Promise.all([send("Page.navigate", { url: pathToFileURL(path).href }), loaded]);
    },
    /** Follows a link to another section, by keyboard. */
    async follow(/** @type {string} */ selector, text = "") {
      await evaluate(`${find(selector, text)}.focus(); window.moved = new Promise((done) => (onhashchange = () => done())); 0`);
      await press("Enter");
      await evaluate("moved");
    },
    /** Presses a button, by keyboard. */
    async use(/** @type {string} */ selector, text = "") {
      await evaluate(`${find(selector, text)}.focus()`);
      await press("Enter");
    },
    /** Replaces the text of an input. */
    async type(/** @type {string} */ selector, /** @type {string} */ text) {
      await evaluate(`${find(selector)}.focus(); document.activeElement.select()`);
      await send("Input.insertText", { text });
    },
    /** @returns {Promise<string[]>} */
    texts: (/** @type {string} */ selector) =>
      evaluate(`[...document.querySelectorAll(${JSON.stringify(selector)})].map((e) => e.textContent)`),
    async close() {
      sessionId = undefined;
      await Promise.all([once(child, "exit"), send("Browser.close")]);
      rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}
