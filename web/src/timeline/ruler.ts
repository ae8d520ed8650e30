// The time axis.
import { clamp } from "../base/format";
import {
  floorTo,
  formatExact,
  formatTime,
  HOUR,
  length,
  MINUTE,
  type Range,
  SECOND,
} from "../base/time";
import { rangeOf } from "../model/report";
import type { Scale } from "../model/view";
import type { Workspace } from "../model/workspace";
import { type Context, prepare, theme, withAlpha } from "./canvas";

export const RULER_HEIGHT = 26;
const MIN_TICK_GAP = 100;
const TAG_PADDING = 5;

const decades = (unit: bigint, count: number): bigint[] =>
  Array.from({ length: count }, (_, power) =>
    [1n, 2n, 5n].map((step) => step * unit * 10n ** BigInt(power)),
  ).flat();
const sixtieths = (unit: bigint): bigint[] =>
  [1n, 2n, 5n, 10n, 15n, 30n].map((step) => step * unit);
const STEPS = [...decades(1n, 9), ...sixtieths(SECOND), ...sixtieths(MINUTE), ...decades(HOUR, 8)];

export function ticksOf(scale: Scale): bigint[] {
  const step =
    STEPS.find((one) => Number(one) * scale.pixelsPerNs >= MIN_TICK_GAP) ?? length(scale.range);
  const ticks = [];
  for (let time = floorTo(scale.range.start, step); time <= scale.range.end; time += step)
    ticks.push(time);
  return ticks;
}

/** What the ticks count from, so that their labels stay short however far in the view is. */
export function baseOf(range: Range): bigint {
  const unit = [1000n, 1_000_000n, SECOND].find((one) => one >= length(range));
  return unit && range.start > 0n ? floorTo(range.start, unit) : 0n;
}

/** A label on a coloured ground, kept on the screen. */
function tagAt(context: Context, scale: Scale, centre: number, text: string, color: string) {
  const width = context.measureText(text).width + 2 * TAG_PADDING;
  return { left: clamp(centre - width / 2, 0, scale.width - width), width, text, color };
}

function paintTag(context: Context, { left, width, text, color }: ReturnType<typeof tagAt>): void {
  context.fillStyle = color;
  context.beginPath();
  context.roundRect(left, 4, width, RULER_HEIGHT - 9, 4);
  context.fill();
  context.fillStyle = theme().surface;
  context.fillText(text, left + TAG_PADDING, RULER_HEIGHT / 2);
}

export function paintRuler(
  canvas: HTMLCanvasElement,
  workspace: Workspace,
  scale: Scale,
  measured: Range | undefined,
  pointerX: number | undefined,
): void {
  const { raised, line, muted, accent, mark } = theme();
  const context = prepare(canvas, scale.width, RULER_HEIGHT, raised);
  const base = baseOf(scale.range);
  const label = (time: bigint) => (base && time >= base ? "+" : "") + formatExact(time - base);
  let tag: ReturnType<typeof tagAt> | undefined;
  if (measured && measured.end >= scale.range.start && measured.start <= scale.range.end) {
    const left = Math.max(scale.x(measured.start), 0);
    const right = Math.min(scale.x(measured.end), scale.width);
    context.fillStyle = accent;
    withAlpha(context, 0.15, () => context.fillRect(left, 0, right - left, RULER_HEIGHT));
    context.fillRect(left, RULER_HEIGHT - 2, Math.max(right - left, 1), 2);
    tag = tagAt(context, scale, (left + right) / 2, formatTime(length(measured)), accent);
  } else if (pointerX !== undefined) {
    const pixel = 10n ** BigInt(Math.max(Math.floor(-Math.log10(scale.pixelsPerNs)), 0));
    tag = tagAt(context, scale, pointerX, label(floorTo(scale.time(pointerX), pixel)), muted);
  }
  for (const tick of ticksOf(scale)) {
    const [x, text] = [Math.round(scale.x(tick)), tick || base ? label(tick) : "0"];
    const end = x + TAG_PADDING + context.measureText(text).width;
    const isCovered = tag && end > tag.left && x < tag.left + tag.width;
    context.fillStyle = line;
    context.fillRect(x, 6, 1, RULER_HEIGHT);
    context.fillStyle = muted;
    if (x >= 0 && end <= scale.width && !isCovered)
      context.fillText(text, x + TAG_PADDING, RULER_HEIGHT / 2);
  }
  context.fillStyle = mark;
  for (const marked of workspace.marks) {
    const x = clamp(scale.x(rangeOf(marked).start), -10, scale.width + 10);
    context.fill(new Path2D(`M${x} ${RULER_HEIGHT}l-5 -8h10z`));
  }
  if (tag) paintTag(context, tag);
}
