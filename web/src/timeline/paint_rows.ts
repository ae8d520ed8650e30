// The contents of a row: spans, a counter's graph, or a subtree's activity.
import type { ActivityData, CounterData, SpanData } from "../api/types";
import { familyOf, palette } from "../base/colors";
import { formatValue } from "../base/format";
import { formatTime, nearest } from "../base/time";
import type { Member } from "../model/report";
import type { Scale } from "../model/view";
import { type Context, fitted, theme, withAlpha } from "./canvas";
import type { Band, Scene } from "./scene";
import { BLOCK_SIZE, Field, type Name, originOf, slotWidthOf, type Tile } from "./tiles";

const MIN_LABELLED_WIDTH = 22;
const MIN_LABELLED_HEIGHT = 12;
const LABEL_PADDING = 4;
const VALUE_SIZE = 5;
const MIN_BAR_HEIGHT = 2;

function isHit(name: Name, pattern: RegExp): boolean {
  if (name.pattern !== pattern) {
    name.pattern = pattern;
    name.isHit = pattern.test(name.text);
  }
  return name.isHit === true;
}

/** A kernel's return type and namespaces would fill a narrow span without telling it apart. */
function labelOf(
  context: Context,
  name: string,
  kind: string,
  duration: number,
  room: number,
): string {
  if (kind === "frame") return fitted(context, `${name} · ${formatTime(nearest(duration))}`, room);
  const label = fitted(context, name, room);
  if (label === name || kind !== "kernel") return label;
  return fitted(context, name.replace(/^(void )?((\w+|\(anonymous namespace\))::)*/, ""), room);
}

function paintInstant(context: Context, x: number, y: number, height: number): void {
  context.beginPath();
  context.moveTo(x, y + 1);
  context.lineTo(x + 4, y + height);
  context.lineTo(x, y + height * 0.75);
  context.lineTo(x - 4, y + height);
  context.fill();
}

function paintSpans(context: Context, scene: Scene, band: Band, tile: Tile<SpanData>): void {
  const { scale, laneHeight, width } = scene;
  const { kinds, flags: flagNames, types } = band.row.member.report.info.enums;
  const [communicates = 0, waits = 0, unfinished = 0] = ["communication", "wait", "unfinished"].map(
    (flag) => 1 << flagNames.indexOf(flag),
  );
  const spanType = types.indexOf("span");
  const { pattern, hits } = scene.workspace.search;
  const dimsMisses = pattern && (!hits || hits.count > hits.rows.length);
  const [colors, { dimmed, label, muted }] = [palette(), theme()];
  const origin = originOf(tile, band.row.member, scale);
  const { blocks } = tile.data;
  const height = laneHeight - 1;
  const pixel = 1 / devicePixelRatio;

  for (let at = 0; at < blocks.length; at += BLOCK_SIZE) {
    const duration = blocks[at + Field.duration] ?? 0;
    const start = origin + (blocks[at + Field.start] ?? 0) * scale.pixelsPerNs;
    const end = start + duration * scale.pixelsPerNs;
    if (start > width + 4) break;
    const y = band.lanesTop + (blocks[at + Field.lane] ?? 0) * laneHeight;
    const depth = blocks[at + Field.depth] ?? 1;
    const name = tile.names[blocks[at + Field.name] ?? 0];
    if (!name || end < -4 || y > scene.height || y + depth * laneHeight < 0) continue;

    const flags = blocks[at + Field.flags] ?? 0;
    const kind = kinds[blocks[at + Field.kind] ?? 0] ?? "";
    const shades = colors[familyOf(kind, (flags & communicates) > 0, (flags & waits) > 0)];
    const isMiss = dimsMisses && !isHit(name, pattern);
    context.fillStyle = isMiss ? dimmed : (shades[name.hash % shades.length] ?? dimmed);
    const single = blocks[at + Field.count] === 1;
    if (single && blocks[at + Field.type] !== spanType) {
      paintInstant(context, start, y, height);
      continue;
    }
    // Whole pixels keep edges sharp, and however short an event is, it gets one.
    const left = Math.round(Math.max(start, 0) / pixel) * pixel;
    const full = Math.round(Math.min(end, width + 2) / pixel) * pixel - left;
    const across = Math.max(full > 4 && single ? full - pixel : full, 1);
    for (let lane = 0; lane < depth; lane++)
      context.fillRect(left, y + lane * laneHeight, across, height);

    if (!single || across < MIN_LABELLED_WIDTH || height < MIN_LABELLED_HEIGHT) continue;
    const text = flags & unfinished ? `${name.text} (unfinished)` : name.text;
    context.fillStyle = isMiss ? muted : label;
    const shown = labelOf(context, text, kind, duration, across - 2 * LABEL_PADDING + 2);
    context.fillText(shown, left + LABEL_PADDING, y + height / 2 + 0.5);
  }
}

