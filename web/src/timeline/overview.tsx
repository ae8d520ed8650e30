// The whole run in one strip, with a window that shows and moves the view.
import { Component, h } from "preact";
import { clamp } from "../base/format";
import { between, length, type Range, shifted } from "../base/time";
import { rangeOf } from "../model/report";
import { Scale } from "../model/view";
import { centredOn, type Workspace } from "../model/workspace";
import { prepare, Staleness, theme, withAlpha } from "./canvas";
import { zoomByWheel } from "./gestures";
import { paintActivity } from "./paint_rows";
import { Sources } from "./scene";

const HEIGHT = 40;
const GRIP = 5;

type Part = "start" | "end" | "window" | "outside";
const CURSORS = { start: "ew-resize", end: "ew-resize", window: "grab", outside: "crosshair" };

export class Overview extends Component<{ workspace: Workspace; width: number }> {
  private readonly sources = new Sources();
  private drag: { part: Part; x: number; range: Range; moved: boolean } | undefined;
  private readonly staleness = new Staleness();
  private hovered: Part = "outside";

  override componentDidUpdate(): void {
    const { workspace, width } = this.props;
    if (width <= 0) return;
    const { scale } = this;
    const replies = workspace.members.map((member) => {
      const { tiles } = this.sources.of(member);
      tiles.want(scale, [], [0]);
      return tiles.replies;
    });
    if (!this.staleness.check(width, workspace.view.range, workspace.marks, ...replies)) return;
    const { surface, accent, mark } = theme();
    const context = prepare(this.base as HTMLCanvasElement, width, HEIGHT, surface);
    const height = (HEIGHT - 6) / workspace.members.length;
    workspace.members.forEach((member, place) => {
      const tile = this.sources.of(member).tiles.activity.get(0);
      if (tile) paintActivity(context, tile, member, scale, { top: 4 + place * height, height });
    });
    if (!workspace.view.isWhole) {
      const left = Math.round(scale.x(workspace.view.range.start));
      const right = Math.round(scale.x(workspace.view.range.end));
      context.fillStyle = surface;
      withAlpha(context, 0.62, () => {
        context.fillRect(0, 0, left, HEIGHT);
        context.fillRect(right, 0, width - right, HEIGHT);
      });
      context.fillStyle = context.strokeStyle = accent;
      context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), HEIGHT - 1);
      for (const x of [left - 3, right]) context.fillRect(x, HEIGHT / 2 - 8, 3, 16);
    }
    context.fillStyle = mark;
    for (const marked of workspace.marks)
      context.fillRect(scale.x(rangeOf(marked).start) - 1, 0, 2, HEIGHT);
  }

  private get scale(): Scale {
    return new Scale(this.props.workspace.view.limits, this.props.width);
  }

  private partAt(x: number): Part {
    const { view } = this.props.workspace;
    const [left, right] = [this.scale.x(view.range.start), this.scale.x(view.range.end)];
    if (view.isWhole || x < left - GRIP || x > right + GRIP) return "outside";
    if (right - left < 3 * GRIP) return "window";
    if (x < left + GRIP) return "start";
    return x > right - GRIP ? "end" : "window";
  }

  private move(x: number): void {
    const { drag, scale } = this;
    if (!drag) this.hovered = this.partAt(x);
    if (!drag || (!drag.moved && Math.abs(x - drag.x) < 3)) return;
    drag.moved = true;
    const [from, to] = [scale.time(drag.x), scale.time(clamp(x, 0, scale.width))];
    const ranges = {
      start: between(to, drag.range.end),
      end: between(drag.range.start, to),
      window: shifted(drag.range, to - from),
      outside: between(from, to),
    };
    this.props.workspace.view.set(ranges[drag.part]);
  }

  private release(): void {
    const { drag } = this;
    this.drag = undefined;
    if (!drag || drag.moved) return;
    const time = this.scale.time(drag.x);
    this.props.workspace.view.glideTo(centredOn(between(time, time), length(drag.range)));
  }

  render() {
    const { workspace, width } = this.props;
    return (
      <canvas
        class="overview"
        aria-label="Overview of the whole run"
        style={{ width, height: HEIGHT, cursor: CURSORS[this.hovered] }}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          const x = event.offsetX;
          this.drag = { part: this.partAt(x), x, range: workspace.view.range, moved: false };
        }}
        onPointerMove={(event) => this.move(event.offsetX)}
        onPointerUp={() => this.release()}
        onWheel={(event) => zoomByWheel(workspace, event, 0.5)}
      />
    );
  }
}
