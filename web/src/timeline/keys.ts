// The timeline's keys. pages/help.tsx describes them.
import { get } from "../api/client";
import type { EventPage } from "../api/types";
import { clamp } from "../base/format";
import { redraw } from "../base/redraw";
import { shell } from "../model/shell";
import type { Workspace } from "../model/workspace";

const ZOOM_PER_SECOND = 12;
const SCREENS_PER_SECOND = 1.2;
/** A tap moves as far as holding the key this long. */
const TAP_S = 0.08;
/** By place on the keyboard, so that they lie together in every layout. */
const HELD_KEYS = ["KeyW", "KeyA", "KeyS", "KeyD"];

export function isTyping(event: KeyboardEvent): boolean {
  const fields = "input:not([type=range], [type=checkbox]), textarea, select, dialog, [role=menu]";
  return event.target instanceof Element && event.target.closest(fields) !== null;
}

/** Selects the next or the previous event of the current row. */
async function stepEvent(workspace: Workspace, direction: 1 | -1): Promise<void> {
  const { primary, rows, view } = workspace;
  const row = rows.current ?? (primary && rows.find(primary.member, primary.event.track));
  if (!row?.hasEvents) return;
  const { member, id: tracks } = row;
  const from =
    primary?.member === member && primary.event.track === tracks ? primary.event : undefined;
  const place = from ? { id: from.id } : { time: member.fromAxis(view.range).start };
  const { index } = await get<{ index: number | null }>(
    member.report.route("event-index", { tracks, ...place }),
  );
  if (index === null) return;
  const offset = Math.max(index + (from ? direction : 0), 0);
  const [event] = (
    await get<EventPage>(member.report.route("events", { tracks, offset, limit: 1 }))
  ).events;
  if (event) workspace.goTo({ member, event });
}

/** Follows the arrow from or to the selected event. */
function followArrow(workspace: Workspace, relations: string[]): void {
  const { primary } = workspace;
  const event =
    primary && workspace.related(primary).value?.find((one) => relations.includes(one.relation));
  if (event) workspace.goTo({ member: primary.member, event });
}

function stepRow(workspace: Workspace, by: number): void {
  const { shown, current } = workspace.rows;
  const row = shown[clamp((current ? shown.indexOf(current) : -1) + by, 0, shown.length - 1)];
  if (row) workspace.revealRow(row);
}

function fold(workspace: Workspace, collapse: boolean): void {
  const { rows } = workspace;
  const row = rows.current;
  if (row?.canCollapse && rows.isCollapsed(row) !== collapse) rows.setCollapsed(row, collapse);
  else if (collapse && row?.parent) workspace.revealRow(row.parent);
}

function commandFor(workspace: Workspace, key: string): (() => void) | undefined {
  const { view, rows } = workspace;
  const row = rows.current;
  const commands: Record<string, () => void> = {
    "+": () => workspace.zoom(0.5),
    "=": () => workspace.zoom(0.5),
    "-": () => workspace.zoom(2),
    "0": () => view.glideTo(view.limits),
    f: () => workspace.zoomToSelection(),
    m: () => workspace.toggleMarks(workspace.selected),
    p: () => row && rows.togglePin(row),
    l: () => row && workspace.showInList(row, row.children.length > 0),
    c: () => {
      workspace.showsCriticalPath = !workspace.showsCriticalPath;
    },
    q: () => {
      workspace.panel = workspace.panel ? undefined : "details";
    },
    ",": () => shell.attempt(stepEvent(workspace, -1)),
    ".": () => shell.attempt(stepEvent(workspace, 1)),
    "[": () => followArrow(workspace, ["launch", "flow_from"]),
    "]": () => followArrow(workspace, ["work", "flow_to"]),
    escape: () => workspace.clearSelection(),
    arrowup: () => stepRow(workspace, -1),
    arrowdown: () => stepRow(workspace, 1),
    arrowleft: () => fold(workspace, true),
    arrowright: () => fold(workspace, false),
  };
  return commands[key.toLowerCase()];
}

export class Keys {
  private readonly held = new Set<string>();
  private readonly listening = new AbortController();
  private moving = false;

  /** `anchor` gives the pointer's place across the screen, from 0 to 1. */
  constructor(
    private readonly workspace: Workspace,
    private readonly anchor: () => number,
  ) {
    const { signal } = this.listening;
    addEventListener("keydown", (event) => this.press(event), { signal });
    addEventListener("keyup", (event) => this.held.delete(event.code), { signal });
    addEventListener("blur", () => this.held.clear(), { signal });
  }

  stop(): void {
    this.listening.abort();
    this.held.clear();
  }

  private press(event: KeyboardEvent): void {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping(event))
      return;
    if (HELD_KEYS.includes(event.code)) {
      this.hold(event.code);
      return;
    }
    const inPanel = event.target instanceof Element && event.target.closest(".drawer, input");
    const command = commandFor(this.workspace, event.key);
    if (!command || (inPanel && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    command();
    redraw();
  }

  private hold(code: string): void {
    if (this.held.has(code)) return;
    this.held.add(code);
    this.move(TAP_S);
    if (this.moving) return;
    this.moving = true;
    let last = performance.now();
    const frame = () => {
      const now = performance.now();
      this.move(Math.min((now - last) / 1000, TAP_S));
      last = now;
      this.moving = this.held.size > 0;
      if (this.moving) requestAnimationFrame(frame);
    };
    requestAnimationFrame(frame);
  }

  private move(seconds: number): void {
    const along = (more: string, less: string) =>
      Number(this.held.has(more)) - Number(this.held.has(less));
    const [zoom, pan] = [along("KeyS", "KeyW"), along("KeyD", "KeyA")];
    if (zoom) this.workspace.view.zoom(ZOOM_PER_SECOND ** (zoom * seconds), this.anchor());
    if (pan) this.workspace.view.pan(pan * SCREENS_PER_SECOND * seconds);
    redraw();
  }
}
