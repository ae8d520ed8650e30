// Starts `sonde view` and drives its page in Chromium. tests/test_viewer_page.py sets the
// environment: SONDE, SONDE_SHARED and CHROMIUM.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = Number(process.env.SONDE_PATIENCE_MS ?? 90_000);
const SERVER_LIFE_MS = 1_200_000;

export const trace = (name) => join(process.env.SONDE_SHARED, "traces", name);

export function launchBrowser() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-quic", "--disable-gpu", "--enable-precise-memory-info"],
  });
}

/** Retries an assertion until it holds, since the page answers a moment after each action. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (failure) {
      if (Date.now() > deadline) throw failure;
      await sleep(30);
    }
  }
}

export class Viewer {
  complaints = [];

  /** The server runs in a new folder, which also holds its recent files and projects. */
  constructor() {
    this.folder = mkdtempSync(join(tmpdir(), "sonde-view-"));
    const env = { ...process.env, XDG_STATE_HOME: this.folder, XDG_DATA_HOME: this.folder };
    this.options = { cwd: this.folder, env, timeout: SERVER_LIFE_MS };
  }

  /** Runs another command, for the figures that the page must agree with. */
  sonde(...words) {
    const options = { ...this.options, encoding: "utf8", stdio: "pipe", maxBuffer: Infinity };
    return execFileSync(process.env.SONDE, words, options);
  }

  async serve(...words) {
    await this.stopServer();
    const options = { ...this.options, stdio: ["ignore", "pipe", "inherit"] };
    this.server = spawn(process.env.SONDE, ["view", "--no-open", ...words], options);
    for await (const line of createInterface(this.server.stdout)) {
      this.url = line;
      return;
    }
    assert.fail("the server printed no URL");
  }

  async open(browser, options = {}) {
    await this.page?.context().close();
    const defaults = { viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" };
    this.page = await (await browser.newContext({ ...defaults, ...options })).newPage();
    this.page.setDefaultTimeout(PATIENCE_MS);
    this.page.on("console", (message) => this.complaints.push(message.text()));
    this.page.on("pageerror", (error) => this.complaints.push(error.stack));
    await this.page.goto(this.url);
  }

  async stopServer() {
    if (this.server?.kill()) await once(this.server, "exit");
  }

  async close() {
    await this.page?.context().close();
    await this.stopServer();
    rmSync(this.folder, { recursive: true });
  }

  /** Waits until nothing has been loading for a few frames. */
  settle() {
    return this.page.evaluate(async () => {
      const busy = ".app:not([data-requests='0']), [aria-busy='true'], .loading";
      for (let quiet = 0; quiet < 3; quiet = document.querySelector(busy) ? 0 : quiet + 1)
        await new Promise(requestAnimationFrame);
    });
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  async show(list, name) {
    await this.page.getByRole("tablist", { name: list }).getByRole("tab", { name }).click();
    await this.settle();
  }

  async choose(name) {
    await this.page.getByRole("menuitem", { name, exact: true }).click();
    await this.settle();
  }

  async press(key) {
    await this.page.keyboard.press(key);
    await this.settle();
  }

  row(name) {
    return this.page.getByRole("treeitem").filter({ hasText: name }).first();
  }

  /** The value beside a name in a list of facts or figures. */
  fact(name) {
    return this.page
      .locator(`dt:text-is(${JSON.stringify(name)}) + dd`)
      .first()
      .innerText();
  }

  cells(index) {
    return this.page.locator(`[aria-rowindex="${index + 2}"] > *`).allInnerTexts();
  }

  /** The stretch of the time axis that is on the screen. */
  async view() {
    await this.settle();
    const { start, end } = await this.page.locator(".timeline").evaluate((e) => ({ ...e.dataset }));
    return { start: BigInt(start), end: BigInt(end), span: BigInt(end) - BigInt(start) };
  }

  /** Where a time is on the first lane of a row. */
  async pointAt(time, rowName) {
    const { start, span } = await this.view();
    const canvas = await this.page.locator("canvas.events").boundingBox();
    const { y } = await this.row(rowName).boundingBox();
    return { x: canvas.x + (canvas.width * Number(time - start)) / Number(span), y: y + 11 };
  }

  async drag(from, to) {
    const { mouse } = this.page;
    await mouse.move(from.x, from.y);
    await mouse.down();
    await mouse.move(to.x, to.y, { steps: 3 });
    await mouse.up();
    await this.settle();
  }

  /** The colours of a stretch of one line of the rows' canvas. */
  pixels({ x, y }, width) {
    return this.page.locator("canvas.events").evaluate(
      (canvas, [x, y, width]) => {
        const { left, top } = canvas.getBoundingClientRect();
        // Reading the page's own canvas again and again would draw a warning.
        const copy = new OffscreenCanvas(width, 1).getContext("2d");
        copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
        return [...new Uint32Array(copy.getImageData(0, 0, width, 1).data.buffer)];
      },
      [x, y, width],
    );
  }

  async search(text) {
    await this.page.getByLabel("Search events and rows").fill(text);
    await this.press("Enter");
  }

  /** Reloads once the URL has caught up with the last action. */
  async reload(expected) {
    await eventually(() => assert.match(this.page.url(), expected));
    await this.page.reload();
    await this.settle();
  }
}
