// What the pointer does on the rows and the ruler.
import { get } from "../api/client";
import type { EventInfo } from "../api/types";
import { clamp } from "../base/format";
import { between, length, type Range, shifted } from "../base/time";
import { keyOf, type Placed } from "../model/report";
import { shell } from "../model/shell";
import { padded, type Scale } from "../model/view";
import type { Box, Tool, Workspace } from "../model/workspace";
import { rowMenu, selectionMenu } from "./menus";
import type { Scene } from "./scene";

const DRAG_THRESHOLD = 4;
const ZOOM_PER_PIXEL = 0.003;
/** A pinch sends many small steps; a wheel, a few large ones. */
const PINCH_GAIN = 4;
const LINE_PIXELS = 30;
const MIDDLE_BUTTON = 1;

interface Point {
  x: number;
  y: number;
}

interface Drag {
  tool: Tool;
  from: Point;
  scale: Scale;
  scrollTop: number;
  moved: boolean;
}

function pointOf(event: MouseEvent): Point {
  const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

export function zoomByWheel(workspace: Workspace, event: WheelEvent, anchor: number): void {
  const pixels = event.deltaY * (event.deltaMode ? LINE_PIXELS : 1);
  const gain = event.ctrlKey && Math.abs(pixels) < LINE_PIXELS ? PINCH_GAIN : 1;
  event.preventDefault();
  workspace.view.zoom(Math.exp(clamp(pixels * gain * ZOOM_PER_PIXEL, -2, 2)), anchor);
}

export class Gestures {
  /** Where the pointer rests on the rows. */
  hover: Point | undefined;
  /** What is being dragged out. */
  box: Box | undefined;
  private drag: Drag | undefined;
  private clicks = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly scene: () => Scene,
  ) {}

  get isPanning(): boolean {
    return this.drag?.tool === "pan";
  }

  handlers(onRuler: boolean): JSX.Handlers<HTMLCanvasElement> {
    return {
      onPointerDown: (event) => this.press(event, onRuler),
      onPointerMove: (event) => this.move(event, onRuler),
      onPointerUp: (event) => this.release(event, onRuler),
      onPointerLeave: () => {
        this.hover = undefined;
      },
      onPointerCancel: () => {
        this.drag = this.box = undefined;
      },
      onWheel: (event) => this.wheel(event, onRuler),
      onDblClick: (event) => (onRuler ? undefined : this.doubleClick(pointOf(event))),
      onContextMenu: (event) => (onRuler ? undefined : shell.attempt(this.menu(event))),
    };
  }

  private toolFor(event: PointerEvent, onRuler: boolean): Tool {
    if (event.shiftKey || event.button === MIDDLE_BUTTON) return "pan";
    return onRuler || event.altKey ? "zoom" : this.workspace.tool;
  }

  private press(event: PointerEvent, onRuler: boolean): void {
    if (event.button > MIDDLE_BUTTON) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    const { scrollTop } = this.workspace;
    const tool = this.toolFor(event, onRuler);
    this.drag = { tool, from: pointOf(event), scale: this.scene().scale, scrollTop, moved: false };
  }

  private move(event: PointerEvent, onRuler: boolean): void {
    const [point, drag] = [pointOf(event), this.drag];
    if (drag)
      drag.moved ||= Math.hypot(point.x - drag.from.x, point.y - drag.from.y) > DRAG_THRESHOLD;
    this.hover = onRuler || drag?.moved ? undefined : point;
    if (!drag?.moved) return;
    const { scale, from, tool } = drag;
    if (tool === "pan") {
      this.workspace.view.set(shifted(scale.range, scale.time(from.x) - scale.time(point.x)));
      if (!onRuler) this.workspace.scrollTop = Math.max(drag.scrollTop + from.y - point.y, 0);
      return;
    }
    const range = between(
      scale.time(from.x),
      this.scene().scale.time(clamp(point.x, 0, scale.width)),
    );
    const startY = from.y + drag.scrollTop - this.workspace.scrollTop;
    this.box = { range, rows: tool === "select" ? this.rowsBetween(startY, point.y) : [] };
  }

  private rowsBetween(from: number, to: number): string[] {
    const scene = this.scene();
    const [low, high] = [Math.min(from, to), Math.max(from, to)];
    const keys = scene.bands
      .filter(({ top, height, pinned }) => {
        const floor = pinned || scene.pinnedHeight === 0 ? low : Math.max(low, scene.pinnedHeight);
        return top <= high && top + height > floor && floor <= high;
      })
      .map(({ row }) => row.key);
    return [...new Set(keys)];
  }

  private release(event: PointerEvent, onRuler: boolean): void {
    this.move(event, onRuler);
    const { drag, box } = this;
    this.drag = this.box = undefined;
    if (drag && !drag.moved && !onRuler && event.button === 0)
      shell.attempt(this.click(drag.from, event.ctrlKey || event.metaKey || event.shiftKey));
    if (!box || length(box.range) === 0n) return;
    if (drag?.tool === "zoom") this.workspace.view.glideTo(box.range);
    else this.workspace.selectBox(box);
  }

  private wheel(event: WheelEvent, onRuler: boolean): void {
    const { width } = this.scene();
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (sideways) {
      event.preventDefault();
      const pixels = (event.deltaX || event.deltaY) * (event.deltaMode ? LINE_PIXELS : 1);
      this.workspace.view.pan(pixels / width);
    } else if (onRuler || event.ctrlKey || event.metaKey) {
      zoomByWheel(this.workspace, event, pointOf(event).x / width);
    }
  }

  private async pick({ x, y }: Point): Promise<Placed | undefined> {
    const hit = this.scene().hitAt(x, y);
    if (!hit) return undefined;
    const { member, id } = hit.band.row;
    const query = { tracks: id, start: hit.range.start, end: hit.range.end + 1n, name: hit.name };
    const { event } = await get<{ event: EventInfo | null }>(member.report.route("pick", query));
    return event ? { member, event } : undefined;
  }

  private async click(point: Point, adding: boolean): Promise<void> {
    const { workspace } = this;
    const click = ++this.clicks;
    const band = this.scene().bandAt(point.y);
    const placed = await this.pick(point);
    if (adding && placed) workspace.toggleSelected(placed);
    if (adding || click !== this.clicks) return;
    workspace.clearSelection();
    workspace.rows.current = band?.row;
    if (placed) workspace.select(placed);
  }

  private doubleClick({ x, y }: Point): void {
    const { rows, view } = this.workspace;
    const [hit, row] = [this.scene().hitAt(x, y), this.scene().bandAt(y)?.row];
    const range: Range | undefined = hit?.band.row.member.toAxis(hit.range);
    if (range) view.glideTo(padded(range, 0.15));
    else if (row && rows.isCollapsed(row)) rows.setCollapsed(row, false);
  }

  private async menu(event: MouseEvent): Promise<void> {
    event.preventDefault();
    const { workspace } = this;
    const point = pointOf(event);
    const row = this.scene().bandAt(point.y)?.row;
    const placed = await this.pick(point);
    if (placed && !workspace.selected.some((one) => keyOf(one) === keyOf(placed)))
      workspace.select(placed);
    this.hover = undefined;
    if (row)
      shell.openMenu(event, [
        ...(placed ? selectionMenu(workspace) : []),
        placed && "-",
        ...rowMenu(workspace, row),
      ]);
  }
}