/** The value in force at `x`. */
export function counterValueAt(
  tile: Tile<CounterData>,
  member: Member,
  scale: Scale,
  x: number,
): number | null {
  const time = (x - originOf(tile, member, scale)) / scale.pixelsPerNs;
  const { values, before } = tile.data;
  let value = before;
  for (let at = 0; (values[at] ?? Infinity) <= time; at += VALUE_SIZE)
    value = values[at + 4] ?? null;
  return value;
}

function paintCounter(context: Context, scene: Scene, band: Band, tile: Tile<CounterData>): void {
  const { scale, width } = scene;
  const { member } = band.row;
  const { values, low, high, before } = tile.data;
  const height = band.top + band.height - band.lanesTop - 3;
  const yOf = (value: number) =>
    band.lanesTop + height * (1 - (value - low) / (high - low || 1)) + 1;
  const origin = originOf(tile, member, scale);
  const xOf = (time: number) =>
    Math.max(Math.min(origin + time * scale.pixelsPerNs, width + 2), -2);
  const line = new Path2D();
  let [value, first] = [before, before === null ? xOf(values[0] ?? Infinity) : -2];
  line.moveTo(first, yOf(value ?? 0));
  for (let at = 0; at < values.length; at += VALUE_SIZE) {
    const [start, duration, least, most, last] = values.slice(at, at + VALUE_SIZE);
    const x = xOf(start ?? 0);
    for (const step of [value, least, most]) if (step != null) line.lineTo(x, yOf(step));
    value = last ?? value;
    line.lineTo(xOf((start ?? 0) + (duration ?? 0)), yOf(value ?? 0));
  }
  if (value === null) return;
  const end = Math.min(scale.x(member.toAxis(member.report.extent).end), width + 2);
  line.lineTo(end, yOf(value));
  context.fillStyle = context.strokeStyle = theme().device;
  context.lineWidth = 1.25;
  context.lineJoin = "bevel";
  context.stroke(line);
  line.lineTo(end, yOf(0));
  line.lineTo(first, yOf(0));
  withAlpha(context, 0.22, () => context.fill(line));
  context.fillStyle = theme().muted;
  const unit = band.row.track?.properties.unit ?? "";
  if (height > MIN_LABELLED_HEIGHT)
    context.fillText(`${formatValue(high)} ${unit}`, 4, band.lanesTop + 7);
}

/** The host's share of each slot above the devices', or whichever there is alone. */
export function paintActivity(
  context: Context,
  tile: Tile<ActivityData>,
  member: Member,
  scale: Scale,
  area: { top: number; height: number },
): void {
  const sides = (["host", "device"] as const).filter((side) => tile.data[side].length > 0);
  const [origin, slotWidth] = [originOf(tile, member, scale), slotWidthOf(tile, scale)];
  const height = Math.floor(area.height / sides.length);
  sides.forEach((side, place) => {
    const bottom = area.top + (place + 1) * height - 1;
    context.fillStyle = theme()[side];
    tile.data[side].forEach((percent, slot) => {
      const left = Math.max(Math.round(origin + slot * slotWidth), 0);
      const right = Math.min(Math.round(origin + (slot + 1) * slotWidth), scale.width);
      const bar = Math.max(Math.round(((height - 1) * percent) / 100), MIN_BAR_HEIGHT);
      if (percent > 0 && right > left) context.fillRect(left, bottom - bar, right - left, bar);
    });
  });
}

export function paintRow(context: Context, scene: Scene, band: Band): void {
  const { member, id } = band.row;
  const { spans, counters, activity } = scene.sources.of(member).tiles;
  const [span, counter, summary] = [spans.get(id), counters.get(id), activity.get(id)];
  if (band.style === "spans" && span) paintSpans(context, scene, band, span);
  if (band.style === "counter" && counter) paintCounter(context, scene, band, counter);
  if (band.style === "activity" && summary)
    paintActivity(context, summary, member, scene.scale, {
      top: band.top + 3,
      height: band.height - 5,
    });
}
