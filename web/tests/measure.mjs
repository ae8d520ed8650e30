// One visit to a report, for bench/bench_view.py. Usage: node measure.mjs move|work REPORT
import { readFileSync } from "node:fs";
import { eventually, launchBrowser, Viewer } from "./driver.mjs";

const ZOOM_STEPS = 24;

/** Zooms in step by step and pans at each depth, timing each until its picture is up to date. */
async function moveInPage(steps) {
  const timeline = document.querySelector(".timeline");
  const canvas = document.querySelector("canvas.events");
  const { x, y, width } = canvas.getBoundingClientRect();
  const wheel = async (change) => {
    await new Promise((resume) => setTimeout(resume, 30));
    const began = performance.now();
    const place = { clientX: x + 0.4 * width, clientY: y + 50, cancelable: true };
    canvas.dispatchEvent(new WheelEvent("wheel", { ...place, ...change }));
    do await new Promise(requestAnimationFrame);
    while (timeline.ariaBusy === "true");
    return performance.now() - began;
  };
  const result = { zoom: [], pan: [], heap: 0 };
  performance.clearResourceTimings();
  for (let step = 0; step < steps; step++) {
    result.zoom.push(await wheel({ deltaY: -200, ctrlKey: true }));
    result.pan.push(await wheel({ deltaX: (step % 2 ? -0.4 : 0.4) * width }));
    result.heap = Math.max(result.heap, performance.memory.usedJSHeapSize);
  }
  const fetched = performance.getEntriesByType("resource").map(({ name }) => name);
  return { ...result, urls: fetched.filter((url) => url.includes("viewport")) };
}

/** What reads the whole report. */
async function work(viewer) {
  const { page } = viewer;
  const tasks = {
    search: () => viewer.search("cudaLaunchKernel"),
    "event list": () => viewer.show("Panels", "Events"),
    "sorting it by duration": () => viewer.button("Duration").click(),
    "sorting it by name": () => viewer.button("Name").click(),
    "scrolling to its end": () => page.getByRole("grid").press("End"),
    statistics: () => viewer.show("Views", "Statistics"),
    summary: () => viewer.show("Views", "Summary"),
  };
  const seconds = {};
  for (const [name, task] of Object.entries(tasks)) {
    const began = performance.now();
    await task();
    await viewer.settle();
    seconds[name] = (performance.now() - began) / 1000;
    if (await page.getByRole("alert").count()) throw new Error(`${name} failed`);
  }
  return { seconds, heap: await page.evaluate(() => performance.memory.usedJSHeapSize) };
}

const [tour, report] = process.argv.slice(2);
const browser = await launchBrowser();
const viewer = new Viewer();
try {
  const began = performance.now();
  await viewer.serve(report);
  const startMs = performance.now() - began;
  // The findings of the smaller report would be worked out unasked, and slow it alone.
  viewer.url += "#tab=1&panel=details";
  await viewer.open(browser, { viewport: { width: 1920, height: 1080 } });
  const { page } = viewer;
  const painted = () => performance.getEntriesByName("sonde-first-paint")[0]?.startTime;
  const paint = [
    startMs + (await eventually(async () => (await page.evaluate(painted)).valueOf())),
  ];
  await viewer.settle();
  const result = await (tour === "move" ? page.evaluate(moveInPage, ZOOM_STEPS) : work(viewer));
  const status = readFileSync(`/proc/${viewer.server.pid}/status`, "utf8");
  const peak = Number(/VmHWM:\s*(\d+)/.exec(status)[1]);
  console.log(JSON.stringify({ ...result, paint, peak }));
} finally {
  await viewer.close();
  await browser.close();
}
