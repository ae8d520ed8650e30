// The stretch of the time axis that is on the screen.
import { redraw } from "../base/redraw";
import { least, length, most, nearest, type Range } from "../base/time";

const MIN_SPAN = 10n;
const GLIDE_MS = 200;
const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");

/** Converts between the time axis and pixels. */
export class Scale {
  readonly pixelsPerNs: number;

  constructor(
    readonly range: Range,
    readonly width: number,
  ) {
    this.pixelsPerNs = width / Number(length(range));
  }

  x(time: bigint): number {
    return Number(time - this.range.start) * this.pixelsPerNs;
  }

  time(x: number): bigint {
    return this.range.start + nearest(x / this.pixelsPerNs);
  }
}

export function padded(range: Range, share: number): Range {
  const margin = nearest(Number(length(range)) * share);
  return { start: range.start - margin, end: range.end + margin };
}

export class View {
  range: Range = { start: 0n, end: MIN_SPAN };
  limits: Range = this.range;
  private glide: object | undefined;

  get isWhole(): boolean {
    return length(this.range) >= length(this.limits);
  }

  setExtent(extent: Range): void {
    const wasWhole = this.isWhole;
    const { start, end } = padded(extent, 0.005);
    this.limits = { start, end: most(end, start + MIN_SPAN) };
    this.set(wasWhole ? this.limits : this.range);
  }

  set(range: Range): void {
    this.glide = undefined;
    this.range = this.confine(range);
  }

  /** Keeps the time at `anchor`, from 0 at the left to 1 at the right, where it is. */
  zoom(factor: number, anchor = 0.5): void {
    const span = length(this.range);
    // At a few nanoseconds, rounding would undo a small step.
    const change = nearest(Number(span) * (factor - 1)) || BigInt(Math.sign(factor - 1));
    const wanted = most(span + change, MIN_SPAN);
    const start = this.range.start - nearest(Number(wanted - span) * anchor);
    this.set({ start, end: start + wanted });
  }

  /** By a share of the screen's width. */
  pan(share: number): void {
    const by = nearest(Number(length(this.range)) * share) || BigInt(Math.sign(share));
    this.set({ start: this.range.start + by, end: this.range.end + by });
  }

  /** Moves there smoothly, so that the eye can follow. */
  glideTo(range: Range): void {
    const [from, to, began] = [this.range, this.confine(range), performance.now()];
    const growth = Number(length(to)) / Number(length(from));
    const glide = {};
    this.glide = glide;
    const step = () => {
      if (this.glide !== glide) return;
      const time = prefersStillness.matches ? 1 : (performance.now() - began) / GLIDE_MS;
      const eased = 1 - (1 - Math.min(time, 1)) ** 3;
      // The span changes by a constant factor, which looks like a steady zoom.
      const done = Math.abs(growth - 1) < 0.01 ? eased : (growth ** eased - 1) / (growth - 1);
      const mix = (a: bigint, b: bigint) => b - nearest(Number(b - a) * (1 - done));
      this.range =
        time >= 1
          ? to
          : this.confine({ start: mix(from.start, to.start), end: mix(from.end, to.end) });
      if (time < 1) requestAnimationFrame(step);
      redraw();
    };
    step();
  }

  private confine(range: Range): Range {
    const span = least(most(length(range), MIN_SPAN), length(this.limits));
    const centred = range.start - (span - length(range)) / 2n;
    const start = least(most(centred, this.limits.start), this.limits.end - span);
    return { start, end: start + span };
  }
}
