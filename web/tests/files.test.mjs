import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { eventually, trace } from "./driver.mjs";
import { amount, browser, nanoseconds, scenario, write } from "./suite.mjs";

const NVIDIA = trace("kineto-nvidia/h100-bert-small.json.gz");
const AMD = trace("kineto-amd/mi300x-bert-small.json.gz");

async function openPath(viewer, path) {
  await viewer.button("Open a file").click();
  await viewer.page.getByLabel("Path").fill(path);
  await viewer.press("Enter");
}

scenario("files open in tabs, fail with a reason, and are remembered", async (viewer) => {
  writeFileSync(join(viewer.folder, "notes.txt"), "not a trace\n");
  const page = await viewer.start();
  await page.getByText("The files that you open will be listed here.").waitFor();
  await page.getByText("Open a trace").click();
  await page.getByLabel("Path").fill(`${dirname(AMD)}/`);
  await page.getByText("mi300x-bert-small.json.gz").dblclick();
  await viewer.row("MI300X").waitFor();

  await openPath(viewer, "notes.txt");
  assert.match(await page.locator(".state.failed").innerText(), /notes.txt could not be opened/);
  await viewer.button("Close this tab").click();
  await viewer.row("MI300X").waitFor();
  await viewer.button("Close mi300x-bert-small.json.gz").click();
  await page.getByLabel("Recent files").getByText("mi300x-bert-small.json.gz").click();
  await viewer.row("MI300X").waitFor();
  assert.equal(await page.locator(".file-tab").count(), 1);
});

scenario("the page is there while a trace is still being read", async (viewer) => {
  const pipe = join(viewer.folder, "slow");
  execFileSync("mkfifo", [pipe]);
  await viewer.serve(pipe);
  await viewer.open(browser);
  await viewer.page.getByText("Opening slow…").waitFor();
  writeFileSync(pipe, readFileSync(AMD));
  await viewer.row("MI300X").waitFor();
});

scenario("two reports share an axis, with an offset, a diff and a file", async (viewer) => {
  let page = await viewer.start(NVIDIA, AMD);
  const startOfFirstLaunch = async () => {
    await viewer.press("0");
    await viewer.search("hipMemcpyWithStream");
    await viewer.show("Panels", "Details");
    assert.equal(await viewer.fact("Report"), "mi300x-bert-small.json.gz");
    return nanoseconds(await viewer.fact("Start"));
  };
  await viewer.button("Compare").click();
  await viewer.row("H100").waitFor();
  const before = await startOfFirstLaunch();
  await page.getByLabel("Offset of mi300x").fill("1.5ms");
  await viewer.press("Enter");
  assert.equal(nanoseconds(await viewer.fact("Start")), before + 1_500_000);

  await viewer.show("Views", "Diff");
  await viewer.show("Tables of the diff", "Ops");
  const [op] = JSON.parse(viewer.sonde("diff", "-f", "json", NVIDIA, AMD)).ops;
  const cells = await viewer.cells(0);
  assert.ok(cells.includes(op.Name) && cells.map(amount).includes(op["After (ns)"]));

  await viewer.button("Save…").click();
  await viewer.button("Save").click();
  await page.getByText("Saved as").waitFor();
  page = await viewer.start("comparison.sonde-multi");
  assert.equal(await page.getByLabel("Offset of mi300x").inputValue(), "1.5 ms");
  assert.equal(await startOfFirstLaunch(), before + 1_500_000);
});

scenario("the ranks of a job stack on one axis", async (viewer) => {
  for (const rank of [0, 1]) {
    const traceEvents = [
      { ph: "X", cat: "cpu_op", name: `work${rank}`, pid: 1, tid: 1, ts: 5000 + 70 * rank, dur: 9 },
    ];
    const job = { schemaVersion: 1, distributedInfo: { backend: "gloo", rank }, traceEvents };
    writeFileSync(join(viewer.folder, `rank${rank}.json`), JSON.stringify(job));
  }
  const page = await viewer.start();
  await viewer.button("Open a file").click();
  await page.getByLabel("Choose rank0.json").check();
  await page.getByLabel("Choose rank1.json").check();
  await page.getByLabel("How to open them").selectOption("merge");
  await viewer.button("Open 2").click();
  await viewer.row("Rank 1").waitFor();
  const starts = [];
  for (const name of ["work0", "work1"]) {
    await viewer.search(name);
    starts.push(nanoseconds(await viewer.fact("Start")));
  }
  assert.equal(starts[1] - starts[0], 70_000);
});

scenario("a project records an OpenCL program and keeps its runs", async (viewer) => {
  const program = join(dirname(process.env.SONDE), "../examples/heat");
  let page = await viewer.start();
  await viewer.button("Projects").click();
  await page.getByLabel("Command").fill(program);
  await page.getByLabel("Environment").fill("POCL_MAX_PTHREAD_COUNT=1");
  await page.getByLabel("OpenCL").check();
  await page.getByLabel("Name").fill("Heat");
  await viewer.button("Record").click();
  await viewer.row("Device 0").waitFor();
  await viewer.show("Views", "Summary");
  assert.equal(await viewer.fact("Command"), program);
  assert.equal(await viewer.fact("Traced"), "opencl");

  page = await viewer.start();
  await viewer.button("Projects").click();
  await page.getByLabel("Projects").getByText("Heat").click();
  await eventually(async () =>
    assert.equal(await page.getByLabel("Command").inputValue(), program),
  );
  assert.match(await page.getByLabel("Runs").innerText(), /Exit status 0/);
  await viewer.button("Open run 1").click();
  await viewer.row("Device 0").waitFor();
});

scenario("the page says when its token is wrong or its server has gone", async (viewer) => {
  const page = await viewer.start(write(viewer, "one.json", [{ name: "a", ts: 0, dur: 5 }]));
  const url = viewer.url;
  await viewer.stopServer();
  await viewer.button("Zoom in").click();
  await page.getByText("The server does not answer").waitFor();

  await viewer.serve();
  viewer.url = viewer.url.replace(/\?.*/, new URL(url).search);
  await viewer.open(browser);
  await viewer.page.getByText("the token is missing or wrong").waitFor();
  // The browser itself logs each failed request.
  viewer.complaints = viewer.complaints.filter((text) => !text.startsWith("Failed to load"));
});
