// Times are BigInt nanoseconds. Only differences within one screen ever become numbers.
export interface Range {
  readonly start: bigint;
  readonly end: bigint;
}

export const SECOND = 1_000_000_000n;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const UNITS = [
  { name: "s", size: SECOND, digits: 9 },
  { name: "ms", size: 1_000_000n, digits: 6 },
  { name: "µs", size: 1_000n, digits: 3 },
] as const;

export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const most = (a: bigint, b: bigint): bigint => (a > b ? a : b);
export const length = (range: Range): bigint => range.end - range.start;
export const between = (a: bigint, b: bigint): Range => ({ start: least(a, b), end: most(a, b) });
export const nearest = (ns: number): bigint => BigInt(Math.round(ns));

export function shifted(range: Range, by: bigint): Range {
  return { start: range.start + by, end: range.end + by };
}

export function hull(ranges: readonly Range[]): Range | undefined {
  return ranges.reduce<Range | undefined>(
    (all, one) => (all ? { start: least(all.start, one.start), end: most(all.end, one.end) } : one),
    undefined,
  );
}

export function floorTo(time: bigint, step: bigint): bigint {
  return time - (((time % step) + step) % step);
}

function decimal(ns: bigint, size: bigint, digits: number): string {
  const fraction = (ns % size).toString().padStart(digits, "0").replace(/0+$/, "");
  return `${ns / size}${fraction && "."}${fraction}`;
}

/** Every nanosecond: "1.234567 ms", "1 h 123.5 s". */
export function formatExact(ns: bigint): string {
  if (ns < 0n) return `−${formatExact(-ns)}`;
  if (ns >= HOUR) return `${ns / HOUR} h${ns % HOUR ? ` ${formatExact(ns % HOUR)}` : ""}`;
  if (ns > MINUTE && ns % MINUTE === 0n) return `${ns / MINUTE} min`;
  const unit = UNITS.find(({ size }) => ns >= size);
  return unit ? `${decimal(ns, unit.size, unit.digits)} ${unit.name}` : `${ns} ns`;
}

/** Four significant digits: "1.235 ms". */
export function formatTime(ns: bigint): string {
  if (ns < 0n) return `−${formatTime(-ns)}`;
  const step = ns >= HOUR ? MINUTE : 10n ** BigInt(Math.max(ns.toString().length - 4, 0));
  return formatExact(floorTo(ns + step / 2n, step));
}

/** Reads "1.5ms", "-20 us" and the like. A bare number is nanoseconds. */
export function parseTime(text: string): bigint | undefined {
  const match = /^([-+−]?)(\d*)\.?(\d*)\s*(ns|us|µs|ms|s|min|h)?$/.exec(text.trim());
  const [, sign, whole = "", fraction = "", name = "ns"] = match ?? [];
  if (!whole && !fraction) return undefined;
  const sizes: Record<string, bigint> = { us: 1000n, min: MINUTE, h: HOUR };
  const size = sizes[name] ?? UNITS.find((unit) => unit.name === name)?.size ?? 1n;
  const ns = (BigInt(whole + fraction) * size) / 10n ** BigInt(fraction.length);
  return sign && sign !== "+" ? -ns : ns;
}
