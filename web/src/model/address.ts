// Keeps the view in the URL's fragment, so that reloading or sharing it restores the view.
import type { Range } from "../base/time";
import { keyOf, type Placed } from "./report";
import { session } from "./session";
import { shell } from "./shell";
import { PAGES, PANELS, type Workspace } from "./workspace";

/** Browsers refuse to change the URL on every frame. */
const WRITE_EVERY_MS = 150;
const MAX_LISTED = 100;

/** A fragment that waits for its tab to finish opening. */
let pending: URLSearchParams | undefined;
let restoring = false;
let isDue = false;

const rangeText = (range: Range): string => `${range.start},${range.end}`;
const listText = (keys: Iterable<string>): string => [...keys].slice(-MAX_LISTED).join(",");

function parseRange(text: string | null): Range | undefined {
  const [, start, end] = /^(-?\d+),(-?\d+)$/.exec(text ?? "") ?? [];
  return start && end && BigInt(start) < BigInt(end)
    ? { start: BigInt(start), end: BigInt(end) }
    : undefined;
}

function describe(workspace: Workspace): Record<string, string | false | undefined> {
  const { view, rows, search, box, analyses } = workspace;
  return {
    page: workspace.page !== "timeline" && workspace.page,
    time: !view.isWhole && rangeText(view.range),
    scroll: workspace.scrollTop >= 1 && `${Math.round(workspace.scrollTop)}`,
    selected: listText(workspace.selected.map(keyOf)),
    box: box && rangeText(box.range),
    boxed: box?.rows.join(","),
    marks: listText(workspace.marks.map(keyOf)),
    pinned: listText(rows.pinned),
    toggled: listText(rows.toggled),
    panel: workspace.panel !== "findings" && (workspace.panel ?? "none"),
    search: search.text,
    regex: search.regex && "1",
    case: search.matchCase && "1",
    path: workspace.showsCriticalPath && "1",
    statistic: analyses.statistics.name,
    rule: analyses.rules.name,
  };
}

async function fetchEvents(workspace: Workspace, keys: string[]): Promise<Placed[]> {
  const wanted = keys.flatMap((key) => {
    const [, report, id] = /^(\d+)\.(\d+)$/.exec(key) ?? [];
    const member = workspace.memberOf(Number(report));
    return member ? workspace.fetchEvent(member, Number(id)) : [];
  });
  const results = await Promise.allSettled(wanted);
  return results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
}

async function restore(workspace: Workspace, from: URLSearchParams): Promise<void> {
  const list = (name: string) => from.get(name)?.split(",") ?? [];
  const box = parseRange(from.get("box"));
  workspace.page = PAGES.find((page) => page === from.get("page")) ?? "timeline";
  workspace.panel = PANELS.find((panel) => panel === (from.get("panel") ?? "findings"));
  workspace.view.set(parseRange(from.get("time")) ?? workspace.view.limits);
  workspace.scrollTop = Number(from.get("scroll")) || 0;
  workspace.box = box && { range: box, rows: list("boxed") };
  workspace.rows.pinned = list("pinned");
  workspace.rows.setToggled(list("toggled"));
  workspace.showsCriticalPath = from.has("path");
  workspace.analyses.statistics.name = from.get("statistic") ?? undefined;
  workspace.analyses.rules.name = from.get("rule") ?? undefined;
  const text = from.get("search") ?? "";
  workspace.search.set({ text, regex: from.has("regex"), matchCase: from.has("case") });
  workspace.selected = await fetchEvents(workspace, list("selected"));
  workspace.marks = await fetchEvents(workspace, list("marks"));
}

export function readAddress(): void {
  pending = new URLSearchParams(location.hash.slice(1));
  const wanted = pending.get("tab");
  const named = session.tabs.find(({ id }) => `${id}` === wanted);
  const first = session.tabs.find(({ workspace }) => workspace.stack) ?? session.tabs[0];
  const isPage = wanted === "home" || wanted === "projects";
  session.active = isPage ? wanted : ((named ?? first)?.id ?? "home");
  if (!named) pending = undefined;
}

function writeAddress(): void {
  isDue = false;
  if (pending || restoring || !session.info) return;
  const state = { tab: `${session.active}`, ...(session.workspace && describe(session.workspace)) };
  const fragment = Object.entries(state)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${encodeURIComponent(value).replaceAll("%2C", ",")}`)
    .join("&");
  if (location.hash.slice(1) !== fragment) history.replaceState(null, "", `#${fragment}`);
}

/** Call it before every frame. */
export function syncAddress(): void {
  if (pending && pending.get("tab") !== `${session.active}`) pending = undefined;
  if (pending && session.workspace) {
    restoring = true;
    const restored = restore(session.workspace, pending).finally(() => {
      restoring = false;
    });
    shell.attempt(restored);
    pending = undefined;
  }
  if (!isDue) setTimeout(writeAddress, WRITE_EVERY_MS);
  isDue = true;
}
