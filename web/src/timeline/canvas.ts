// Drawing tools that the ruler, the overview and the rows share.
import { isDark } from "../base/preferences";

export type Context = CanvasRenderingContext2D;

const THEME_NAMES = [
  "surface",
  "raised",
  "line",
  "grid",
  "text",
  "muted",
  "accent",
  "tint",
  "host",
  "device",
  "mark",
  "path",
  "dimmed",
  "label",
] as const;

/** The colours of the style sheet. */
export type Theme = Record<(typeof THEME_NAMES)[number], string>;

const themes = new Map<boolean, Theme>();

export function theme(): Theme {
  let found = themes.get(isDark());
  if (!found) {
    const style = getComputedStyle(document.documentElement);
    const entries = THEME_NAMES.map((name) => [name, style.getPropertyValue(`--${name}`)]);
    found = Object.fromEntries(entries) as Theme;
    themes.set(isDark(), found);
  }
  return found;
}

const FONT = '11px Inter, system-ui, "Segoe UI", Roboto, sans-serif';

/** Sizes the canvas for the screen's density, and fills it. */
export function prepare(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
  color: string,
): Context {
  const density = devicePixelRatio;
  const [across, down] = [Math.round(width * density), Math.round(height * density)];
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
  }
  const context = canvas.getContext("2d", { alpha: false }) as Context;
  context.setTransform(density, 0, 0, density, 0, 0);
  context.font = FONT;
  context.textRendering = "optimizeSpeed"; // Ligatures would turn the x of 128x64 into a sign.
  context.textBaseline = "middle";
  context.fillStyle = color;
  context.fillRect(0, 0, width, height);
  return context;
}

/** Tells whether a picture is out of date. Most frames change only a tooltip or a panel. */
export class Staleness {
  private inputs: unknown[] = [];

  /** Compares by identity, so the model must replace what it changes. */
  check(...given: unknown[]): boolean {
    const [before, inputs] = [this.inputs, [isDark(), devicePixelRatio, ...given]];
    this.inputs = inputs;
    return inputs.length !== before.length || inputs.some((input, i) => input !== before[i]);
  }
}

const letterWidths = new Map<string, number>();

function widthOf(context: Context, letter: string): number {
  const width = letterWidths.get(letter) ?? context.measureText(letter).width;
  letterWidths.set(letter, width);
  return width;
}

/** The text, cut to fit. Measuring each candidate would take most of a frame. */
export function fitted(context: Context, text: string, room: number): string {
  const roomBeforeEllipsis = room - widthOf(context, "…");
  let [width, taken, kept] = [0, 0, 0];
  for (const letter of text) {
    width += widthOf(context, letter);
    if (width > room) return kept > 1 ? `${text.slice(0, kept)}…` : "";
    taken += letter.length;
    if (width <= roomBeforeEllipsis) kept = taken;
  }
  return text;
}

export function withAlpha(context: Context, alpha: number, draw: () => void): void {
  context.globalAlpha = alpha;
  draw();
  context.globalAlpha = 1;
}
