// What the tests share: one browser, a check of the console, and traces read without Sonde.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { launchBrowser, trace, Viewer } from "./driver.mjs";

export const browser = await launchBrowser();
after(() => browser.close());

/** A test with a viewer of its own, whose console must stay empty. */
export function scenario(name, body) {
  test(name, async () => {
    const viewer = new Viewer();
    viewer.start = async (...words) => {
      await viewer.serve(...words);
      await viewer.open(browser);
      await viewer.settle();
      return viewer.page;
    };
    try {
      await body(viewer);
      assert.deepEqual(viewer.complaints, []);
    } finally {
      await viewer.close();
    }
  });
}

export function write(viewer, name, events) {
  const complete = events.map((event) => ({ ph: "X", pid: 1, tid: 1, ...event }));
  writeFileSync(join(viewer.folder, name), JSON.stringify(complete));
  return name;
}

export const ALEXNET = trace("kineto-nvidia/a100-alexnet-syncs.json.gz");

/** Its times are whole microseconds, which a number holds exactly. */
export const alexnet = JSON.parse(gunzipSync(readFileSync(ALEXNET))).traceEvents;
export const kernels = alexnet.filter(({ cat }) => cat === "kernel").sort((a, b) => a.ts - b.ts);
export const longest = kernels.reduce((a, b) => (b.dur > a.dur ? b : a));

/** Reads a time as the page shows it. */
export function nanoseconds(text) {
  const [, number, unit] = /^([\d.]+) (ns|µs|ms|s)$/.exec(text);
  return Math.round(Number(number) * 1000 ** ["ns", "µs", "ms", "s"].indexOf(unit));
}

export const amount = (text) => Number(text.replace(/[^\d.]/g, ""));

/** Selects the longest kernel through the event list, and gives its start on the axis. */
export async function selectLongest(viewer) {
  await viewer.show("Panels", "Events");
  await viewer.button("Filter by column").click();
  await viewer.page.getByLabel("Filter Kind").fill("kernel");
  await viewer.button("Duration").click();
  await viewer.settle();
  await viewer.page.locator('[aria-rowindex="2"]').click();
  await viewer.show("Panels", "Details");
  return BigInt(nanoseconds(await viewer.fact("Start")));
}
